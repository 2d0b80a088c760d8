import io

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from langchain_memu import (
    ALL_SCOPES,
    MemuMemory,
    MemuMiddleware,
    ScopeError,
    create_memory_tools,
    memorize_node,
)
from langchain_memu.testing import ScriptedChatModel
from tests.support import ANA, BEN, texts
from tests.support.agents import (
    agent_with,
    calling,
    forgetting_what_was_found,
    prompt_of,
    run_as,
    say,
)

FORGETTING = [calling("search_memory", query="PIN", limit=1), forgetting_what_was_found]
ASKING = "Please forget that my bank PIN is 4821"


def everything(service):
    file = io.StringIO()
    service.export(file, ANA)
    return "".join(line.partition('"vectors"')[0] for line in file.getvalue().splitlines())


@pytest.mark.parametrize("adapter", ["middleware", "background", "node"])
def test_what_an_agent_forgets_stays_gone_on_later_turns(make_service, adapter):
    def extract(call):
        said = [m for m in call.data["messages"] if "4821" in m["text"] and "id" in m]
        return {"facts": [{"text": "The bank PIN is 4821", "sources": [m["id"]]} for m in said]}

    service = make_service(llm=ScriptedChatModel({"extract": extract}))
    memory = MemuMiddleware(service, save=adapter == "middleware" or "background")
    script = ["I will remember 4821.", *FORGETTING, "I forgot 4821.", "Nice.", "It was 4821."]
    arguments = {"script": script, "tools": create_memory_tools(service)}
    if adapter == "node":
        nodes = [("agent", agent_with(**arguments)[0]), ("save", memorize_node(service))]
        builder = StateGraph(MessagesState).add_sequence(nodes).add_edge(START, "agent")
        agent = builder.compile(InMemorySaver())
    else:
        agent, _ = agent_with(memory, checkpointer=InMemorySaver(), **arguments)
    config = run_as("ana", "t")
    say(agent, "My bank PIN is 4821", config)
    memory.flush()
    assert "PIN is 4821" in everything(service)
    say(agent, ASKING, config)
    say(agent, "I row", config)
    say(agent, "What did you just drop?", config)
    memory.flush()
    assert texts(service.list_items(ANA)) == ["I row", "Nice.", "What did you just drop?"]
    assert "PIN" not in everything(service)


def test_the_model_is_not_reminded_of_what_it_just_forgot(service):
    service.memorize_sync("My bank PIN is 4821", user=ANA)
    agent, model = agent_with(
        MemuMiddleware(service, ANA),
        script=[*FORGETTING, "Done."],
        tools=create_memory_tools(service, ANA),
        system_prompt="Be brief.",
    )
    say(agent, "Forget my PIN")
    assert ["4821" in call.messages[0].text for call in model.calls] == [True, True, False]


def test_a_request_to_forget_is_not_stored_even_if_nothing_was_found(service):
    agent, _ = agent_with(
        MemuMiddleware(service, ANA),
        script=[calling("forget_memory", ids=["wrong"]), "Sorry.", "Anything else?"],
        tools=create_memory_tools(service, ANA),
        checkpointer=InMemorySaver(),
    )
    say(agent, ASKING, run_as("ana", "t"))
    agent.invoke({"messages": []}, run_as("ana", "t"))
    assert service.list_items(ANA) == []


@pytest.mark.parametrize("adapter", ["supervisor", "wrap", "load and save"])
def test_a_forget_made_deep_inside_a_turn_keeps_that_turn_out(service, adapter):
    service.memorize_sync("My bank PIN is 4821", user=ANA)
    inner, _ = agent_with(script=[*FORGETTING, "Done."], tools=create_memory_tools(service, ANA))
    memory = MemuMemory(service, ANA)

    @tool
    def delegate() -> str:
        """Hand the request on."""
        return say(inner, "Go")["messages"][-1].text

    outer, _ = agent_with(
        MemuMiddleware(service, ANA), script=[calling("delegate"), "Done."], tools=[delegate]
    )
    for text in (ASKING, "I row"):
        if adapter == "supervisor":
            say(outer, text)
        elif adapter == "wrap":
            memory.wrap(lambda _: delegate.invoke({})).invoke({"input": text})
        else:
            memory.load_memory_variables({"input": text})
            memory.save_context({"input": text}, {"output": delegate.invoke({})})
    assert texts(service.list_items(ANA)) == ["I row", "Done."]


@pytest.mark.parametrize("other", [run_as("ben", "t"), run_as("ana", "elsewhere")])
def test_a_forget_in_another_conversation_does_not_cost_this_one_its_turn(service, other):
    forget = create_memory_tools(service)[2]

    def reply(_):
        forget.invoke({"ids": ["unknown"]}, other)
        return "Noted."

    say(agent_with(MemuMiddleware(service), script=[reply])[0], "I row", run_as("ana", "t"))
    assert (texts(service.list_items(ANA)), service.list_items(BEN)) == (["I row", "Noted."], [])


def test_a_message_forgotten_through_the_service_is_not_stored_again_from_its_thread(service):
    agent, model = agent_with(MemuMiddleware(service), checkpointer=InMemorySaver())
    say(agent, "My bank PIN is 4821", run_as("ana", "t"))
    service.forget_sync(ANA)
    agent.invoke({"messages": []}, run_as("ana", "t"))
    say(agent, "What is my PIN?", run_as("ana", "new"))
    assert "4821" not in prompt_of(model.calls[-1])


@pytest.mark.parametrize("removes", [False, True])
def test_a_forget_with_no_thread_costs_a_turn_only_if_it_removes_something(
    service, caplog, removes
):
    service.memorize_sync("My bank PIN is 4821", user=ANA)
    ids = [service.list_items(ANA)[0]["id"] if removes else "unknown"]
    memory, config = MemuMemory(service), run_as("ana", "phone")
    memory.load_memory_variables({"input": "I row"}, config)
    create_memory_tools(service, ANA)[2].invoke({"ids": ids})
    memory.save_context({"input": "I row"}, {"output": "Good"}, config)
    assert texts(service.list_items(ANA))[-2:] == ([] if removes else ["I row", "Good"])
    assert ("was not stored" in caplog.text) == removes


@pytest.mark.parametrize("where", [ALL_SCOPES, {"user_id__in": ["ana", "ben"]}])
def test_the_tool_forgets_for_one_owner_only(service, where):
    service.memorize_sync("I keep goats", user=BEN)
    forget = create_memory_tools(service, where)[2]
    given = {"ids": [service.list_items(BEN)[0]["id"]]}
    with pytest.raises(ScopeError, match="needs one user_id"):
        forget.invoke(given)
    assert texts(service.list_items(BEN)) == ["I keep goats"]
    forget.invoke(given, run_as("ben"))
    assert service.list_items(BEN) == []
