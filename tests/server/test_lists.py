"""The options and routes that list, explain and preview."""

import pytest

from langchain_memu import MemuStore, SmartMemoryManager
from langchain_memu.display import show_history
from tests.server.support import post
from tests.support import ANA, BEN, tasks, texts
from tests.support.facts import fact_model, facts


@pytest.fixture
def llm():
    return fact_model(rank={"ids": []})


@pytest.fixture
def service(make_service, llm):
    service = make_service(llm=llm)
    service.memorize_sync("Hi [pet is cat]", user=ANA | {"session_id": "vet"}, at="2025-01-01")
    service.memorize_sync(["Große Straße", "Again [pet is cat]"], user=ANA, at="2025-02-01")
    service.memorize_sync("Mine [pet is cat]", user=BEN)
    return service


@pytest.fixture
def client(client_of, service):
    return client_of(service)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"search": "STRASSE gro"}, ["Große Straße"]),
        ({"search": ".*"}, []),
        ({"search": "[PET", "newest_first": True, "limit": 1}, ["Again [pet is cat]"]),
        ({"pinned": True}, []),
        ({"resource_id": "unknown"}, []),
    ],
)
def test_items_are_narrowed_and_ordered(client, options, expected):
    assert texts(post(client, "/list", where=ANA, **options)["results"]) == expected


def test_a_pin_is_listed(client, service):
    [fact] = facts(service.list_items(ANA))
    service.update_item(fact["id"], ANA, pinned=True)
    assert post(client, "/list", where=ANA, pinned=True)["results"] == [fact]
    listed = post(client, "/list", where=ANA, pinned=True, with_pins=True)
    assert listed["results"] == [fact | {"pinned": True}]
    assert post(client, "/list", where=ANA, pinned=False)["total"] == 3


def test_sources_and_resources_stay_within_the_scope(client, service):
    [fact] = facts(service.list_items(ANA))
    both = ["Hi [pet is cat]", "Again [pet is cat]"]
    assert texts(post(client, "/sources", where=ANA, id=fact["id"])["results"]) == both
    vet = ANA | {"session_id": "vet"}
    [mention] = facts(service.list_items(vet))
    assert texts(post(client, "/sources", where=vet, id=mention["id"])["results"]) == both[:1]
    assert post(client, "/sources", where=BEN, id=fact["id"])["total"] == 0
    later = service.list_resources(ANA)[-1]["id"]
    totals = [post(client, "/list", where=w, resource_id=later)["total"] for w in (ANA, BEN, vet)]
    assert totals[0] >= 2 and totals[1:] == [0, 0]


def test_figures_are_the_notebooks_and_come_only_when_asked_for(client, service):
    [fact] = facts(service.list_items(ANA))
    drawn = show_history(service.history(fact["id"], ANA))
    reply = post(client, "/history", where=ANA, id=fact["id"], figures=True)
    assert reply["figures"] == {"history": {"svg": drawn.markup, "text": repr(drawn)}}
    assert "figures" not in post(client, "/history", where=ANA, id=fact["id"])
    assert "figures" not in post(client, "/retrieve", where=ANA, queries="pet")


@pytest.mark.parametrize("method", ["rag", "llm", "hybrid", "auto"])
@pytest.mark.parametrize("budget", [None, 0, 40, 1000])
def test_every_kind_of_retrieval_has_figures(client, service, method, budget):
    MemuStore(service, owner=1).put(("notes", "ana"), "pet", {"content": "My pet bites"})
    options = {"method": method, "budget_tokens": budget, "store_entries": True, "shared": [BEN]}
    for query in ("Which pet do I have?", "Thanks!"):
        reply = post(client, "/retrieve", where=ANA, queries=query, figures=True, **options)
        assert set(reply["figures"]) == {"graph", "scores"}


def test_as_middleware_leaves_out_the_chat_model(client, llm):
    llm.calls.clear()
    post(client, "/retrieve", where=ANA, queries="Which pet do I have?", as_middleware=True)
    assert tasks(llm) == []
    post(client, "/retrieve", where=ANA, queries="Which pet do I have?")
    assert tasks(llm) != []


def test_a_preview_counts_all_that_forget_removes(client, service):
    for user in ("ana", "ben"):
        SmartMemoryManager(service).add_conversation_sync("Refunds?", "Yes", user)
        MemuStore(service, owner=1).put(("notes", user), "diet", {"text": user})
    items, pairs, entries = (
        post(client, "/forget/preview", where=ANA, kind=kind)["results"]
        for kind in ("items", "pairs", "entries")
    )
    assert [pair["scope"] for pair in pairs] == [ANA]
    assert entries == [{"namespace": ["notes", "ana"], "key": "diet", "value": {"text": "ana"}}]
    for selection in ({"ids": []}, {"filter": {"speaker": "user"}}):
        assert post(client, "/forget/preview", where=ANA, kind="pairs", **selection)["total"] == 0
    assert post(client, "/forget", where=ANA)["removed"] == len(items) + 2


def test_the_queue_has_every_users_pairs(client, service):
    manager = SmartMemoryManager(service)
    for day, user in enumerate(["ben", "ana", "cy"], 1):
        last = manager.add_conversation_sync("Refunds?", "Yes", user, None, f"2025-01-0{day}")
    manager.review_sync(last, "cy", 0)

    def askers(**body):
        return [pair["user_id"] for pair in post(client, "/conversations/queue", **body)["results"]]

    assert askers() == ["ben", "ana"]
    assert askers(offset=1) == askers(search="ANA refund") == ["ana"]
    assert askers(reviewed=True) == ["cy"]
