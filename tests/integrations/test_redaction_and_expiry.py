import re
from datetime import timedelta

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from langchain_memu import (
    MemuMemory,
    MemuMiddleware,
    MemuStore,
    StoreError,
    create_memory_tools,
    memorize_node,
)
from langchain_memu.domain.limits import QUERY_CHARS
from langchain_memu.testing import ScriptedChatModel
from tests.support import ANA, texts
from tests.support.agents import agent_with, calling, prompt_of, run_as, say
from tests.support.watching import Clock, WatchedEmbeddings

CARD = "4111 1111 1111 1111"
THREAD = run_as("ana", "t")


def hide_cards(text):
    if "boom" in text:
        raise RuntimeError("The scanner is down")
    return None if "off the record" in text else re.sub(r"\d{4}( \d{4}){3}", "<card>", text)


@pytest.fixture
def embeddings():
    return WatchedEmbeddings()


@pytest.fixture
def service(make_service, embeddings):
    yield make_service(redact=hide_cards, embeddings=embeddings)
    assert "4111" not in "".join(embeddings.seen)


def stored(service):
    return texts(service.list_items(ANA))


def before_reply(agent):
    states = agent.get_state_history(THREAD)
    return next(state for state in states if state.next == ("model",)).config


def test_a_redacted_turn_is_stored_once_and_is_not_taken_for_an_edit(service):
    script = ["Poor", f"Charged {CARD}", "Bye"]
    agent, _ = agent_with(MemuMiddleware(service), script=script, checkpointer=InMemorySaver())
    say(agent, f"Use {CARD}", THREAD)
    first = service.list_items(ANA)[0]
    agent.invoke(None, run_as("ana", **before_reply(agent)["configurable"]))
    say(agent, "Thanks", THREAD)
    assert stored(service) == ["Use <card>", "Charged <card>", "Thanks", "Bye"]
    assert service.list_items(ANA)[0] == first


def test_a_message_that_the_hook_drops_still_replaces_its_old_version_and_reply(service):
    script = ["First", "Second", "Third"]
    agent, _ = agent_with(MemuMiddleware(service), script=script, checkpointer=InMemorySaver())
    agent.invoke({"messages": [HumanMessage("I row", id="1")]}, THREAD)
    edit = {"messages": [HumanMessage("I row, off the record", id="1")]}
    fork = agent.update_state(before_reply(agent), edit)
    agent.invoke(None, run_as("ana", **fork["configurable"]))
    assert stored(service) == ["Second"]
    agent.invoke(None, run_as("ana", **before_reply(agent)["configurable"]))
    assert stored(service) == ["Third"]


def test_a_long_query_is_redacted_before_it_is_cut(make_service):
    service = make_service(redact=(shown := []).append)
    agent, _ = agent_with(MemuMiddleware(service, save=False))
    say(agent, "x" * (QUERY_CHARS - 10) + f" {CARD}", THREAD)
    assert [text[-len(CARD) :] for text in shown] == [CARD]


def test_a_chains_tool_loop_stores_a_redacted_question_once(service):
    step = calling("charge")
    chain = MemuMemory(service).wrap(ScriptedChatModel([step, "Done"]))
    asked = [HumanMessage(f"Use {CARD}")]
    chain.invoke(asked, THREAD)
    chain.invoke([*asked, step, ToolMessage("Ok", tool_call_id=step.tool_calls[0]["id"])], THREAD)
    assert stored(service) == ["Use <card>", "Done"]


@pytest.mark.parametrize(("asked", "reply"), [("boom", "Noted"), ("I row", "boom")])
def test_a_hook_that_raises_is_no_outage_and_stores_nothing(service, asked, reply):
    tolerant = {"on_error": "continue"}
    agent, model = agent_with(MemuMiddleware(service, **tolerant), script=[reply])
    builder = StateGraph(MessagesState).add_node("save", memorize_node(service, **tolerant))
    graph = builder.add_edge(START, "save").compile()
    for runnable, given in (
        (agent, {"messages": asked}),
        (MemuMemory(service, **tolerant).wrap(model), asked),
        (graph, {"messages": [HumanMessage(asked), AIMessage(reply)]}),
        (create_memory_tools(service)[1], "boom"),
    ):
        with pytest.raises(RuntimeError, match="scanner"):
            runnable.invoke(given, THREAD)
    assert stored(service) == []


def test_flush_reports_a_hook_that_raised_in_the_background(service):
    memory = MemuMiddleware(service, save="background", on_error="continue")
    say(agent_with(memory, script=["boom"])[0], "I row", THREAD)
    with pytest.raises(StoreError, match="scanner"):
        memory.flush()
    assert stored(service) == []


def test_the_save_tool_says_when_nothing_was_kept(service):
    search, save, _ = create_memory_tools(service, ANA)
    assert save.invoke("Rows, off the record").startswith("Not saved")
    assert save.invoke(f"Pays with {CARD}") == "Saved."
    assert "Pays with \\u003ccard>" in search.invoke(CARD)
    assert stored(service) == ["Pays with <card>"]


def test_the_store_redacts_values_and_queries(service):
    store = MemuStore(service, owner=0)
    store.put(("ana",), "k", {"cards": [{"number": CARD}], "note": "off the record", "n": 1})
    (found,) = store.search(("ana",), query=CARD)
    assert found.value == {"cards": [{"number": "<card>"}], "note": None, "n": 1}
    assert store.search(("ana",), query="off the record") == []
    with pytest.raises(RuntimeError, match="scanner"):
        store.put(("ana",), "k", {"note": "boom"})
    assert store.get(("ana",), "k").value == found.value


def test_an_entry_whose_content_was_dropped_is_not_recalled(service):
    MemuStore(service, owner=0).put(("ana",), "k", {"content": "off the record"})
    assert service.retrieve_sync("content null", ANA, store_entries=True)["items"] == []


@pytest.mark.parametrize("purges", [False, True])
def test_a_chains_history_leaves_out_expired_turns_and_goes_on(make_service, purges):
    service = make_service(clock=(clock := Clock()), memorize_config={"retention_days": 10})
    model = ScriptedChatModel(["Fine", "Good", "Noted", "Nothing"])
    memory = MemuMemory(service)
    chain = memory.wrap(model)
    chain.invoke("I keep goats", THREAD)
    memory.clear(THREAD)
    chain.invoke("I keep bees", THREAD)
    clock.now += timedelta(days=6)
    chain.invoke("I row", THREAD)
    clock.now += timedelta(days=6)
    if purges:
        service.purge()
    MemuMemory(service).wrap(model).invoke("What do I keep?", THREAD)
    assert prompt_of(model.calls[-1]).startswith("I row\nNoted\n")
    assert not re.search("bees|goats", prompt_of(model.calls[-1]))
    assert stored(service) == ["I row", "Noted", "What do I keep?", "Nothing"]


def test_an_agents_thread_does_not_bring_an_expired_turn_back(make_service):
    service = make_service(clock=(clock := Clock()), memorize_config={"retention_days": 10})
    agent, model = agent_with(
        MemuMiddleware(service), script=["Good", "Nothing"], checkpointer=InMemorySaver()
    )
    say(agent, "I keep bees", THREAD)
    clock.now += timedelta(days=11)
    say(agent, "What do I keep?", THREAD)
    assert all(message.type != "system" for message in model.calls[-1].messages)
    assert stored(service) == ["What do I keep?", "Nothing"]
