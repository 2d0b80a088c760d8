import pytest
from langchain_core.runnables import RunnableLambda

from langchain_memu import (
    AgentMemoryMixin,
    ConfigError,
    InputError,
    ScopeError,
    SmartMemoryManager,
)
from tests.smart_filter.support import ids, reviewed
from tests.support import ANA, BEN


async def test_the_mixin_uses_the_nearest_manager(manager, make_service, monkeypatch):
    class Agent(AgentMemoryMixin):
        pass

    stored = [reviewed(manager, f"refund {n}", 1 - n / 100, agent="support") for n in range(7)]
    with pytest.raises(ConfigError, match="memory_manager"):
        await Agent.retrieve_smart_filtered_memories("ana", "refund")

    monkeypatch.setattr(AgentMemoryMixin, "memory_manager", manager)
    found = await AgentMemoryMixin.retrieve_smart_filtered_memories(
        user_id="ana", current_query="refund", agent_name="support", similarity_weight=0
    )
    assert ids(found) == stored[:5]

    agent = Agent()
    agent.memory_manager = SmartMemoryManager(make_service())
    assert await agent.retrieve_smart_filtered_memories("ana", "refund") == []
    assert len(Agent.retrieve_smart_filtered_memories_sync("ana", "refund", limit=6)) == 6


async def test_the_retriever_returns_pairs_as_documents(manager):
    best = reviewed(manager, "refund", agent="support", corrected_response="Within 30 days.")
    reviewed(manager, "parcel", agent="support")
    reviewed(manager, "refund", 1, agent="sales")
    retriever = manager.as_retriever("ana", "support", k=1, preset="similarity")

    [document] = retriever.invoke("refund")

    assert (document.id, document.page_content) == (
        best,
        "Question: refund\nAnswer: Within 30 days.",
    )
    assert document.metadata["score_breakdown"]["weights"]["similarity"] == 0.7
    assert await retriever.ainvoke([("user", "parcel"), ("ai", "?"), ("user", "refund")]) == [
        document
    ]
    assert len(retriever.invoke("refund", k=5)) == 2


def test_the_retriever_takes_the_scope_of_its_own_call(manager):
    anas = reviewed(manager, "refund", agent="support")
    bens = reviewed(manager, "refund", user="ben", agent="support")
    retriever = manager.as_retriever(agent_name="support")
    for_ben = RunnableLambda(lambda query: retriever.invoke(query, {"configurable": BEN}))

    assert [
        d.id for d in (RunnableLambda(str) | retriever).invoke("refund", {"configurable": ANA})
    ] == [anas]
    assert [d.id for d in for_ben.invoke("refund", {"configurable": ANA})] == [bens]
    with pytest.raises(ScopeError, match="No scope"):
        retriever.invoke("refund")
    with pytest.raises(ScopeError, match="conflicts"):
        manager.as_retriever("ana").invoke("refund", {"configurable": BEN})


@pytest.mark.parametrize("count", [2, 12])
def test_the_retriever_reads_a_team(manager, count):
    stored = [reviewed(manager, "refund", user=f"u{n}", share=n == 1) for n in range(count + 1)]
    retriever = manager.as_retriever(where={"user_id__in": [f"u{n}" for n in range(count)]}, k=20)
    assert sorted(d.id for d in retriever.invoke("refund")) == sorted(stored[:-1])


def test_a_wrong_retriever_option_is_refused_at_once(manager):
    with pytest.raises(InputError, match="unknown key 'weight'"):
        manager.as_retriever("ana", weight=1)
