import json
import math
from datetime import timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.embeddings import DeterministicFakeEmbedding

from langchain_memu import InputError, SmartMemoryManager
from langchain_memu.testing import HashingEmbeddings
from tests.smart_filter.support import NOW, ask, ids, reviewed

ZONE = "Asia/Shanghai"
shares = st.floats(0, 1)
zones = st.integers(-12 * 4, 14 * 4).map(lambda n: timezone(timedelta(minutes=15 * n)))
pairs = st.fixed_dictionaries(
    {
        "query": st.sampled_from([f"question {n}" for n in range(8)]),
        "age": st.floats(-40, 400).map(lambda days: timedelta(days=days)),
        "zone": st.none() | zones | st.just(ZoneInfo("America/New_York")),
        "quality": st.none() | shares,
        "user": st.sampled_from(["ana", "ana", "ben"]),
        "share": st.booleans(),
    }
)
searches = st.fixed_dictionaries(
    {
        "similarity_weight": st.floats(0.01, 5),
        "time_weight": st.floats(0, 5),
        "quality_weight": st.floats(0, 5),
        "min_quality_score": st.just(0) | shares,
        "time_decay_days": st.floats(0.1, 365),
        "include_unverified": st.booleans(),
        "min_similarity": st.sampled_from([None, None, 0.2, 0.5]),
        "limit": st.integers(1, 8),
    }
)


def cosine(embeddings, one, other):
    a, b = embeddings.embed_query(one), embeddings.embed_query(other)
    return sum(x * y for x, y in zip(a, b, strict=True)) / math.hypot(*a) / math.hypot(*b)


def brute_force(embeddings, pair, search):
    """The pair's score for Ana, or None if she must not get it."""
    similarity = min(max(cosine(embeddings, "question 0", pair["query"]), 0), 1)
    if pair["quality"] is None:
        visible = search["include_unverified"] and pair["user"] == "ana"
    else:
        visible = pair["user"] == "ana" or pair["share"]
        visible = visible and pair["quality"] >= search["min_quality_score"]
    if not visible or similarity < (search["min_similarity"] or 0):
        return None
    recency = math.exp(-max(pair["age"] / timedelta(days=1), 0) / search["time_decay_days"])
    s, t, q = (search[f"{term}_weight"] for term in ("similarity", "time", "quality"))
    return (s * similarity + t * recency + q * (pair["quality"] or 0)) / (s + t + q)


@pytest.mark.slow
@pytest.mark.parametrize("budget", [512, 0], ids=["indexed", "streamed"])
def test_the_ranking_equals_a_brute_force_calculation(make_service, budget):
    embeddings = DeterministicFakeEmbedding(size=4)
    service = make_service(
        embeddings=embeddings, timezone=ZONE, database_config={"index_budget_mb": budget}
    )
    manager = SmartMemoryManager(service)

    @settings(max_examples=30)
    @given(st.lists(pairs, min_size=3, max_size=10), searches)
    def check(stored, search):
        service.forget_sync({"user_id__in": ["ana", "ben"]})
        scores = {}
        for pair in stored:
            at = (NOW - pair["age"]).astimezone(pair["zone"] or ZoneInfo(ZONE))
            at = at if pair["zone"] else at.replace(tzinfo=None)
            one = manager.add_conversation_sync(pair["query"], "A", pair["user"], created_at=at)
            if pair["quality"] is not None:
                manager.review_sync(one, pair["user"], pair["quality"], share=pair["share"])
            if (score := brute_force(embeddings, pair, search)) is not None:
                scores[one] = score

        found = ask(manager, "question 0", **search)

        best = pytest.approx(sorted(scores.values(), reverse=True)[: search["limit"]], abs=1e-6)
        assert [result["composite_score"] for result in found] == best
        assert [scores[one] for one in dict.fromkeys(ids(found))] == best

    check()


@pytest.mark.parametrize("budget", [512, 0], ids=["indexed", "streamed"])
def test_the_best_pair_wins_though_many_are_nearer(make_service, budget, monkeypatch):
    monkeypatch.setattr("langchain_memu.smart_filter.repository._STREAMED_PAIRS", 16)
    manager = SmartMemoryManager(make_service(database_config={"index_budget_mb": budget}))
    first = reviewed(manager, "parcel", 1)
    for number in range(60):
        manager.add_conversation_sync(f"refund {number}", "A", "ana", created_at="2020-01-01")
    last = reviewed(manager, "invoice", 0.9)

    assert ids(ask(manager, limit=2, preset="accuracy", include_unverified=True)) == [first, last]


def test_scores_of_085_092_and_095_give_0894(make_service):
    class Angled(HashingEmbeddings):
        def embed_query(self, text):
            return [0.85, math.sqrt(1 - 0.85**2)] if text == "refund" else [1, 0]

    manager = SmartMemoryManager(make_service(embeddings=Angled()))
    at = NOW + timedelta(days=30 * math.log(0.92))
    memory_id = reviewed(manager, "returns", 0.95, agent="support", at=at)

    [result] = json.loads(json.dumps(ask(manager)))

    assert result == {
        "memory_id": memory_id,
        "user_id": "ana",
        "query": "returns",
        "response": "On returns",
        "agent_name": "support",
        "expert_verified": True,
        "expert_corrected": False,
        "quality_score": 0.95,
        "created_at": at.isoformat(),
        "shared": False,
        "similarity_score": pytest.approx(0.85),
        "time_score": pytest.approx(0.92),
        "composite_score": pytest.approx(0.894),
        "score_breakdown": {
            "similarity": pytest.approx(0.85),
            "time_factor": pytest.approx(0.92),
            "quality": 0.95,
            "weights": {"similarity": 0.5, "time": 0.2, "quality": 0.3},
        },
    }


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({"preset": "accuracy"}, [0.3, 0.2, 0.5]),
        ({"preset": "recency"}, [0.3, 0.5, 0.2]),
        ({"preset": "similarity"}, [0.7, 0.15, 0.15]),
        ({"preset": "balanced"}, [0.4, 0.3, 0.3]),
        ({"similarity_weight": 2, "time_weight": 1, "quality_weight": 1}, [0.5, 0.25, 0.25]),
        ({"similarity_weight": 1e308, "time_weight": 1e308, "quality_weight": 0}, [0.5, 0.5, 0]),
    ],
)
def test_the_breakdown_shows_the_weights_used(manager, options, weights):
    reviewed(manager, "refund")
    assert list(ask(manager, **options)[0]["score_breakdown"]["weights"].values()) == weights


def test_a_factor_is_a_term_of_every_pairs_score(manager):
    reviewed(manager, "refund")
    clicked = reviewed(manager, "parcel", 1)

    [best] = ask(manager, limit=1, factors={"clicks": (lambda r: r["memory_id"] == clicked, 1)})

    assert best["memory_id"] == clicked
    assert best["composite_score"] == pytest.approx(0.75)
    assert best["score_breakdown"]["clicks"] == 1
    assert best["score_breakdown"]["weights"]["clicks"] == 0.5


def test_min_similarity_keeps_out_good_but_unrelated_answers(manager):
    related, unrelated = reviewed(manager, "my late refund", 0.7), reviewed(manager, "parcel", 1)
    assert set(ids(ask(manager))) == {related, unrelated}
    assert ids(ask(manager, min_similarity=0.3)) == [related]
    assert ids(ask(manager, "my late refund", min_similarity=1)) == [related]


def test_a_long_question_is_found_by_its_end(manager):
    reviewed(manager, "parcel")
    long = reviewed(manager, "The weather was fine that day. " * 200 + "Refund. " * 200)
    reviewed(manager, "invoice")
    [found] = ask(manager, min_similarity=0.99)
    assert found["memory_id"] == long


def test_of_equal_scores_the_newer_comes_first(manager):
    by_age = {n: reviewed(manager, "refund", at=NOW - timedelta(days=n)) for n in (3, 1, 4, 2)}
    assert ids(ask(manager, limit=3, time_weight=0)) == [by_age[1], by_age[2], by_age[3]]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"time_weight": -0.1}, "time_weight"),
        ({"quality_weight": math.nan}, "quality_weight"),
        ({"similarity_weight": math.inf}, "similarity_weight"),
        ({"similarity_weight": 0, "time_weight": 0, "quality_weight": 0}, "all 0"),
        ({"preset": "fast"}, "preset.*'balanced'"),
        ({"preset": "recency", "time_weight": 0.9}, "not both"),
        ({"limit": 0}, "limit"),
        ({"limit": True}, "limit"),
        ({"time_decay_days": 0}, "time_decay_days"),
        ({"min_quality_score": 70}, "min_quality_score"),
        ({"query": " "}, "query"),
        ({"factors": {"clicks": len}}, "factors.clicks"),
        ({"factors": {"clicks": (len, -1)}}, "factors.clicks"),
        ({"factors": {"quality": (len, 1)}}, "taken"),
        ({"factors": {"clicks": (lambda _: None, 1)}}, "'clicks' returned None"),
        ({"factors": {"clicks": (lambda _: math.nan, 1)}}, "'clicks' returned nan"),
    ],
)
def test_a_wrong_argument_is_named(manager, options, named):
    reviewed(manager, "refund")
    with pytest.raises(InputError, match=named):
        ask(manager, **options)
