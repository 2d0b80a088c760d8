import gc
import random
import tempfile
import weakref
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from langchain_memu.domain.expiry import Expiry
from langchain_memu.domain.records import Item
from langchain_memu.domain.scope import Filter
from langchain_memu.ranking.columns import Column, LazyField
from langchain_memu.ranking.signals import cosines
from langchain_memu.retrieve.profile import Profile
from langchain_memu.store import Facts, Index, Stored, View

START = datetime(2024, 3, 1, 20, tzinfo=UTC)
TEXTS = ["I keep bees. Do bees sting?", "I fly to Oslo tomorrow", "I am vegan", "我住在上海"]
SIZE = 64
QUERY = np.ones(SIZE, np.float32)


def stored(number, **fields):
    usual = {
        "id": f"m{number}",
        "scope": {"user_id": "ana", "session_id": str(number % 2)},
        "memory_type": "message",
        "role": "user",
        "text": TEXTS[number % len(TEXTS)],
        "said_at": START + timedelta(hours=number),
        "resource_id": f"r{number % 3}",
        "position": -number,
        "categories": {f"topic{number % 2}": 0.5},
    }
    vectors = np.random.default_rng(number).random((1 + number % 2, SIZE), np.float32)
    return Stored(Item(**usual | fields), vectors)


def indexed(*batches):
    index = Index()
    for batch in batches:
        index.apply(batch)
        index.statements.update()
    return index


def contents(index):
    corpus, statements = index.corpus, index.statements
    owners = (index, corpus, statements, statements.parts)
    columns = [c for owner in owners for c in vars(owner).values()]
    arrays = [c.values.tolist() for c in columns if isinstance(c, Column | LazyField)]
    postings = corpus.postings.find(["bee", "sting"]).tolist()
    return arrays, postings, index.rows, list(index.unread)


def test_a_batch_gives_the_same_index_as_one_record_at_a_time():
    records = [stored(number) for number in range(30)]
    assert contents(indexed(records)) == contents(indexed(*([one] for one in records)))


def test_the_last_version_of_a_record_in_a_batch_is_kept():
    index = indexed([stored(0), stored(0, text="I keep hens")])
    assert (index.item("m0").text, len(index.corpus)) == ("I keep hens", 1)


def test_dates_that_were_read_follow_a_change_of_zone():
    corpus = indexed([stored(1)]).corpus
    in_utc = corpus.mentioned.values.copy()
    corpus.count_days_in(ZoneInfo("Asia/Tokyo"))
    assert (corpus.mentioned.at(np.array([0])) - in_utc).tolist() == [[1, 1]]


def test_a_new_view_sees_that_a_message_was_read_for_facts():
    index = indexed([stored(2)])
    before = View(index, Filter(), Expiry(datetime.now(UTC)))
    assert Profile(before).is_entry.tolist() == [True]
    index.apply([stored(2, extracted=True)])
    assert not before.is_current
    assert Profile(View(index, Filter(), Expiry(datetime.now(UTC)))).is_entry.tolist() == [False]


def test_an_index_that_was_read_is_freed_without_the_garbage_collector():
    index = indexed([stored(number) for number in range(4)])
    view = View(index, Filter(), Expiry(datetime.now(UTC)))
    assert Profile(view).ranked()
    assert view.category("topic0").summary
    corpus = weakref.ref(index.corpus)
    gc.disable()
    try:
        del index, view
        assert corpus() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("seed", range(5))
def test_a_timeline_kept_up_to_date_equals_one_worked_out_afresh(seed):
    draw, facts = random.Random(seed), Facts()
    scope, claims = Filter.exactly({"session_id": "0"}), [f"claim{n}" for n in range(6)]
    for number in draw.sample(range(60), 60):
        claim, *rivals = draw.sample(claims, draw.randint(1, 2))
        links = {"claim": claim, "conflicts": tuple(rivals), "sources": (f"s{number % 7}",)}
        facts.add(stored(number, memory_type="profile", **links).record)
        if draw.random() < 0.4:
            facts.remove(draw.choice(list(facts)))
        kept, fresh = facts.timeline(scope, None), facts.without(()).timeline(scope, None)
        for name in ("versions", "hidden", "outdated", "stands_for"):
            assert getattr(kept, name) == getattr(fresh, name)


def test_spilled_vectors_are_not_counted_and_can_be_read_and_added_to(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    records = [stored(number) for number in range(100)]
    spilled, held = indexed(records[:20]), indexed(records[:20])
    assert spilled.spill_vectors()
    assert spilled.nbytes == held.nbytes - held.corpus.vectors.nbytes
    for record in records[20:]:
        for index in (spilled, held):
            index.apply([record])
        assert np.array_equal(cosines(spilled.corpus, QUERY), cosines(held.corpus, QUERY))
    assert spilled.corpus.vectors.nbytes < held.corpus.vectors.nbytes / 4
    assert not spilled.spill_vectors()
    assert not list(tmp_path.iterdir())


def test_an_index_without_vectors_has_nothing_to_spill():
    assert not indexed([Stored(stored(0).record)]).spill_vectors()


def test_vectors_stay_in_memory_if_no_file_can_be_written(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    index = indexed([stored(0)])
    before = index.nbytes
    assert not index.spill_vectors()
    assert (index.nbytes, len(cosines(index.corpus, QUERY))) == (before, 1)
    assert "TMPDIR" in caplog.text
