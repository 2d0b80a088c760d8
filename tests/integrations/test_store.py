import io
import random
from datetime import UTC, datetime, timedelta
from functools import reduce

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.base import GetOp, PutOp
from langgraph.store.memory import InMemoryStore

from langchain_memu import ALL_SCOPES, ConfigError, InputError, MemuStore
from langchain_memu.testing import HashingEmbeddings
from tests.support import ANA, BEN

LABELS = ["a", "a_b", "a-b", "%", "用户"]
WORDS = "bees goats rowing tea oslo porto 花生 过敏 violin chess".split()
FILTERS = [
    None,
    {},
    {"kind": "x"},
    {"kind": None},
    {"kind": {"$ne": "x"}},
    {"stars": {"$gt": 1, "$lte": 3.5}},
    {"stars": {"$gte": 2}, "kind": {"$eq": "y"}},
    {"stars": {"$lt": "3"}},
    {"inner": {"flag": True}},
    {"inner": {"tags": ["tea"]}},
]


def plain(items):
    return sorted((item.namespace, item.key, repr(item.value)) for item in items if item)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_it_agrees_with_the_in_memory_store_on_random_operations(service, seed):
    rng, ours = random.Random(seed), MemuStore(service, index=["text"])
    theirs = InMemoryStore(index={"dims": 384, "embed": HashingEmbeddings(), "fields": ["text"]})
    spaces = [tuple(rng.choices(LABELS[: 2 + seed % 4], k=rng.randint(1, 6))) for _ in range(8)]
    spaces += [("a",) * 4 + (last,) for last in LABELS[:2]]
    index_of, compared = {}, 0

    def both(method, *arguments, **options):
        return [getattr(store, method)(*arguments, **options) for store in (ours, theirs)]

    for _ in range(200):
        space, key, roll = rng.choice(spaces), rng.choice(["1", "2", "键", "a.b", ""]), rng.random()
        prefix, page = space[: rng.randint(0, 6)], {"limit": rng.randint(0, 4), "offset": seed % 3}
        if roll < 0.35:
            value = {
                "text": " ".join(rng.sample(WORDS, 3)),
                "stars": rng.choice([0, 1, 2.5, 3, 2**70]),
                "inner": {"flag": rng.random() < 0.5, "tags": rng.sample(WORDS[2:5], 1)},
            } | rng.choice([{}, {"kind": "x"}, {"kind": "y"}])
            # InMemoryStore keeps an entry's old vectors when its paths change.
            index = index_of.setdefault((space, key), rng.choice([None, False, ["inner.tags[*]"]]))
            both("put", space, key, value, index)
        elif roll < 0.45:
            both("delete", space, key)
        elif roll < 0.55:
            got, wanted = both("get", space, key)
            assert plain([got]) == plain([wanted])
        elif roll < 0.85:
            options = {"filter": rng.choice(FILTERS), "query": rng.choice([None, *WORDS[:3]])}
            got, wanted = both("search", prefix, limit=99, **options)
            assert plain(got) == plain(wanted)
            scores = [{(i.namespace, i.key): i.score for i in items} for items in (got, wanted)]
            assert scores[0] == pytest.approx(scores[1], abs=1e-6)
            assert [i.score for i in got] == pytest.approx([i.score for i in wanted], abs=1e-6)
            assert ours.search(prefix, **options, **page) == got[page["offset"] :][: page["limit"]]
            if not options["query"]:
                keys = [[i.key for i in items if i.namespace == space] for items in (got, wanted)]
                assert keys[0] == keys[1]
            compared += len(got)
        else:
            # InMemoryStore also lists the empty namespaces that were read or emptied.
            live = InMemoryStore()
            live.batch(PutOp(item.namespace, "k", {}) for item in theirs.search((), limit=999))
            options = page | {
                "prefix": tuple(rng.choice([label, "*"]) for label in prefix[:3]),
                "suffix": rng.choice([None, space[-1:], ("*", space[-1])]),
                "max_depth": rng.choice([None, 1, 3]),
            }
            assert ours.list_namespaces(**options) == live.list_namespaces(**options)
    assert compared > 30


async def test_a_compiled_graph_uses_it_and_it_survives_a_restart(make_service, tmp_path):
    async def note(state, runtime):
        await runtime.store.aput(("notes", "ana"), "k", {"text": state["messages"][0].text})

    with make_service(path=tmp_path) as service:
        builder = StateGraph(MessagesState).add_node(note).add_edge(START, "note")
        await builder.compile(store=MemuStore(service)).ainvoke({"messages": "我对花生过敏"})
    (found,) = await MemuStore(make_service(path=tmp_path)).asearch(("notes",), query="花生")
    assert (found.value, found.score > 0) == ({"text": "我对花生过敏"}, True)


def test_search_is_exact_among_other_users_closer_entries(service):
    store = MemuStore(service, index=["text"])
    store.batch(PutOp(("m", "ana2"), str(n), {"text": "bees"}) for n in range(400))
    store.put(("m", "ana"), "far", {"text": "goats"})
    store.put(("m", "ana"), "near", {"text": "Filler words here. " * 500 + "\n" + "bees " * 200})
    assert [item.key for item in store.search(("m", "ana"), query="bees")] == ["near", "far"]


def test_an_update_keeps_the_creation_time_and_drops_the_old_vectors(make_service):
    times = [datetime(2025, 1, 1, tzinfo=UTC)]
    store = MemuStore(make_service(clock=lambda: times[-1]))
    store.put(("n",), "k", {"text": "bees " * 2000})
    times.append(times[0] + timedelta(days=1))
    store.put(("n",), "k", {"text": "goats"}, index=False)
    (item,) = store.search(("n",), query="bees")
    assert ([item.created_at, item.updated_at], item.score) == (times, None)


@pytest.mark.parametrize("owner", [1, lambda space: space[1] if len(space) > 1 else None])
def test_forget_and_export_reach_a_users_entries_and_retrieve_does_not(make_service, owner):
    service, copy = make_service(), make_service(embeddings=HashingEmbeddings(64))
    store, file = MemuStore(service, owner=owner), io.StringIO()
    for space in [("m", "ana"), ("m", "ben"), ("settings",)]:
        store.put(space, "k", {"text": "I keep bees"})
    assert service.retrieve_sync("bees", ALL_SCOPES)["items"] == service.list_items(BEN) == []
    service.export(file, ANA)
    copy.restore(io.StringIO(file.getvalue()))
    (restored,) = MemuStore(copy).search((), query="bees")
    assert (restored.namespace, restored.score > 0) == (("m", "ana"), True)
    assert service.forget_sync(ANA) == 1
    assert store.list_namespaces() == [("m", "ben"), ("settings",)]


def test_a_batch_reads_before_it_writes_and_the_last_write_wins(service):
    ops = [PutOp(("n",), "k", {"v": 1}), GetOp(("n",), "k"), PutOp(("n",), "k", {"v": 2})]
    for store in (MemuStore(service), InMemoryStore()):
        assert store.batch(ops) == [None] * 3
        assert store.get(("n",), "k").value == {"v": 2}


def test_a_batch_larger_than_chromas_is_written_and_deleted(service):
    table = service.store._table
    table.batch_size = table.page_size = 50
    store = MemuStore(service, index=False)
    store.batch(PutOp(("n",), str(n), {"n": n}) for n in range(120))
    assert [item.value["n"] for item in store.search(("n",), offset=118)] == [118, 119]
    store.batch(PutOp(("n",), str(n), None) for n in range(120))
    assert store.list_namespaces() == []


@pytest.mark.parametrize(
    "fields",
    [
        {"value": "text"},
        {"value": {"v": float("nan")}},
        {"value": {"v": {1, 2}}},
        {"value": {"v": "\ud800"}},
        {"value": reduce(lambda inner, _: {"v": inner}, range(300), {})},
        {"value": {}, "index": "text"},
        {"value": {}, "ttl": -5},
    ],
    ids=range(7),
)
def test_an_entry_that_cannot_be_kept_is_refused_with_its_batch(service, fields):
    store = MemuStore(service)
    with pytest.raises(InputError):
        store.batch([PutOp(("n",), "good", {}), PutOp(("n",), "bad", **fields)])
    assert store.search(()) == []


def test_a_wrong_search_or_setting_is_refused(service):
    with pytest.raises(InputError, match=r"\$in"):
        MemuStore(service).search(("n",), filter={"v": {"$in": [1]}})
    with pytest.raises(InputError, match="limit"):
        MemuStore(service).search(("n",), limit=-1)
    with pytest.raises(ConfigError, match="owner"):
        MemuStore(service, owner="ana")


def test_an_order_filter_compares_text_and_passes_over_what_has_no_order(service):
    store = MemuStore(service)
    for key, day in enumerate(["2025-01-01", "2025-03-01", None, [1]]):
        store.put(("n",), key, {"day": day})
    assert [item.key for item in store.search(("n",), filter={"day": {"$gt": "2025-02"}})] == ["1"]
