"""Prompt caches and outages."""

import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from langchain_memu import (
    ConfigError,
    MemuMemory,
    MemuMiddleware,
    ModelError,
    ScopeError,
    StoreError,
    create_memory_tools,
    memorize_node,
    recall_node,
)
from langchain_memu.domain.text import count_tokens
from langchain_memu.testing import HashingEmbeddings, ScriptedChatModel
from tests.support import ANA, texts
from tests.support.agents import PROMPT, agent_with, calling, prompt_of, run_as, say

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
TOPICS = "violin glacier harbour orchid turbine mosaic falcon lantern".split()


@tool
def weather() -> str:
    """Today's weather."""
    return "Sunny"


@pytest.mark.parametrize("max_tokens", [150, 1000])
def test_with_turn_placement_each_request_begins_like_the_last(service, max_tokens):
    service.memorize_sync(
        [f"The {word} report is in drawer {n}" for n, word in enumerate(TOPICS)], user=ANA
    )
    service.remember_sync("Use metric units", user=ANA, memory_type="instruction")
    memory = MemuMiddleware(service, placement="turn", max_tokens=max_tokens)
    agent, model = agent_with(memory, system_prompt="Be brief.", checkpointer=InMemorySaver())
    config = run_as("ana", "t")
    say(agent, "I am allergic to peanuts.", config)
    asked = [*(f"Where is the {word} report?" for word in TOPICS), "Thanks!", [IMAGE]]
    for content in asked:
        thread = say(agent, content, config)["messages"]
    systems = {call.messages[0].text for call in model.calls[1:]}
    (system,) = systems
    assert ("metric" in system, "peanuts" in system, "drawer" in system) == (True, True, False)
    for number, call in enumerate(model.calls[1:], 1):
        assert call.messages[1:-1] == thread[: 2 * number]
    for number, call in enumerate(model.calls[1:9]):
        last = call.messages[-1].text
        assert f"drawer {number}" in last and last.endswith(asked[number])
        added = system.removeprefix("Be brief.") + last.removesuffix(asked[number])
        assert count_tokens(added) <= max_tokens
    assert "drawer" not in str(thread)
    assert not any("<memory>" in text for text in texts(service.list_items(ANA)))


def test_turn_placement_keeps_the_users_blocks_and_its_place_in_a_tool_loop(service):
    service.memorize_sync("The violin is in drawer 3", user=ANA)
    memory = MemuMiddleware(service, ANA, placement="turn")
    agent, model = agent_with(memory, script=[calling("weather"), "Ok."], tools=[weather])
    blocks = [IMAGE, {"type": "text", "text": "Where is this violin?"}]
    agent.invoke({"messages": HumanMessage(blocks)})
    first, second = (call.messages[0].content for call in model.calls)
    assert first == second
    assert ("drawer 3" in first[0]["text"], first[1:]) == (True, blocks)


class Flaky(HashingEmbeddings):
    is_down = False

    def embed_query(self, text):
        if self.is_down:
            raise ConnectionError("no route")
        return super().embed_query(text)


def as_agent(service, model, **settings):
    return create_agent(model, middleware=[MemuMiddleware(service, **settings)]), "messages"


def as_graph(service, model, **settings):
    class State(MessagesState):
        memory_context: str

    def reply(state):
        return {"messages": model.invoke([("system", state["memory_context"]), *state["messages"]])}

    nodes = [("recall", recall_node(service, **settings)), ("reply", reply)]
    nodes += [("save", memorize_node(service, **settings))]
    return StateGraph(State).add_sequence(nodes).add_edge(START, "recall").compile(), "messages"


def as_chain(service, model, **settings):
    return MemuMemory(service, **settings).wrap(PROMPT | model), "input"


every_host = pytest.mark.parametrize("host", [as_agent, as_graph, as_chain])


@every_host
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("down", ["embedder", "store"])
async def test_an_outage_is_logged_and_the_reply_goes_on(
    make_service, caplog, host, is_async, down
):
    embedder, model = Flaky(), ScriptedChatModel(["Four."])
    service = make_service(embeddings=embedder)
    service.remember_sync("Use metric units", user=ANA, memory_type="instruction")
    strict, key = host(service, model)
    tolerant, _ = host(service, model, on_error="continue")
    embedder.is_down = True
    if down == "store":
        service.close()
    given = {key: "2 + 2?"}, run_as("ana")
    with pytest.raises(ModelError if down == "embedder" else StoreError):
        strict.invoke(*given)
    assert "Four." in str(await tolerant.ainvoke(*given) if is_async else tolerant.invoke(*given))
    assert caplog.text.count("goes on without memory") == 2
    assert ("metric" in prompt_of(model.calls[-1])) == (down == "embedder")


def test_a_memory_tool_that_fails_in_an_outage_tells_the_model(make_service):
    embedder = Flaky()
    service = make_service(embeddings=embedder)
    service.memorize_sync("I row", user=ANA)
    embedder.is_down = True
    agent, model = agent_with(
        MemuMiddleware(service, ANA, on_error="continue"),
        script=[calling("search_memory", query="sport"), "No idea."],
        tools=create_memory_tools(service, ANA),
    )
    assert say(agent, "My sport?")["messages"][-1].text == "No idea."
    assert "unavailable" in model.calls[-1].messages[-1].text


@every_host
def test_a_bad_scope_or_setting_raises_all_the_same(service, host):
    model = ScriptedChatModel(["Four."])
    runnable, key = host(service, model, on_error="continue")
    with pytest.raises(ScopeError):
        runnable.invoke({key: "2 + 2?"})
    with pytest.raises(ConfigError, match="on_error"):
        host(service, model, on_error="ignore")
    with pytest.raises(ConfigError, match="placement"):
        MemuMiddleware(service, placement="user")
