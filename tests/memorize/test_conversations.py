from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import ANA, texts


def said(text, id=None, **fields):
    return {"role": "user", "content": text, "id": id, **fields}


def save(service, *messages, **arguments):
    return service.memorize_sync(list(messages), user=ANA, conversation_id="c", **arguments)


def test_one_call_fills_all_three_layers(make_service, local_model):
    service = make_service(embeddings=local_model)
    result = service.memorize_sync(
        [
            said("I work as a nurse at the city hospital.", "m1", name="Ana"),
            ("assistant", "Who do you live with?"),
            said("My sister and her two kids are my family here."),
            said("我最喜欢吃火锅"),
        ],
        user=ANA,
    )
    first, _, third, fourth = result["items"]
    assert (first["speaker"], first["message_ids"]) == ("Ana", ["m1"])
    assert first["resource_id"] == result["resource"]["id"]
    assert "nurse" in result["resource"]["caption"]
    topics = [item["categories"][0] for item in (first, third, fourth)]
    assert topics == ["work_life", "relationships", "preferences"]
    summaries = {category["name"]: category["summary"] for category in service.list_categories(ANA)}
    assert summaries["work_life"].startswith("Ana: I work as a nurse")


def test_turns_append_to_one_resource(service):
    for text in ("one", "two", "three"):
        save(service, text)
    (resource,) = service.list_resources(ANA)
    assert resource["conversation_id"] == "c"
    assert texts(service.list_items(ANA)) == ["one", "two", "three"]


def test_a_known_id_adds_nothing_and_changed_text_is_an_edit(service):
    first = save(service, said("I keep bees", "1"), said("I row", "2"), at="2024-01-01")["items"]
    assert save(service, said("I keep bees", "1"))["items"] == []
    save(service, said("I keep goats", "1"))
    items = service.list_items(ANA)
    assert texts(items) == ["I keep goats", "I row"]
    assert (items[0]["id"], items[0]["said_at"]) == (first[0]["id"], first[0]["said_at"])
    assert "bees" not in str(service.retrieve_sync("keep", ANA, sufficiency_check=False))


def test_only_an_overlap_with_the_tail_is_skipped(service):
    save(service, ("ai", "Tea?"), "yes")
    save(service, ("ai", "Tea?"), "yes", ("ai", "Milk?"))
    save(service, "yes")
    save(service, "yes")
    assert texts(service.list_items(ANA)) == ["Tea?", "yes", "Milk?", "yes"]


def test_the_same_words_at_another_time_are_kept(service):
    for day in ("2024-01-01", "2024-01-02", "2024-01-02"):
        save(service, said("Took my pills", created_at=day))
    assert len(service.list_items(ANA)) == 2


def test_repeating_a_call_without_a_conversation_only_moves_its_time_forward(service):
    for at in ("2024-01-01", "2024-03-01", "2024-02-01"):
        service.memorize_sync(["yes", "yes"], user=ANA, at=at)
    assert [item["said_at"][:10] for item in service.list_items(ANA)] == ["2024-03-01"] * 2
    assert len(service.list_resources(ANA)) == 1


users = count()


@pytest.mark.slow
@given(st.lists(st.sampled_from("ab"), min_size=1, max_size=8), st.sets(st.integers(1, 8)))
def test_resending_a_growing_thread_stores_each_message_once(service, thread, pauses):
    user = {"user_id": next(users)}
    for end in [*sorted(pauses), len(thread)]:
        service.memorize_sync(thread[:end], user=user, conversation_id="c")
    assert texts(service.list_items(user)) == thread


def test_summaries_stay_short_as_a_category_grows(make_service):
    service = make_service(memorize_config={"categories": [{"name": "all"}]})
    service.memorize_sync([f"Note {n} about bees. " * 40 for n in range(50)], user=ANA)
    (category,) = service.list_categories(ANA)
    assert category["item_count"] == 50
    assert len(category["summary"]) < 1000


def test_a_thread_that_gains_ids_is_not_stored_twice(service):
    save(service, "one", "two")
    for _ in range(2):
        save(service, said("one", "1"), said("two", "2"), said("three", "3"))
    assert texts(service.list_items(ANA)) == ["one", "two", "three"]
