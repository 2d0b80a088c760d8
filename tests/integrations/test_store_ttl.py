from datetime import timedelta

import pytest
from langgraph.store.base import GetOp, PutOp, SearchOp

from langchain_memu import ConfigError, InputError, MemuStore
from tests.support import ANA
from tests.support.watching import Clock, WatchedEmbeddings

SPACE = ("ana",)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def embeddings():
    return WatchedEmbeddings()


@pytest.fixture
def service(make_service, clock, embeddings):
    return make_service(clock=clock, embeddings=embeddings, memorize_config={"retention_days": 1})


def keys(store):
    return [item.key for item in store.search((), refresh_ttl=False)]


async def test_an_entry_expires_after_its_own_or_the_default_time(service, clock):
    store = MemuStore(service, ttl={"default_ttl": 10})
    store.put(("short",), "short", {}, ttl=0.5)
    await store.aput(SPACE, "default", {})
    store.put(SPACE, "never", {}, ttl=None)
    store.put(SPACE, "ages", {}, ttl=10**400)
    clock.now += timedelta(seconds=30)
    assert await store.aget(("short",), "short") is None
    assert store.search(("short",), query="anything") == []
    assert store.list_namespaces() == [SPACE]
    assert keys(store) == ["default", "never", "ages"]
    clock.now += timedelta(days=30)
    assert keys(store) == ["never", "ages"]


@pytest.mark.parametrize(
    ("ttl", "asked", "refreshes"),
    [
        (None, None, True),
        ({"refresh_on_read": True}, False, False),
        ({"refresh_on_read": False}, None, False),
        ({"refresh_on_read": False}, True, True),
    ],
)
def test_a_read_refreshes_what_it_returns(service, clock, embeddings, ttl, asked, refreshes):
    store = MemuStore(service, ttl=ttl)
    for key in ("searched", "got", "unread"):
        store.put(SPACE, key, {"text": key}, ttl=10)
    clock.now += timedelta(minutes=9)
    embeddings.seen.clear()
    got = store.get(SPACE, "got", refresh_ttl=asked)
    store.search(SPACE, limit=1, refresh_ttl=asked)
    assert embeddings.seen == []
    clock.now += timedelta(minutes=9)
    assert keys(store) == ["searched", "got"] * refreshes
    if refreshes:
        (best,) = store.search(SPACE, query="got", limit=1, refresh_ttl=False)
        assert (best.key, best.updated_at) == ("got", got.updated_at)
    clock.now += timedelta(minutes=1)
    assert keys(store) == []


def test_a_put_over_an_expired_entry_is_a_new_entry(service, clock):
    store = MemuStore(service)
    store.put(SPACE, "a", {}, ttl=1)
    store.put(SPACE, "b", {}, ttl=5)
    clock.now += timedelta(minutes=2)
    store.put(SPACE, "a", {})
    store.put(SPACE, "b", {})
    assert [(i.key, i.created_at == clock.now) for i in store.search(())] == [
        ("b", False),
        ("a", True),
    ]
    clock.now += timedelta(minutes=10)
    service.purge()
    assert keys(store) == ["b", "a"]


def test_a_refresh_undoes_no_write_that_follows_its_read(service, clock, embeddings):
    store = MemuStore(service)
    for key in ("deleted", "replaced", "deleted in the batch"):
        store.put(SPACE, key, {}, ttl=10)
    clock.now += timedelta(minutes=1)

    def write_meanwhile(text):
        del embeddings.embed_query
        store.delete(SPACE, "deleted")
        store.put(SPACE, "replaced", {"new": True}, index=False)
        return embeddings.embed_query(text)

    embeddings.embed_query = write_meanwhile
    ops = [
        SearchOp(SPACE),
        SearchOp(("other",), query="q"),
        PutOp(SPACE, "deleted in the batch", None),
    ]
    assert len(store.batch(ops)[0]) == 3
    assert keys(store) == ["replaced"]
    clock.now += timedelta(minutes=60)
    assert store.get(SPACE, "replaced").value == {"new": True}


def test_an_invalid_batch_refreshes_nothing(service, clock):
    store = MemuStore(service)
    store.put(SPACE, "a", {}, ttl=10)
    clock.now += timedelta(minutes=9)
    with pytest.raises(InputError, match="ttl"):
        store.batch([GetOp(SPACE, "a"), PutOp(SPACE, "b", {}, ttl="soon")])
    clock.now += timedelta(minutes=1)
    assert keys(store) == []


def test_purge_deletes_expired_entries(service, clock):
    store, start = MemuStore(service, owner=0), clock.now
    store.put(SPACE, "gone", {}, ttl=10)
    store.put(SPACE, "refreshed", {}, ttl=10)
    clock.now += timedelta(minutes=9)
    store.get(SPACE, "refreshed")
    clock.now += timedelta(minutes=9)
    service.purge()
    clock.now = start
    assert keys(store) == ["refreshed"]
    assert service.forget_sync(ANA) == 1


@pytest.mark.parametrize(
    "ttl",
    [
        60,
        *({"default_ttl": value} for value in (0, True, "5", float("nan"), float("inf"))),
        {"refresh_on_read": "no"},
        {"omit_expired": False},
        {"sweep_interval_minutes": 5},
        {"default": 5},
    ],
)
def test_a_setting_that_would_not_be_followed_is_refused(service, ttl):
    with pytest.raises(ConfigError, match=next(iter(ttl)) if isinstance(ttl, dict) else "ttl"):
        MemuStore(service, ttl=ttl)
