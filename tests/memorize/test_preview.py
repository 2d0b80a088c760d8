"""`preview_forget`, forgetting by filter, and `list_owners`."""

import random

import pytest

from langchain_memu import ALL_SCOPES, ScopeError
from tests.support import ANA, BEN, texts
from tests.support.facts import current, everything, fact_model, facts


@pytest.fixture
def service(make_service):
    return make_service(llm=fact_model())


def test_a_preview_shows_the_other_fact_of_a_message_and_the_stale_one_that_returns(service):
    service.memorize_sync("[home is Porto]", user=ANA, at="2024-01-01")
    service.memorize_sync("[home is Oslo] [pet is cat]", user=ANA, at="2025-01-01")
    (pet,) = (fact for fact in facts(service.list_items(ANA)) if "cat" in fact["summary"])
    before = everything(service, ANA)
    preview = service.preview_forget(ANA, [pet["id"]])
    assert {item["summary"]: texts(item.get("restores", [])) for item in preview} == {
        "[home is Oslo] [pet is cat]": [],
        "home is Oslo": ["home is Porto"],
        "pet is cat": [],
    }
    assert everything(service, ANA) == before
    assert service.forget_sync(ANA, [pet["id"]]) == 3
    assert current(service) == ["home is Porto"]


@pytest.mark.parametrize("seed", range(3))
def test_a_preview_has_as_many_items_as_forget_removes(service, seed):
    draw = random.Random(seed)
    for day in range(1, 13):
        text = f"Day {day} [thing{draw.randrange(3)} is {draw.randrange(2)}] code{day}00{day}"
        said = [text, ("ai", f"Noted code{draw.randint(1, day)}00{day}")]
        at, tags = f"2025-01-{day:02}", {"n": day % 4}
        service.memorize_sync(said, user=ANA, conversation_id=f"c{day % 2}", at=at, metadata=tags)
    for _ in range(4):
        listed = service.list_items(ANA)
        by_id = {"ids": [item["id"] for item in listed[: draw.randrange(2) + 1]]}
        given = draw.choice([by_id, {"filter": {"metadata.n": draw.randrange(4)}}])
        going = {item["id"] for item in service.preview_forget(ANA, **given)}
        assert service.forget_sync(ANA, **given) == len(going)
        said = {item["id"] for item in listed if item["memory_type"] == "message"}
        assert {
            i["id"] for i in service.list_items(ANA, {"memory_type": "message"})
        } == said - going


def test_a_preview_lists_an_earlier_text_and_nothing_of_another_user(service):
    (item,) = service.memorize_sync("Bees", user=ANA)["items"]
    service.update_item(item["id"], ANA, summary="Wasps")
    old, _ = service.history(item["id"], ANA)
    assert texts(service.preview_forget(ANA, [old["id"]])) == ["Bees"]
    assert service.preview_forget(BEN, [old["id"], item["id"]]) == []
    with pytest.raises(ScopeError):
        service.preview_forget(ALL_SCOPES)


def test_a_filter_spares_the_messages_that_repeat_a_fact_outside_it(service):
    for at in ("2024-01-01", "2025-01-01"):
        service.memorize_sync(f"{at} [home is Porto]", user=ANA, at=at)
    assert service.forget_sync(ANA, filter={"said_at": {"$lt": "2024-06-01"}}) == 2
    assert texts(service.list_items(ANA)) == ["2025-01-01 [home is Porto]", "home is Porto"]


def test_ids_and_a_filter_narrow_each_other(service):
    service.memorize_sync("Wasps", user=ANA)
    resource = service.memorize_sync(["Bees", ("ai", "Honey")], user=ANA)["resource"]
    assert service.forget_sync(ANA, [resource["id"]], {"speaker": "user"}) == 1
    assert texts(service.list_items(ANA)) == ["Wasps", "Honey"]


def test_owners_are_sorted_paged_and_gone_once_forgotten(service):
    assert service.list_owners() == []
    for name in ("cy", "ana", "ben", "ana"):
        service.memorize_sync("Bees", user={"user_id": name}, conversation_id="c")
    service.remember_sync("Likes tea", user={"user_id": "丽"})
    assert service.list_owners(2, 1) == ["ben", "cy"]
    service.forget_sync(BEN)
    assert service.list_owners() == ["ana", "cy", "丽"]
