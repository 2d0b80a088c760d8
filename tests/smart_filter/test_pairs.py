from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel

from langchain_memu import (
    ALL_SCOPES,
    InputError,
    ScopeError,
    SmartMemoryManager,
    StoreError,
    UserConfig,
)
from tests.smart_filter.support import ask, ids, reviewed
from tests.support import ANA, BEN


async def test_a_pair_counts_once_it_is_reviewed(manager):
    memory_id = await manager.add_conversation("refund", "Yes.", user_id="ana")
    assert await manager.get_smart_filtered_memories("refund", "ana") == []
    [waiting] = ask(manager, include_unverified=True)
    assert (waiting["expert_verified"], waiting["quality_score"]) == (False, 0)

    await manager.review(memory_id, user_id="ana", quality_score=0.7)
    assert ids(await manager.get_smart_filtered_memories("refund", "ana")) == [memory_id]


def test_a_pair_reviewed_as_worthless_is_not_unverified(manager):
    reviewed(manager, "refund", 0)
    assert ask(manager, include_unverified=True) == []
    assert manager.list_conversations("ana", pending=True) == []


def test_the_pairs_awaiting_review_are_listed_oldest_first(manager):
    new = manager.add_conversation_sync("refund", "A", "ana", "support", "2025-02-01")
    old = manager.add_conversation_sync("parcel", "A", "ana", "sales", "2025-01-01")
    bens = manager.add_conversation_sync("invoice", "A", "ben", created_at="2025-03-01")
    done = reviewed(manager, "returns")

    assert ids(manager.list_conversations("ana", pending=True)) == [old, new]
    assert ids(manager.list_conversations("ana", "support", pending=True)) == [new]
    assert ids(manager.list_conversations(ALL_SCOPES, pending=True)) == [old, new, bens]
    assert ids(manager.list_conversations("ana")) == [old, new, done]


def test_a_correction_replaces_the_response_until_it_is_undone(manager):
    memory_id = reviewed(manager, "refund", corrected_response="Within 30 days.")
    manager.review_sync(memory_id, "ana", 1)
    for [result] in (ask(manager), manager.list_conversations("ana")):
        assert (result["response"], result["expert_corrected"]) == ("Within 30 days.", True)

    undone = manager.review_sync(memory_id, "ana", 1, corrected_response="On refund")
    assert (undone["response"], undone["expert_corrected"]) == ("On refund", False)


def test_a_shared_pair_reaches_its_agents_users_without_the_askers_id(manager):
    reviewed(manager, "private refund", agent="support")
    shared = reviewed(manager, "refund", agent="support", share=True, scope={"session_id": "s1"})
    seen = []

    found = ask(
        manager, "refund", "ben", "support", factors={"f": (lambda r: seen.append(r) or 0, 1)}
    )

    assert ids(found) == [shared]
    assert "ana" not in repr([found, seen])
    assert ask(manager, "refund", "ben", "sales") == ask(manager, "refund", "ben") == []
    assert manager.list_conversations("ben") == []
    assert [result["user_id"] for result in ask(manager)] == ["ana", "ana"]
    assert len(ask(manager, "refund", ALL_SCOPES)) == 2


def test_a_review_without_share_withdraws_the_pair(manager):
    shared = reviewed(manager, "refund", agent="support", share=True)
    assert ids(ask(manager, "refund", "ben", "support")) == [shared]
    manager.review_sync(shared, "ana", 0.9)
    assert ask(manager, "refund", "ben", "support") == []
    assert ids(ask(manager)) == [shared]


def test_sharing_stays_inside_a_tenant(make_service):
    class Tenant(BaseModel):
        org_id: str
        user_id: str | None = None
        agent_id: str | None = None

    manager = SmartMemoryManager(make_service(user_config=UserConfig(model=Tenant)))
    acme, other = {"org_id": "acme"}, {"org_id": "other"}
    reviewed(manager, "private", agent="support", scope=acme)
    shared = reviewed(manager, "refund", agent="support", scope=acme, share=True)

    assert ids(ask(manager, "refund", "ben", "support", scope=acme)) == [shared]
    assert ask(manager, "refund", "ana", "support", scope=other) == []
    with pytest.raises(ScopeError, match="org_id"):
        ask(manager)


def test_user_id_stands_for_an_owner_of_another_name(make_service):
    class Customer(BaseModel):
        customer: int

    service = make_service(user_config=UserConfig(model=Customer))
    manager = SmartMemoryManager(service)
    reviewed(manager, "refund", user=7)
    assert [result["user_id"] for result in ask(manager, "refund", 7)] == ["7"]
    assert service.forget_sync({"customer": 7}) == 1


def test_only_the_askers_scope_can_review_or_forget_a_pair(manager, service):
    shared = reviewed(manager, "refund", share=True)
    item = service.memorize_sync("I like tea.", user=BEN)["items"][0]["id"]
    for memory_id in (shared, item, "", "\ud800", None):
        with pytest.raises(InputError, match="no pair"):
            manager.review_sync(memory_id, "ben", 0)
    assert service.forget_sync(BEN, [shared]) == 0
    assert ask(manager)[0]["quality_score"] == 0.9


def test_forgetting_a_user_removes_their_shared_pairs_too(manager, service):
    reviewed(manager, "refund", share=True)
    reviewed(manager, "parcel")
    bens = reviewed(manager, "invoice", user="ben")
    assert len(ask(manager)) == len(ask(manager, "refund", "ben")) == 2

    assert service.forget_sync(ANA) == 2
    assert ask(manager) == []
    assert ids(ask(manager, "refund", "ben")) == [bens]


def test_retrieve_never_shows_pairs(manager, service):
    reviewed(manager, "refund")
    assert service.retrieve_sync("refund", ANA)["items"] == service.list_items(ANA) == []


@pytest.mark.parametrize("user", [None, "", ["ana", "ben"]])
def test_no_call_works_without_a_user(manager, user):
    memory_id = reviewed(manager, "refund")
    for call in (
        lambda: ask(manager, "refund", user),
        lambda: manager.add_conversation_sync("Q", "A", user),
        lambda: manager.review_sync(memory_id, user, 1),
        lambda: manager.list_conversations(user),
    ):
        with pytest.raises(ScopeError, match="user_id"):
            call()


def test_bad_input_writes_nothing(manager):
    memory_id = reviewed(manager, "refund")
    before = manager.list_conversations(ALL_SCOPES)
    for named, call in {
        "response": lambda: manager.add_conversation_sync("Q", None, "ana"),
        "created_at": lambda: manager.add_conversation_sync("Q", "A", "ana", created_at="soon"),
        "quality_score": lambda: manager.review_sync(memory_id, "ana", 95),
        "corrected_response": lambda: manager.review_sync(memory_id, "ana", 1, " "),
        "share": lambda: manager.review_sync(memory_id, "ana", 1, share="no"),
        "only reads": lambda: manager.review_sync(memory_id, ALL_SCOPES, 1),
    }.items():
        with pytest.raises((InputError, ScopeError), match=named):
            call()
    assert manager.list_conversations(ALL_SCOPES) == before


def test_pairs_outlive_the_service(make_service, tmp_path):
    with make_service(path=tmp_path) as service:
        manager = SmartMemoryManager(service)
        reviewed(manager, "退款 \ud800", corrected_response="七天内。" * 3000, share=True)
        reviewed(manager, "refund")
        before = ask(manager)
    with pytest.raises(StoreError, match="closed"):
        ask(manager)
    assert ask(SmartMemoryManager(make_service(path=tmp_path))) == before


def test_a_review_by_another_client_of_a_server_is_seen(make_service, chroma_url):
    store = {"provider": "chroma", "url": chroma_url, "collection": "pairs"}
    one, other = (
        SmartMemoryManager(make_service(database_config={"metadata_store": store})) for _ in "ab"
    )
    memory_id = reviewed(one, "refund")
    for quality, share in [(0.8, False), (0.9, True), (1, True), (0.75, False)]:
        one.review_sync(memory_id, "ana", quality, share=share)
        assert [result["quality_score"] for result in ask(other)] == [quality]
        assert len(ask(other, "refund", "ben")) == share


@pytest.mark.slow
def test_a_pair_is_seen_once_while_it_is_shared_and_withdrawn(manager):
    memory_id = reviewed(manager, "refund")
    with ThreadPoolExecutor(1) as pool:
        moving = pool.submit(
            lambda: [manager.review_sync(memory_id, "ana", 1, share=n % 2 == 0) for n in range(40)]
        )
        while not moving.done():
            assert ids(ask(manager)) == [memory_id]
        moving.result()
