import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from langchain_memu import (
    InputError,
    MemuMemory,
    MemuMiddleware,
    create_memory_tools,
    memorize_node,
)
from langchain_memu.classic import MemuClassicMemory
from langchain_memu.testing import ScriptedChatModel
from tests.support import ANA, texts
from tests.support.agents import agent_with, run_as
from tests.support.facts import fact_model, facts

APOLLO = {"metadata.project": "apollo"}


def middleware(service, model, **settings):
    agent = create_agent(model, middleware=[MemuMiddleware(service, **settings)])
    return (lambda said: {"messages": [said]}) | agent


def node(service, _, **settings):
    builder = StateGraph(MessagesState).add_node("save", memorize_node(service, **settings))
    return (lambda said: {"messages": [said]}) | builder.add_edge(START, "save").compile()


def chain(service, model, **settings):
    return (lambda said: [said]) | MemuMemory(service, **settings).wrap(model)


def tool(service, _, **settings):
    return (lambda said: said.text) | create_memory_tools(service, **settings)[1]


def ticket_of(config):
    return {"ticket": config["configurable"]["ticket"]}


def tags(service):
    return [item["metadata"] for item in service.list_items(ANA)]


@pytest.fixture
def model():
    return ScriptedChatModel(["Noted."])


@pytest.mark.parametrize("writer", [middleware, node, chain, tool])
async def test_each_write_gets_its_runs_metadata(service, model, writer):
    write = writer(service, model, metadata=ticket_of)
    write.invoke(HumanMessage("I keep bees"), run_as("ana", ticket=1))
    await write.ainvoke(HumanMessage("I row"), run_as("ana", ticket=2))
    writer(service, model, metadata={"ticket": 3}).invoke(HumanMessage("I ski"), run_as("ana"))
    for ticket, said in enumerate(["I keep bees", "I row", "I ski"], 1):
        assert set(texts(service.list_items(ANA, {"metadata.ticket": ticket}))) - {"Noted."} == {
            said
        }
    assert all(tags(service))


@pytest.mark.parametrize("writer", [middleware, node, chain, tool])
def test_bad_metadata_raises_before_the_model_is_called(service, model, writer):
    with pytest.raises(InputError, match="'ticket'"):
        writer(service, model, metadata={"ticket": [1]})
    write = writer(service, model, metadata=ticket_of)
    with pytest.raises(InputError, match="'ticket'"):
        write.invoke(HumanMessage("I row"), run_as("ana", ticket=[1]))
    assert (model.calls, tags(service)) == ([], [])


@pytest.mark.parametrize("writer", [middleware, node, chain])
def test_a_messages_own_metadata_lies_over_the_runs(service, model, writer):
    said = HumanMessage("I row", additional_kwargs={"metadata": {"via": "sms", "nested": {}}})
    write = writer(service, model, metadata={"via": "web", "ticket": 1})
    write.invoke(said, run_as("ana"))
    assert tags(service)[0] == {"via": "sms", "ticket": 1}


def test_a_background_save_keeps_its_own_runs_metadata(service):
    memory = MemuMiddleware(service, save="background", metadata=ticket_of)
    agent, _ = agent_with(memory, checkpointer=InMemorySaver())
    for ticket in range(3):
        said = {"role": "user", "content": f"Problem {ticket}", "metadata": {"own": ticket}}
        agent.invoke({"messages": [said]}, run_as("ana", "t", ticket=ticket))
    memory.flush()
    assert tags(service) == [t for n in range(3) for t in ({"ticket": n, "own": n}, {"ticket": n})]


def test_the_classic_memory_attaches_metadata(service):
    memory = MemuClassicMemory(service, metadata=lambda run: {"by": run["configurable"]["user_id"]})
    memory.save_context({"input": "I row", **ANA}, {"output": "Noted."})
    assert tags(service) == [{"by": "ana"}] * 2


@pytest.fixture
def notes(service):
    for name, at in (("one", "03-01T00:00"), ("two", "03-02T23:59"), ("three", "03-03T00:00")):
        tagged = {"at": f"2025-{at}", "metadata": {"project": "apollo"}}
        service.memorize_sync(f"note {name}", user=ANA, **tagged)
    service.remember_sync("note four", user=ANA, memory_type="event", **tagged)
    service.memorize_sync("note hidden", user=ANA, at="2025-03-02")


def names_in(text):
    return [name for name in ("one", "two", "three", "four", "hidden") if f"note {name}" in text]


@pytest.mark.usefixtures("notes")
@pytest.mark.parametrize("settings", [{"filter": APOLLO}, {"options": {"filter": APOLLO}}])
def test_a_calls_filter_only_narrows_the_retrievers(service, settings):
    def found(**keywords):
        return names_in(str(service.as_retriever(ANA, **settings).invoke("note", **keywords)))

    assert found() == found(filter=None) == found(filter={}) == ["one", "two", "three", "four"]
    assert found(filter={"said_at": "2025-03-02"}) == ["two"]
    assert found(filter={"metadata.project": {"$ne": "apollo"}}) == []


def test_a_retrievers_bad_filter_fails_at_once(service):
    with pytest.raises(InputError, match="colour"):
        service.as_retriever(filter={"colour": "red"})


@pytest.mark.usefixtures("notes")
@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ({"since": None, "until": "", "memory_type": None}, ["one", "two", "three", "four"]),
        ({"until": "2025-03-02"}, ["one", "two"]),
        ({"since": "2025-03-02", "until": "2025-03-02"}, ["two"]),
        ({"since": "2025-03-03", "memory_type": "message"}, ["three"]),
        ({"memory_type": "event", "filter": {}}, ["four"]),
    ],
)
def test_the_model_narrows_the_applications_filter(service, arguments, names):
    search = create_memory_tools(service, ANA, options={"filter": APOLLO})[0]
    assert names_in(search.invoke({"query": "note", **arguments})) == names


def test_the_search_tool_has_a_strict_schema(service):
    schema = convert_to_openai_tool(create_memory_tools(service)[0], strict=True)["function"]
    fields = schema["parameters"]["properties"]
    assert schema["parameters"]["required"] == list(fields)
    assert schema["parameters"]["additionalProperties"] is False
    for name in ("since", "until", "memory_type"):
        assert [kind["type"] for kind in fields[name]["anyOf"]] == ["string", "null"]
        assert fields[name]["description"]


def test_forgetting_removes_the_repeats_that_the_filter_shows_and_nothing_that_it_hides(service):
    said = "My locker code is 48213 at the Northside gym"
    for role, tagged in (("user", True), ("assistant", True), ("assistant", False)):
        message = {"role": role, "content": said, "id": f"{role}{tagged}"}
        metadata = {"project": "apollo"} if tagged else None
        service.memorize_sync(message, user=ANA, conversation_id="c", metadata=metadata)
    first, _, hidden = service.list_items(ANA)
    forget = create_memory_tools(service, ANA, options={"filter": APOLLO})[2]
    assert "No memory has those ids" in forget.invoke({"ids": [hidden["id"]]})
    assert "removed: 2" in forget.invoke({"ids": [first["id"], hidden["id"]]})
    assert service.list_items(ANA) == [hidden]


def test_a_fact_does_not_take_a_hidden_message_along(make_service):
    service = make_service(llm=fact_model())
    service.memorize_sync("[Keeps bees]", user=ANA, metadata={"project": "apollo"})
    before = service.list_items(ANA)
    ids = {"ids": [fact["id"] for fact in facts(before)]}
    forget = create_memory_tools(service, ANA, options={"filter": {"memory_type": "profile"}})[2]
    assert "Nothing was deleted" in forget.invoke(ids)
    assert service.list_items(ANA) == before
    assert "removed: 2" in create_memory_tools(service, ANA, options={"filter": APOLLO})[2].invoke(
        ids
    )
