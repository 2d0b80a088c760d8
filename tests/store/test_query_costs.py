"""A query's work, counted in function calls or rows, follows its result and not the store."""

import itertools
import shutil
import sys

import pytest
from langgraph.store.base import PutOp

from langchain_memu import ALL_SCOPES, InputError, MemuStore
from langchain_memu.testing import HashingEmbeddings
from tests.support import ANA, BEN, ROOT, texts
from tests.test_formats import open_service

SECRET = [("user", "My locker code is 73914."), ("assistant", "Noted: 73914.")]


def calls_made_by(action):
    counter = itertools.count()
    sys.setprofile(lambda *_: next(counter))
    try:
        action()
    finally:
        sys.setprofile(None)
    return next(counter)


def rows_fetched_by(action, client):
    fetched = []

    def count(method, request):
        fetched.extend(getattr(client.collection, method)(**request)["ids"])

    client.after = count
    result = action()
    client.mend()
    return result, len(fetched)


@pytest.fixture
def two_histories(make_service):
    """Ana has 40 messages, and Ben 1,000."""
    service = make_service(embeddings=HashingEmbeddings(16))
    for user, count in ((ANA, 40), (BEN, 1000)):
        chat = [(("user", "assistant")[n % 2], f"The locker has {n} coats.") for n in range(count)]
        service.memorize_sync(chat, user=user)
        service.list_items(user, limit=1)
    return service


def test_forgetting_a_message_does_not_walk_the_history(two_histories):
    def cost(user):
        secret = two_histories.memorize_sync(SECRET, user=user)["items"][0]
        calls = calls_made_by(lambda: two_histories.forget_sync(user, [secret["id"]]))
        assert "73914" not in str(two_histories.list_items(user))
        return calls

    assert cost(BEN) < 1.1 * cost(ANA)


def test_a_page_does_not_build_the_list_even_after_a_write(two_histories):
    def cost(user):
        two_histories.memorize_sync("One more.", user=user)
        return calls_made_by(lambda: two_histories.list_items(user, limit=10, offset=20))

    assert cost(BEN) < 1.1 * cost(ANA)


@pytest.mark.parametrize("budget", [512, 0])
def test_replies_that_repeat_a_message_go_with_it_with_or_without_an_index(join, budget):
    service = join(budget=budget)
    kept = [("user", "What is the weather?"), ("assistant", "Sunny.")]
    chat = [*SECRET, *kept, ("assistant", "Try 73914 again.")]
    secret = service.memorize_sync(chat, user=ANA)["items"][0]
    assert service.forget_sync(ANA, [secret["id"]]) == 3
    assert texts(service.list_items(ANA)) == [text for _, text in kept]


@pytest.mark.parametrize("where", [ANA, ANA | {"agent_id": "a"}, ALL_SCOPES], ids=str)
def test_pages_follow_the_list_as_it_changes(service, where):
    def write(said, day, thread):
        user = ANA | {"agent_id": "a"}
        return service.memorize_sync(said, user=user, at=f"2025-01-0{day}", conversation_id=thread)

    def paged():
        return [
            t for n in (0, 2, 4, 6) for t in texts(service.list_items(where, limit=2, offset=n))
        ]

    write(["c", "d"], 2, "first")
    forgotten = write(["x", "f"], 2, "second")["items"][0]
    assert paged() == [*"cdxf"]
    write(["e"], 2, "first")
    write(["a", "b"], 1, "third")
    service.forget_sync(ANA, [forgotten["id"]])
    assert paged() == texts(service.list_items(where)) == [*"abcdef"]
    assert texts(service.list_items(where, offset=4, limit=10**5000)) == [*"ef"]
    assert service.list_items(where, limit=0) == service.list_items(where, offset=10**30) == []


@pytest.mark.parametrize("page", [{"limit": -1}, {"limit": "5"}, {"offset": None}], ids=str)
def test_a_wrong_page_is_refused(service, page):
    with pytest.raises(InputError, match=next(iter(page))):
        service.list_items(ANA, **page)


@pytest.mark.parametrize(
    "layout", ["USER/notes", "memories/USER", "memories/USER/notes", "a/b/c/d/e/USER/f/g/h"]
)
def test_the_langgraph_store_reads_no_other_users_entries(join, layout):
    service = join(batch=300)
    store, labels = MemuStore(service), layout.split("/")
    at = labels.index("USER")

    def space(user):
        return (*labels[:at], user, *labels[at + 1 :])

    own = space("ana")
    store.put(own, "k", {"text": "bees"})
    reads = [
        lambda: [item.namespace for item in store.search(own[: at + 1], query="bees")],
        lambda: store.list_namespaces(prefix=own[: at + 1]),
        lambda: store.list_namespaces(prefix=("*",) * at + ("ana",)),
    ]
    if len(own[at:]) <= 3:
        reads.append(lambda: store.list_namespaces(suffix=own[at:]))
    store.batch(PutOp(space(f"u{n % 5}"), str(n), {"text": "bees"}) for n in range(50))
    for read in reads:
        assert rows_fetched_by(read, service.client) == ([own], 1)


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_stores_entries_are_found_by_any_label(tmp_path, version):
    shutil.copytree(ROOT / f"tests/fixtures/format-{version}/store", tmp_path, dirs_exist_ok=True)
    with open_service(tmp_path) as service:
        store = MemuStore(service)
        namespaces = store.list_namespaces()
        assert namespaces
        for namespace in namespaces:
            assert namespace in store.list_namespaces(suffix=namespace)
            assert namespace in store.list_namespaces(prefix=("*", *namespace[1:]))
