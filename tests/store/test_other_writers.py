"""Services that share only Chroma, with their requests interleaved at the worst moments."""

import random
from contextlib import suppress
from itertools import count

import pytest
from chromadb.errors import InternalError

from langchain_memu import InputError, SmartMemoryManager, StoreError
from tests.store.clients import finishes
from tests.support import ANA, BEN, texts
from tests.support.facts import everything, fact_model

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


def test_a_writer_sees_the_writes_whose_revision_it_overwrites(join):
    last, others = join(batch=300), [join(batch=300) for _ in range(20)]
    last.client.pause(
        lambda method, request: method == "upsert" and len(request["ids"]) > 1,
        lambda: [say(other, f"note {n}") for n, other in enumerate(others)],
    )
    say(last, "mine")
    assert len(known(last)) == 21


def test_a_reader_that_was_away_for_longer_than_the_journal_is_kept_loads_again(join, later):
    writer, reader, purger = join(), join(), join()
    item_id = say(writer, "old")
    assert known(reader) == ["old"]
    writer.forget_sync(ANA, [item_id])
    later(hours=25)
    purger.purge()
    assert "journal" not in str(purger.client.collection.get()["metadatas"])
    assert known(reader) == []
    say(writer, "new")
    assert known(reader) == known(writer) == ["new"]


def test_a_read_outlasts_another_writer_creating_the_vector_index(join):
    service = join()

    def fail():
        raise InternalError("Error creating hnsw segment reader: Nothing found on disk")

    service.client.pause(lambda _, request: "embeddings" in request.get("include", ()), fail)
    say(service, "first")
    assert known(service) == ["first"]


CHANGES = {
    "a message": lambda s: say(s, "one more"),
    "an edit": lambda s: s.update_item(s.list_items(ANA)[1]["id"], ANA, summary="edited"),
    "a deletion": lambda s: s.forget_sync(ANA, [s.list_items(ANA)[1]["id"]]),
    "a supersession": lambda s: s.memorize_sync("[home is York]", user=ANA),
    "a long absence": lambda s: [s.remember_sync(f"fact {n}", user=ANA) for n in range(101)],
    "a large write": lambda s: s.memorize_sync([f"more {n}" for n in range(25)], user=ANA),
    "forgetting the user": lambda s: s.forget_sync(ANA),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_reader_catches_up_without_loading_the_user_again(join, change):
    writer, reader, filters = join(llm=fact_model()), join(), []
    writer.memorize_sync(["[home is Leeds]", *MANY], user=ANA, at="2024-01-01")
    before = everything(reader, ANA)
    CHANGES[change](writer)
    reader.client.before = lambda method, request: filters.append(str(request.get("where")))
    assert before != everything(reader, ANA)
    assert not any("shelf" in where for where in filters)
    fresh = join()
    for listed in ("list_items", "list_categories", "list_resources"):
        ours, theirs = (sorted(map(str, getattr(s, listed)(ANA))) for s in (reader, fresh))
        assert ours == theirs


def test_openings_large_writes_and_failures_add_no_key_names(join):
    names = []
    join().remember_sync("The embedder's row is written only once.", user=BEN)

    def work(round_):
        service = join()
        service.client.after = lambda _, request: names[-1].update(
            key for metadata in request.get("metadatas", ()) for key in metadata
        )
        said = [f"{text} {round_}" for text in MANY]
        service.memorize_sync(said, user=ANA)
        service.forget_sync(ANA)
        service.client.break_down(3, loses_reply=False)
        with pytest.raises(StoreError):
            service.memorize_sync(said, user=ANA)

    for round_ in range(2):
        names.append(set())
        work(round_)
    assert names[0] == names[1]


@pytest.mark.parametrize("who_waits", ["writer", "forgetter"])
@pytest.mark.parametrize("by_id", [True, False])
@pytest.mark.parametrize("write", ["facts", "summary", "edit", "pin"])
def test_a_forget_that_races_a_write_leaves_nothing_that_was_there_before_it(
    join, who_waits, by_id, write
):
    writer = join(batch=300, llm=fact_model(), memorize_config={"extract": False})
    forgetter = join(batch=300)
    item_id = writer.memorize_sync("[code is zq77]", user=ANA, conversation_id="c")["items"][0][
        "id"
    ]
    sign, act = {
        "facts": ("profile", lambda: writer.consolidate_sync(ANA)),
        "summary": ("Written", lambda: writer.consolidate_sync(ANA)),
        "edit": ("zq77", lambda: writer.update_item(item_id, ANA, summary="new")),
        "pin": ("zq77", lambda: writer.update_item(item_id, ANA, pinned=True)),
    }[write]

    def forget():
        forgetter.forget_sync(ANA, [item_id] if by_id else None)

    if who_waits == "writer":
        writer.client.pause(lambda _, request: sign in str(request.get("documents")), forget)
        with suppress(InputError):
            act()
    else:
        forgetter.client.pause(lambda method, _: method == "upsert", act)
        forget()
    assert [service.list_items(ANA) for service in (writer, forgetter, join())] == [[]] * 3
    assert "zq77" not in str(writer.client.collection.get()["documents"])


def test_a_large_write_survives_another_writer_labelling_its_rows_and_dying(join):
    first, second, reader = join(), join(), join()
    say(first, "hello")
    assert known(reader) == ["hello"]

    def interfere():
        second.client.before = lambda *request: finishes(*request) and 1 / 0
        with pytest.raises(StoreError):
            second.memorize_sync(MANY, user=ANA)

    first.client.pause(finishes, interfere)
    first.memorize_sync(MANY, user=ANA)
    assert known(reader) == known(join()) == sorted([*MANY, "hello"])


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


@pytest.mark.parametrize("is_forget", [False, True])
def test_a_repeated_large_change_survives_a_slower_writer_that_then_dies(join, is_forget):
    first, second = join(), join()
    first.memorize_sync(MANY if is_forget else "hello", user=ANA)

    def change(service):
        service.forget_sync(ANA) if is_forget else service.memorize_sync(MANY, user=ANA)

    def overtake():
        first.client.after = lambda *request: finishes(*request) and 1 / 0
        with pytest.raises(StoreError):
            change(first)
        first.client.mend()
        change(first)
        second.client.pause(finishes, lambda: 1 / 0)

    second.client.pause(lambda method, _: method == "upsert", overtake)
    with pytest.raises(StoreError):
        change(second)
    assert known(first) == known(join()) == ([] if is_forget else sorted([*MANY, "hello"]))


@pytest.mark.parametrize("race", ["forget then share", "share then forget", "share then withdraw"])
def test_a_pair_that_is_forgotten_or_withdrawn_during_its_sharing_is_served_to_nobody(join, race):
    sharer, other, reader = services = [join(batch=300) for _ in range(3)]
    pair = SmartMemoryManager(sharer).add_conversation_sync("Door code?", "zq77", "ana", "bot")

    def seen_by(service):
        return SmartMemoryManager(service).get_smart_filtered_memories_sync(
            "Door code?", "ben", "bot"
        )

    def share():
        SmartMemoryManager(sharer).review_sync(pair, "ana", 0.9, share=True)
        assert len(seen_by(reader)) == race.startswith("share")

    def undo():
        if "forget" in race:
            other.forget_sync(ANA)
        else:
            SmartMemoryManager(other).review_sync(pair, "ana", 0.9, share=False)

    waiting, first, second = (
        (other, share, undo) if race.startswith("share") else (sharer, undo, share)
    )
    waiting.client.pause(lambda method, _: method == "upsert", first)
    second()
    assert [seen_by(service) for service in (*services, join())] == [[]] * 4


def test_a_long_message_that_is_pinned_during_a_forget_leaves_no_rows(join):
    writer, forgetter = join(batch=300), join(batch=300)
    item_id = say(writer, "code zq77. " * 900)
    writer.client.pause(lambda method, _: method == "upsert", lambda: forgetter.forget_sync(ANA))
    with pytest.raises(InputError):
        writer.update_item(item_id, ANA, pinned=True)
    assert "zq77" not in str(writer.client.collection.get()["documents"])


def test_a_conversation_that_grew_during_a_forget_can_still_be_forgotten(join):
    writer, forgetter = join(batch=300), join(batch=300)
    writer.memorize_sync("old", user=ANA, conversation_id="c")
    writer.client.pause(lambda method, _: method == "upsert", lambda: forgetter.forget_sync(ANA))
    writer.memorize_sync("new", user=ANA, conversation_id="c")
    assert forgetter.forget_sync(ANA, [forgetter.list_resources(ANA)[0]["id"]]) == 1
