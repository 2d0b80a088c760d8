import json
from typing import Annotated, Any, TypedDict

import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from langchain_memu import InputError, memorize_node, recall_node
from langchain_memu.testing import ScriptedChatModel
from tests.support import ANA, BEN, stages, tasks, texts
from tests.support.agents import run_as

DURABILITIES = ["sync", "async", "exit"]
STAGES = ["route_intention", "category_recall", "item_recall", "build_response"]


class Search(TypedDict):
    queries: Any
    where: dict
    items: list
    trace: list
    warnings: list
    answer: str


class Chat(MessagesState):
    memory_context: str


def in_a_row(state, *nodes, **options):
    builder = StateGraph(state).add_sequence(nodes).add_edge(START, nodes[0][0])
    return builder.compile(**options)


def chat_graph(service, reply, state=Chat, **options):
    nodes = ("recall", recall_node(service)), ("reply", reply), ("save", memorize_node(service))
    return in_a_row(state, *nodes, **options)


async def run(graph, is_async, *arguments, **options):
    if is_async:
        return await graph.ainvoke(*arguments, **options)
    return graph.invoke(*arguments, **options)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("durability", DURABILITIES)
async def test_the_embedded_graph_survives_an_interrupt_and_carries_nothing_over(
    service, durability, is_async
):
    service.memorize_sync("I keep bees", user=ANA)
    service.memorize_sync("I keep goats", user=BEN)
    saver, config = InMemorySaver(), {"configurable": {"thread_id": "t"}}
    ask = "ask", lambda state: {"answer": interrupt("Go on?")}
    host = in_a_row(Search, ("memory", service.graph), ask, checkpointer=saver)
    for query, where, found in [
        ("What do I keep?", ANA, ["I keep bees"]),
        ("What do I keep?", BEN, ["I keep goats"]),
        ("Thanks!", BEN, []),
    ]:
        given = {"queries": query, "where": where}
        assert "__interrupt__" in await run(host, is_async, given, config, durability=durability)
        state = await run(host, is_async, Command(resume="yes"), config, durability=durability)
        assert (texts(state), state["answer"]) == (found, "yes")
        assert stages(state) == stages(service.retrieve_sync(query, where))
    assert {saved.config["configurable"]["checkpoint_ns"] for saved in saver.list(None)} == {""}


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("durability", DURABILITIES)
async def test_the_nodes_recall_and_store_across_interrupts(service, durability, is_async):
    def reply(state):
        return {"messages": [("ai", interrupt("Say what?"))]}

    host = chat_graph(service, reply, checkpointer=InMemorySaver())
    contexts = []
    for thread, text in [("1", "I keep bees"), ("2", "What do I keep?"), ("2", "Thanks!")]:
        for given in ({"messages": text}, Command(resume="Okay")):
            state = await run(host, is_async, given, run_as("ana", thread), durability=durability)
        contexts.append(state["memory_context"])
    assert (contexts[0], "bees" in contexts[1]) == ("", True)
    profile_alone = ['- 2025-06-15: "I keep bees"']
    assert [line for line in contexts[2].splitlines() if line.startswith("-")] == profile_alone
    assert sorted(texts(service.list_items(ANA))) == sorted(
        ["I keep bees", "What do I keep?", "Thanks!", *["Okay"] * 3]
    )


@pytest.fixture(params=["graph", "nodes"])
def talking_host(request, make_service):
    """A host whose memory calls a model, with its input and that model."""
    llm = ScriptedChatModel(
        {
            "route": {"needs_retrieval": True},
            "sufficiency": {"sufficient": False},
            "extract": {"facts": []},
        }
    )
    service = make_service(llm=llm, retrieve_config={"route_intention": True})
    model = ScriptedChatModel(["You keep bees."])
    service.memorize_sync("I keep bees", user=ANA)
    llm.calls.clear()
    if request.param == "graph":
        reply = "reply", lambda state: {"answer": model.invoke("Answer").text}
        host = in_a_row(Search, ("memory", service.graph), reply)
        return host, {"queries": "What do I keep?", "where": ANA}, llm
    host = chat_graph(service, lambda state: {"messages": model.invoke(state["messages"])})
    return host.with_config(run_as("ana")), {"messages": "What do I keep?"}, llm


async def test_stages_appear_by_name_in_the_update_stream(talking_host):
    host, given, _ = talking_host
    options = {"stream_mode": "updates", "subgraphs": True}
    for events in (
        host.stream(given, **options),
        [e async for e in host.astream(given, **options)],
    ):
        names = [name for path, update in events if path for name in update]
        assert [name for name in names if name in STAGES] == STAGES


def test_the_nested_updates_are_plain_json(talking_host):
    host, given, _ = talking_host
    events = host.stream(given, stream_mode="updates", subgraphs=True)
    updates = json.loads(json.dumps([update for path, update in events if path]))
    (items,) = [update["item_recall"]["items"] for update in updates if "item_recall" in update]
    assert texts(items) == ["I keep bees"]


def test_stages_and_model_calls_are_child_runs(talking_host):
    host, given, _ = talking_host
    collector = RunCollectorCallbackHandler()
    host.invoke(given, {"callbacks": [collector]})

    def names(run):
        return {run.name}.union(*map(names, run.child_runs))

    (root,) = collector.traced_runs
    assert {*STAGES, "ScriptedChatModel"} <= names(root.child_runs[0])


async def test_internal_tokens_stay_out_of_the_message_stream(talking_host):
    host, given, llm = talking_host
    options = {"stream_mode": "messages", "subgraphs": True}
    for events in (
        host.stream(given, **options),
        [e async for e in host.astream(given, **options)],
    ):
        assert [chunk.text for _, (chunk, _) in events] == ["You ", "keep ", "bees."]
    assert tasks(llm).count("route") == 2


def test_the_state_may_be_a_model_and_the_turn_may_have_no_text(service):
    class Typed(BaseModel):
        messages: Annotated[list, add_messages]
        memory_context: str = "stale"

    host = chat_graph(service, lambda state: {"messages": [("ai", "A cat.")]}, state=Typed)
    image = HumanMessage([{"type": "image", "base64": "AAAA", "mime_type": "image/png"}])
    assert host.invoke({"messages": [image]}, run_as("ana"))["memory_context"] == ""
    assert texts(service.list_items(ANA)) == ["A cat."]


@pytest.mark.parametrize("state", [{"question": "Hi"}, {"messages": [3]}])
def test_a_state_without_messages_is_refused(service, state):
    with pytest.raises(InputError, match="messages"):
        recall_node(service, ANA).invoke(state)
