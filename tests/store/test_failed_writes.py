"""Each operation is cut off at each of its writes in turn, as a crash or a dead server would."""

import io
import uuid
from itertools import count

import pytest

from langchain_memu import ALL_SCOPES, StoreError
from tests.store.clients import finishes
from tests.support import ANA, BEN, texts
from tests.support.facts import fact_model

LONG = "A zebra crossed. " * 100
NEW = [*(f"note {n}" for n in range(12)), LONG]


def thread(colour):
    said = [f"[car{n} is {colour}] code {colour}{n}77" for n in range(9)]
    return [{"role": "user", "id": n, "content": text} for n, text in enumerate(said)]


@pytest.fixture
def backup(join):
    service, file = join(uuid.uuid4().hex, llm=fact_model()), io.BytesIO()
    service.memorize_sync(thread("purple"), user=ANA, conversation_id="c")
    service.memorize_sync([("ai", "It was purple377."), LONG], user=ANA, at="2025-07-01")
    service.memorize_sync("I row", user=BEN)
    service.export(file, ALL_SCOPES)
    return file.getvalue()


def seen(service):
    lists = (service.list_items, service.list_categories, service.list_resources)
    return [sorted(map(str, listed(ANA))) for listed in lists]


def stored(service):
    """The text of every row in Chroma, whether or not a read would show it."""
    return sorted(filter(None, service.client.collection.get()["documents"]))


def forget_some(service):
    conversation = service.list_resources(ANA)[0]
    return lambda: service.forget_sync(ANA, [conversation["id"]])


OPERATIONS = {
    "a small memorize": lambda s: lambda: s.memorize_sync([LONG, "Bye"], user=ANA),
    "a large memorize": lambda s: lambda: s.memorize_sync(NEW, user=ANA),
    "forgetting a conversation": forget_some,
    "forgetting a user": lambda s: lambda: s.forget_sync(ANA),
    "editing": lambda s: lambda: s.memorize_sync(thread("green"), user=ANA, conversation_id="c"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", OPERATIONS)
def test_a_stopped_call_shows_all_or_nothing_and_completes_when_repeated(join, backup, name, later):
    def prepared():
        collection = uuid.uuid4().hex
        writer, reader = join(collection), join(collection)
        writer.restore(io.BytesIO(backup))
        return writer, reader, OPERATIONS[name](writer)

    untroubled, _, run = prepared()
    before = seen(untroubled)
    run()
    after = seen(untroubled)
    assert before != after
    for writes in count():
        writer, reader, run = prepared()
        assert seen(writer) == seen(reader) == before
        writer.client.break_down(writes, loses_reply=name == "editing")
        try:
            run()
            break
        except StoreError:
            writer.client.mend()
        assert seen(writer) == seen(reader)
        assert name == "editing" or seen(reader) in (before, after)
        run()
        assert seen(writer) == seen(reader) == after
        later()
        reader.purge()
        assert stored(reader) == stored(untroubled)
    assert writes > 0


def test_a_stopped_restore_completes_when_repeated(join, backup):
    for writes in count():
        service, again = join(uuid.uuid4().hex), io.BytesIO()
        service.client.break_down(writes, loses_reply=True)
        try:
            service.restore(io.BytesIO(backup))
            break
        except StoreError:
            service.client.mend()
        service.restore(io.BytesIO(backup))
        service.export(again, ALL_SCOPES)
        assert sorted(again.getvalue().splitlines()) == sorted(backup.splitlines())
    assert writes > 3


def test_a_write_that_lands_after_its_failure_is_seen(join):
    service, lost = join(), []
    service.memorize_sync("first", user=ANA)

    def lose(method, request):
        if method == "upsert":
            lost.append(request)
            raise TimeoutError

    service.client.before = lose
    with pytest.raises(StoreError, match="repeat the call"):
        service.memorize_sync("late", user=ANA)
    service.client.mend()
    service.memorize_sync("second", user=ANA)
    service.client.collection.upsert(**lost[0])
    assert texts(service.list_items(ANA)) == ["first", "second", "late"]


def test_purge_clears_an_abandoned_write_but_not_a_running_one(join, later):
    writer, purger = join(), join()
    writer.client.pause(finishes, purger.purge)
    writer.memorize_sync(NEW, user=ANA)
    assert texts(purger.list_items(ANA)) == NEW

    writer.client.break_down(3, loses_reply=False)
    with pytest.raises(StoreError):
        writer.memorize_sync([f"secret {text}" for text in NEW], user=BEN)
    assert "secret" in str(stored(purger))
    later()
    purger.purge()
    assert "secret" not in str(stored(purger))
    assert texts(join().list_items(ALL_SCOPES)) == NEW


def test_a_write_that_purge_took_for_dead_fails_instead_of_finishing_in_part(join, later):
    writer, purger, batches = join(), join(), count()
    writer.client.pause(
        lambda method, _: method == "upsert" and next(batches) == 3,
        lambda: (later(), purger.purge()),
    )
    with pytest.raises(StoreError, match="stalled"):
        writer.memorize_sync(NEW, user=ANA)
    assert purger.list_items(ANA) == []
    writer.memorize_sync(NEW, user=ANA)
    assert texts(purger.list_items(ANA)) == NEW


@pytest.mark.slow
def test_many_failed_attempts_stay_within_the_quota_on_keys(join):
    service = join()

    def fail():
        raise ConnectionError

    for run in (lambda: service.memorize_sync(NEW, user=ANA), lambda: service.forget_sync(ANA)):
        for _ in range(27):
            service.client.pause(finishes, fail)
            with pytest.raises(StoreError, match="store in the server: \\. Check"):
                run()
        run()
    assert service.list_items(ANA) == []
