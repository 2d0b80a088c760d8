"""Services that share only Chroma, with their requests interleaved at the worst moments."""

import random
from itertools import count

import pytest
from chromadb.errors import InternalError

from langchain_memu import StoreError
from tests.store.clients import finishes
from tests.support import ANA, texts

MANY = [*(f"note {n}" for n in range(25)), "A zebra crossed. " * 100]


def say(service, text):
    return service.memorize_sync(text, user=ANA)["items"][0]["id"]


def known(service):
    return sorted(texts(service.list_items(ANA)))


@pytest.mark.slow
def test_each_of_more_than_twenty_writers_sees_every_change(join):
    services, chance, expected = [join(batch=300) for _ in range(24)], random.Random(0), {}
    for n, service in enumerate(services + chance.choices(services, k=60)):
        action = chance.random() if expected else 1
        item_id = chance.choice(list(expected or [None]))
        if action < 0.15:
            assert service.forget_sync(ANA, [item_id]) == 1
            del expected[item_id]
        elif action < 0.3:
            expected[item_id] = service.update_item(item_id, ANA, summary=f"edit {n}")["summary"]
        else:
            expected[say(service, f"note {n}")] = f"note {n}"
        assert known(chance.choice(services)) == sorted(expected.values())


def test_a_writer_that_makes_room_sees_the_writes_whose_trace_it_removes(join):
    last, others = join(batch=300), [join(batch=300) for _ in range(20)]
    last.client.pause(
        lambda method, request: len(request.get("ids", ())) == 3,
        lambda: [say(other, f"note {n}") for n, other in enumerate(others)],
    )
    say(last, "mine")
    assert len(known(last)) == 21


@pytest.mark.slow
def test_a_writer_that_was_crowded_out_and_returns_is_not_mistaken_for_its_old_self(join):
    reader, writers, numbers = join(batch=300), [join(batch=300) for _ in range(21)], count()

    def write(order):
        for n in order:
            say(writers[n], f"note {next(numbers)}")

    write(range(21))  # The last makes room, and is left alone with a count of one.
    assert len(known(reader)) == 21
    write([*range(20), *range(19), 20])
    assert len(known(reader)) == 61


def test_a_read_outlasts_another_writer_creating_the_vector_index(join):
    service = join()

    def fail():
        raise InternalError("Error creating hnsw segment reader: Nothing found on disk")

    service.client.pause(lambda _, request: "embeddings" in request.get("include", ()), fail)
    say(service, "first")
    assert known(service) == ["first"]


def test_a_reader_catches_up_without_loading_the_user_again(join):
    writer, reader, rows = join(), join(), []
    writer.memorize_sync(MANY, user=ANA)
    assert known(reader) == sorted(MANY)
    say(writer, "one more")
    reader.client.before = lambda method, request: rows.append(str(request.get("where")))
    assert "one more" in known(reader)
    assert not any("shelf" in where for where in rows)


def test_a_record_that_is_rewritten_while_a_reader_catches_up_is_not_missed(join):
    writer, reader = join(), join()
    assert known(reader) == []
    item_id = say(writer, "draft")
    reader.client.pause(
        lambda _, request: "stamp" in (request.get("where") or ()),
        lambda: writer.update_item(item_id, ANA, summary="final"),
    )
    assert known(reader) == ["final"]


@pytest.mark.parametrize("budget", [512, 0])
def test_no_read_between_the_requests_of_a_large_change_sees_part_of_it(join, budget):
    writer, reader, sizes = join(), join(budget=budget), []
    writer.client.after = lambda *_: sizes.append(len(known(reader)))
    writer.memorize_sync(MANY, user=ANA)
    writer.forget_sync(ANA)
    assert set(sizes) == {0, len(MANY)}


def test_a_read_that_began_halfway_through_a_large_write_gets_all_of_it(join):
    writer, reader, batches = join(), join(batch=300, budget=0), count()
    halfway, rest = [], []

    def hold_back(method, request):
        if method == "upsert" and next(batches) >= 4:
            halfway.append(True)
        if halfway and method != "get":
            rest.append((method, dict(request)))
            request.clear()
            request.update({"ids": ["none"]} if method == "delete" else harmless)

    harmless = {"ids": ["spare"], "embeddings": [[1.0] * 16], "metadatas": [{"kind": "control"}]}
    writer.client.before = hold_back
    writer.memorize_sync(MANY, user=ANA)
    assert known(reader) == []
    reader.client.pause(
        lambda _, request: request.get("ids", [""])[0].startswith("write-"),
        lambda: [getattr(writer.client.collection, method)(**sent) for method, sent in rest],
    )
    assert known(reader) == sorted(MANY)


@pytest.mark.parametrize("batch", [10, 300], ids=["large", "small"])
def test_an_acknowledged_write_survives_another_writer_dying_on_the_same_text(join, batch):
    first, second, reader = join(batch=batch), join(), join()
    assert known(reader) == []

    def die():
        raise ConnectionError

    def overtake():
        first.memorize_sync(MANY, user=ANA)
        second.client.pause(finishes, die)

    say(first, "hello")
    second.client.pause(lambda method, _: method == "upsert", overtake)
    with pytest.raises(StoreError):
        second.memorize_sync(MANY, user=ANA)
    assert known(reader) == known(join()) == sorted([*MANY, "hello"])


def test_remembered_facts_and_pins_reach_another_process(join):
    first, second = join(), join()
    assert second.list_items(ANA) == []
    fact = first.remember_sync("I keep bees", user=ANA)
    assert second.remember_sync("I keep bees", user=ANA) == fact
    first.update_item(fact["id"], ANA, pinned=True)
    assert second.remember_sync("I keep bees", user=ANA) == fact | {"pinned": True}
    second.forget_sync(ANA, [fact["id"]])
    assert first.list_resources(ANA) == []
