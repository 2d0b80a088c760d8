import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_memu import InputError
from langchain_memu.evaluation import batch_judge, compute_metrics
from tests.evaluation.data import Model, result


def f1(prediction, truth, **fields):
    return compute_metrics([result(prediction, truth, **fields)])["overall"]["f1"]


def harmonic(precision, recall):
    return 2 * precision * recall / (precision + recall)


@pytest.mark.parametrize(
    ("prediction", "truth", "expected"),
    [
        ("The red kayak!", "a red KAYAK", 1),
        ("she keeps bees and goats", "bees, hens", harmonic(1 / 5, 1 / 2)),
        ("no no no", "no way", harmonic(1 / 3, 1 / 2)),
        ("7 May 2023", 2023, harmonic(1 / 3, 1)),
        ("$1,200", "1200", 1),
        ("她住在杭州。", "杭州市", harmonic(2 / 5, 2 / 3)),
        ("２０２３年买了iPhone", "2023年 iphone", harmonic(3 / 5, 1)),
        ("goats", "bees", 0),
        ("", "bees", 0),
        ("", "A", 0),
        ("a", "A", 1),
    ],
)
def test_token_f1_matches_precision_and_recall_counted_separately(prediction, truth, expected):
    assert f1(prediction, truth) == pytest.approx(expected)


@given(st.text(), st.text())
def test_f1_is_a_share_and_is_one_for_the_reference_itself(prediction, truth):
    assert 0 <= f1(prediction, truth) <= 1
    assert f1(truth, truth) == bool(truth.strip())


@pytest.mark.parametrize(
    ("prediction", "expected"),
    [("Tao doesn't mention that.", 1), ("对话中没有提到。", 1), ("Bees, in the conversation.", 0)],
)
def test_f1_of_an_unanswerable_question_is_whether_the_agent_declined(prediction, expected):
    assert f1(prediction, "Not mentioned in the conversation.", unanswerable=True) == expected


def test_scores_counts_and_costs_are_given_overall_and_by_type():
    results = [
        result("bees", context_tokens=10, latency_ms=100, retrieval_ms=1),
        result("bees or goats", context_tokens=20, latency_ms=200, retrieval_ms=3),
        result("", kind="temporal", error="Timeout"),
        result("Unknown", kind="adversarial", unanswerable=True, context_tokens=0, latency_ms=600),
    ]
    judge = Model(lambda asked: "no" if "goats" in asked else "yes")
    metrics = compute_metrics(results, batch_judge(results, judge))
    assert metrics["overall"] == {
        "count": 4,
        "judge_score": 2 / 4,
        "f1": (1 + 0.5 + 0 + 1) / 4,
        "failed": 1,
        "unjudged": 0,
        "context_tokens": 10,
        "retrieval_ms": {"p50": 2, "p95": pytest.approx(2.9)},
        "latency_ms": {"p50": 200, "p95": pytest.approx(560)},
    }
    assert metrics["answerable"]["judge_score"] == pytest.approx(1 / 3)
    by_type = {k: (v["count"], v["judge_score"], v["f1"]) for k, v in metrics["by_type"].items()}
    assert by_type == {
        "adversarial": (1, 1, 1),
        "single-hop": (2, 0.5, 0.75),
        "temporal": (1, 0, 0),
    }
    assert json.loads(json.dumps(metrics)) == metrics


def test_what_was_not_measured_is_none_and_not_zero():
    assert compute_metrics([result("bees")])["overall"]["judge_score"] is None
    assert compute_metrics([], [])["overall"]["f1"] is None


def test_verdicts_of_other_results_are_refused():
    results = [result("bees"), result("goats")]
    verdicts = batch_judge(results, Model("yes"))
    for wrong in (verdicts[:1], verdicts[::-1], [True, True]):
        with pytest.raises(InputError, match="not of these results"):
            compute_metrics(results, wrong)
    with pytest.raises(InputError, match=r"0\.sample_id"):
        compute_metrics([{"prediction": "bees"}])
