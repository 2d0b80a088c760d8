import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_memu import ConfigError, InputError
from langchain_memu.evaluation import FullContextMemory, NullMemory, QAPair, evaluate_retrieval
from tests.evaluation.data import sample


class Fixed(NullMemory):
    def __init__(self, items):
        self.items = items

    def search(self, query, k):
        if query == "broken":
            raise OSError("disk")
        return self.items


def measure(items, *evidence, k=10, questions=()):
    asked = [QAPair(f"q{n}", "?", "-", evidence=list(ids)) for n, ids in enumerate(evidence)]
    samples = [sample(questions=[*asked, *questions])]
    return evaluate_retrieval(samples, Fixed(items), k=k, progress=False)


def means(metrics, k):
    return [metrics["overall"][f"{name}@{k}"]["mean"] for name in ("recall", "mrr", "ndcg")]


def test_recall_mrr_and_ndcg_match_their_definitions():
    metrics = measure([["x"], ["a"], ["y"], ["b"]], "abc", k=[1, 2, 4])
    # Ranks 1 to 4 are discounted to 1, 0.63093, 0.5 and 0.43068.
    assert means(metrics, 1) == [0, 0, 0]
    assert means(metrics, 2) == pytest.approx([1 / 3, 1 / 2, 0.63093 / 1.63093], abs=1e-5)
    assert means(metrics, 4) == pytest.approx([2 / 3, 1 / 2, 1.06161 / 2.13093], abs=1e-5)


def test_an_item_that_covers_many_messages_gets_no_free_credit():
    assert means(measure([list("vwxyzab")], "ab", k=5), 5) == [0, 0, 0]
    assert means(measure([list("wxyz"), ["a"], ["b"]], "ab", k=5), 5)[:2] == [1 / 2, 1 / 5]


def test_a_repeated_message_counts_once_and_an_item_with_none_takes_a_place():
    [row] = measure([["a"], ["a", "a"], [], ["b"]], "ab", k=3)["questions"]
    assert (row["found"], row["recall@3"]) == (["a", None, "b"], 1)


@pytest.mark.slow
@given(
    st.lists(st.lists(st.sampled_from("abcdefg"), max_size=3), max_size=6),
    st.sets(st.sampled_from("abcdefg"), min_size=1),
)
def test_scores_are_shares_and_recall_grows_by_at_most_one_message_a_place(items, evidence):
    [row] = measure(items, evidence, k=[2, 3])["questions"]
    assert all(0 <= value <= 1 for key, value in row.items() if "@" in key)
    assert round((row["recall@3"] - row["recall@2"]) * len(evidence)) in (0, 1)


def test_the_interval_is_repeatable_and_agrees_with_the_normal_approximation():
    first, second = (measure([["a"]], *"ab" * 200)["overall"]["recall@10"] for _ in range(2))
    margin = 1.96 * (0.5 * 0.5 / 400) ** 0.5
    assert first == second
    assert first == pytest.approx(
        {"mean": 0.5, "low": 0.5 - margin, "high": 0.5 + margin}, abs=5e-3
    )


def test_a_failed_search_scores_zero_and_questions_without_an_answer_are_skipped():
    others = [
        QAPair("broken", "broken", "-", "temporal", ["a"]),
        QAPair("trap", "?", "-", "adversarial", ["a"], unanswerable=True),
    ]
    metrics = measure([["a"]], "a", "", questions=others)
    assert (metrics["overall"]["count"], metrics["overall"]["failed"], metrics["skipped"]) == (
        2,
        1,
        2,
    )
    by_type = {kind: scores["recall@10"]["mean"] for kind, scores in metrics["by_type"].items()}
    assert by_type == {"general": 1, "temporal": 0}
    assert metrics["questions"][1]["error"] == "OSError: disk"


def test_what_cannot_be_measured_is_refused():
    labelled = [sample(questions=[QAPair("q", "?", "-", evidence=["t1"])])]
    with pytest.raises(ConfigError, match=r"search\(query, k\)"):
        evaluate_retrieval(labelled, FullContextMemory())
    with pytest.raises(InputError, match="evidence"):
        evaluate_retrieval([sample()], NullMemory())
    for k in (0, [], "10", [5, True]):
        with pytest.raises(ConfigError, match="k must be"):
            evaluate_retrieval(labelled, NullMemory(), k=k)
