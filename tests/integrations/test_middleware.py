from dataclasses import dataclass

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, SummarizationMiddleware
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from langchain_memu import ALL_SCOPES, ConfigError, MemuMiddleware, ScopeError
from langchain_memu.domain.text import count_tokens
from langchain_memu.testing import ScriptedChatModel
from tests.support import ANA, BEN, run_python, tasks, texts
from tests.support.agents import agent_with, calling, prompt_of, run_as, say

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}

ROUTED = {"route_intention": True}


@tool
def weather() -> str:
    """Today's weather."""
    return "Sunny"


@pytest.mark.slow
def test_what_one_thread_learns_reaches_a_new_thread_after_a_restart(tmp_path):
    code = """
import sys
from langgraph.checkpoint.sqlite import SqliteSaver
from langchain_memu import MemoryService, MemuMiddleware
from langchain_memu.testing import HashingEmbeddings
from tests.support.agents import *

folder, *turns = sys.argv[1:]
service = MemoryService(folder + "/memory", embeddings=HashingEmbeddings())
with SqliteSaver.from_conn_string(folder + "/threads.db") as saver:
    agent, model = agent_with(MemuMiddleware(service), checkpointer=saver)
    for turn in turns:
        user, thread, text = turn.split("|")
        say(agent, text, run_as(user, thread))
        print("peanuts" in prompt_of(model.calls[-1]))
"""
    first = run_python(code, tmp_path, "ana|1|I am allergic to peanuts")
    assert first.returncode == 0, first.stderr
    second = run_python(code, tmp_path, "ana|2|What am I allergic to?", "ben|3|Am I allergic?")
    assert second.stdout.split() == ["True", "False"], second.stderr


def test_recalled_text_reaches_the_model_but_no_thread_or_checkpoint(service, tmp_path):
    service.memorize_sync("I keep axolotls", user=ANA)
    with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
        agent, model = agent_with(
            MemuMiddleware(service),
            script=[calling("weather"), "Done."],
            tools=[weather],
            system_prompt="Be brief.",
            checkpointer=saver,
        )
        result = say(agent, "What do I keep?", run_as("ana", "t"))
    for call in model.calls:
        assert call.messages[0].text.startswith("Be brief.\n\n<memory>")
        assert call.messages[0].text.count("<memory>") == 1
        assert "axolotls" in call.messages[0].text
    assert list(result) == ["messages"]
    saved = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"What do I keep?" in saved
    assert b"axolotls" not in saved


@pytest.mark.parametrize("is_async", [False, True])
async def test_it_recalls_once_a_turn_and_stores_only_that_turn(make_service, is_async):
    llm = ScriptedChatModel({"route": {"needs_retrieval": True}})
    service = make_service(llm=llm, memorize_config={"extract": False}, retrieve_config=ROUTED)
    agent, model = agent_with(
        MemuMiddleware(service),
        script=[calling("weather"), calling("weather"), "Sunny today.", "Nice."],
        tools=[weather],
        checkpointer=InMemorySaver(),
    )
    for messages in ([("user", "old"), ("ai", "older"), ("user", "Weather?")], "I row"):
        arguments = {"messages": messages}, run_as("ana", "t")
        await agent.ainvoke(*arguments) if is_async else agent.invoke(*arguments)
    assert (len(model.calls), tasks(llm)) == (4, ["route", "route"])
    assert texts(service.list_items(ANA)) == ["Weather?", "Sunny today.", "I row", "Nice."]
    assert len(service.list_resources(ANA)) == 1


def test_the_budget_holds_and_system_blocks_are_kept(service):
    service.memorize_sync([f"I keep bees in hive {n} " * 20 for n in range(10)], user=ANA)
    block = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
    agent, model = agent_with(
        MemuMiddleware(service, ANA, max_tokens=120), system_prompt=SystemMessage([block])
    )
    say(agent, "Where do I keep bees?")
    ours, added = model.calls[0].messages[0].content
    assert ours == block
    assert "hive" in added["text"]
    assert count_tokens(added["text"]) <= 120


def test_with_nothing_recalled_the_prompt_is_untouched(service):
    agent, model = agent_with(MemuMiddleware(service, ANA, save=False))
    say(agent, "I keep bees")
    assert prompt_of(model.calls[0]) == "I keep bees"
    assert service.list_items(ANA) == []


def test_the_scope_may_come_from_the_context_and_outlives_a_session(service):
    @dataclass
    class Context:
        user_id: str
        session_id: str

    agent, model = agent_with(MemuMiddleware(service), context_schema=Context)
    say(agent, "I keep bees", context=Context("ana", "s1"))
    say(agent, "What do I keep?", context=Context("ana", "s2"))
    assert "bees" in prompt_of(model.calls[1])
    assert texts(service.list_items(ANA | {"session_id": "s1"})) == ["I keep bees", "Noted."]


@pytest.mark.parametrize(("where", "config"), [(None, {}), (ANA, run_as("ben")), (ALL_SCOPES, {})])
def test_a_bad_scope_fails_before_the_model_is_called(service, where, config):
    agent, model = agent_with(MemuMiddleware(service, where))
    with pytest.raises(ScopeError):
        say(agent, "I keep bees", config)
    assert model.calls == []


@pytest.mark.parametrize(
    "settings",
    [{"save": "later"}, {"max_tokens": -1}, {"max_pending": 0}, {"options": {"top": 1}}],
)
def test_a_bad_setting_is_refused_at_once(service, settings):
    with pytest.raises(ConfigError):
        MemuMiddleware(service, **settings)


@pytest.mark.parametrize(
    ("messages", "stored"),
    [
        ([HumanMessage([IMAGE])], []),
        ([HumanMessage("  ")], []),
        ([SystemMessage("Greet them")], []),
        ([], []),
        ([ChatMessage("Too long", role="critic"), HumanMessage("Again")], ["Again"]),
        ([HumanMessage([IMAGE, {"type": "text", "text": "我的猫"}])], ["我的猫"]),
        ([HumanMessage("One"), HumanMessage("Two")], ["One", "Two"]),
        ([HumanMessage("One"), HumanMessage("One")], ["One"]),
        ([HumanMessage("bee " * 30_000)], ["bee " * 30_000]),
    ],
    ids=range(9),
)
def test_an_unusual_turn_does_not_crash_the_agent(service, messages, stored):
    agent, _ = agent_with(MemuMiddleware(service, ANA))
    agent.invoke({"messages": messages})
    assert texts(service.list_items(ANA)) == [*stored, "Noted."]


def test_an_interrupted_turn_has_memory_after_the_resume_and_is_stored_once(service):
    service.memorize_sync("I keep bees", user=ANA)
    agent, model = agent_with(
        MemuMiddleware(service),
        HumanInTheLoopMiddleware({"weather": True}),
        script=[calling("weather"), "Fine for them."],
        tools=[weather],
        checkpointer=InMemorySaver(),
    )
    assert "__interrupt__" in say(agent, "Weather for what I keep?", run_as("ana", "t"))
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), run_as("ana", "t"))
    assert "bees" in prompt_of(model.calls[1])
    assert texts(service.list_items(ANA))[1:] == ["Weather for what I keep?", "Fine for them."]


def test_a_turn_that_is_summarised_away_is_stored_and_its_summary_is_not(service):
    summariser = SummarizationMiddleware(
        ScriptedChatModel(["A summary"]), trigger=("messages", 4), keep=("messages", 2)
    )
    agent, _ = agent_with(
        MemuMiddleware(service, ANA),
        summariser,
        script=[calling("weather"), calling("weather"), "Sunny."],
        tools=[weather],
    )
    assert "A summary" in say(agent, "I keep bees")["messages"][0].text
    assert texts(service.list_items(ANA)) == ["I keep bees", "Sunny."]


def test_a_reply_that_repeats_memory_adds_no_fact_and_reinforces_none(make_service):
    fact = {"text": "The user is allergic to peanuts", "type": "profile", "sources": ["1"]}
    service = make_service(llm=ScriptedChatModel({"extract": {"facts": [fact]}}))
    agent, _ = agent_with(
        MemuMiddleware(service), script=["Noted.", "You are allergic to peanuts.", "Bye."]
    )

    def facts():
        return [item for item in service.list_items(ANA) if item["memory_type"] == "profile"]

    say(agent, "I am allergic to peanuts", run_as("ana", "1"))
    before = facts()
    say(agent, "What should I avoid?", run_as("ana", "2"))
    say(agent, "Good to know", run_as("ana", "2"))
    assert texts(before) == [fact["text"]]
    assert facts() == before


def test_warnings_are_logged(make_service, caplog):
    service = make_service(llm=ScriptedChatModel([TimeoutError("slow")]), retrieve_config=ROUTED)
    say(agent_with(MemuMiddleware(service, ANA))[0], "I keep bees")
    assert "asked to route" in caplog.text
    assert "asked to extract" in caplog.text


@pytest.mark.parametrize("subgraphs", [False, True])
def test_only_the_agents_tokens_are_streamed(make_service, subgraphs):
    llm = ScriptedChatModel({"route": {"needs_retrieval": True}, "extract": {"facts": []}})
    agent, _ = agent_with(
        MemuMiddleware(make_service(llm=llm), ANA, options=ROUTED),
        script=[AIMessage("Good for you.")],
    )
    stream = agent.stream({"messages": "I row"}, stream_mode="messages", subgraphs=subgraphs)
    tokens = [(event[1] if subgraphs else event)[0].text for event in stream]
    assert tokens == ["Good ", "for ", "you."]
    assert {"route", "extract"} <= set(tasks(llm))


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
@pytest.mark.parametrize(
    ("user", "given", "anas", "bens"),
    [
        ("ben", {"messages": "Hello"}, [], ["Hello", "Noted."]),
        ("ana", {"messages": "I row"}, ["I row", "Noted."], []),
        ("ana", {"messages": []}, ["I row", "Noted."], []),
        ("ana", None, ["I row", "Noted."], []),
    ],
)
def test_a_failed_turn_is_stored_only_when_retried(service, durability, user, given, anas, bens):
    agent, _ = agent_with(
        MemuMiddleware(service), script=[TimeoutError(), "Noted."], checkpointer=InMemorySaver()
    )
    with pytest.raises(TimeoutError):
        say(agent, "I row", run_as("ana", "t"), durability=durability)
    agent.invoke(given, run_as(user, "t"))
    assert (texts(service.list_items(ANA)), texts(service.list_items(BEN))) == (anas, bens)


@pytest.mark.parametrize("thread", [None, "t"])
def test_two_agents_in_one_graph_store_their_turn_once(service, thread):
    nodes = [(name, agent_with(MemuMiddleware(service), script=[name])[0]) for name in "AB"]
    graph = StateGraph(MessagesState).add_sequence(nodes).add_edge(START, "A").compile()
    say(graph, "I row", run_as("ana", thread))
    assert texts(service.list_items(ANA)) == ["I row", "A", "B"]
