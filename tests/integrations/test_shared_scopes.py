import re

import pytest
from langchain_core.documents import Document
from langgraph.graph import START, MessagesState, StateGraph

from langchain_memu import (
    ALL_SCOPES,
    ConfigError,
    MemuMemory,
    MemuMiddleware,
    ScopeError,
    create_memory_tools,
    recall_node,
)
from langchain_memu.classic import MemuClassicMemory
from langchain_memu.testing import ScriptedChatModel
from tests.support import ANA, BEN, texts
from tests.support.agents import PROMPT, agent_with, prompt_of, run_as, say

HANDBOOK = {"user_id": "handbook"}
ASKED = "How long do refunds take?"


class Chat(MessagesState):
    memory_context: str
    shared: list


def middleware(service, **settings):
    agent, model = agent_with(MemuMiddleware(service, **settings))
    return lambda config: say(agent, ASKED, config) and prompt_of(model.calls[-1])


def node(service, **settings):
    builder = StateGraph(Chat).add_node("recall", recall_node(service, **settings))
    graph = builder.add_edge(START, "recall").compile()
    state = {"messages": ASKED, "shared": [BEN]}
    return lambda config: graph.invoke(state, config)["memory_context"]


def tool(service, **settings):
    search = create_memory_tools(service, **settings)[0]
    return lambda config: search.invoke({"query": ASKED, "shared": [BEN]}, config)


def chain(service, **settings):
    model = ScriptedChatModel(["Noted."])
    wrapped = MemuMemory(service, **settings).wrap(PROMPT | model)
    inputs = {"input": ASKED, "shared": [BEN]}
    return lambda config: wrapped.invoke(inputs, config) and prompt_of(model.calls[-1])


def classic(service, **settings):
    memory = MemuClassicMemory(service, **settings)
    return lambda run: memory.load_memory_variables({"input": ASKED, **run["configurable"]})[
        "history"
    ]


def retriever(service, **settings):
    made = service.as_retriever(**settings)
    return lambda config: "\n".join(found.page_content for found in made.invoke(ASKED, config))


each_reader = pytest.mark.parametrize("reader", [middleware, node, tool, chain, classic, retriever])


@pytest.fixture(autouse=True)
def memories(service):
    service.memorize_sync(Document("Refunds take five days."), user=HANDBOOK)
    service.memorize_sync("My refunds always take long in cash.", user=HANDBOOK)
    service.memorize_sync("My refunds take ages.", user=ANA, metadata={"kind": "own"})
    service.memorize_sync("Refunds take goats.", user=BEN)


@each_reader
def test_shared_items_are_labelled_and_only_the_application_names_them(service, reader):
    before = service.list_items(HANDBOOK)
    text = reader(service, shared=[HANDBOOK])(run_as("ana", shared=[BEN]))
    for words, is_shared in (("five days", True), ("in cash", True), ("take ages", False)):
        (line,) = (line for line in text.splitlines() if words in line)
        assert ("shared from handbook" in line) == is_shared
    assert "goats" not in text
    assert service.list_items(HANDBOOK) == before


@each_reader
def test_a_function_chooses_for_each_run(service, reader):
    scopes = []

    def shared(scope):
        scopes.append(scope)
        return [HANDBOOK] if scope["user_id"] == "ana" else []

    read = reader(service, shared=shared)
    assert "five days" in read(run_as("ana"))
    assert "five days" not in read(run_as(7, session_id="s"))
    assert scopes == [ANA, {"user_id": "7", "session_id": "s"}]


@each_reader
def test_a_filter_in_the_options_applies(service, reader):
    options = {"filter": {"metadata.kind": {"$ne": "own"}}}
    text = reader(service, shared=[HANDBOOK], options=options)(run_as("ana"))
    assert "five days" in text
    assert "take ages" not in text


@each_reader
@pytest.mark.parametrize("shared", [HANDBOOK, [{}], [ALL_SCOPES]])
def test_a_bad_list_fails_at_once_and_a_bad_function_in_the_run(service, reader, shared):
    with pytest.raises(ScopeError, match="shared"):
        reader(service, shared=shared)
    read = reader(service, shared=lambda _: shared)
    with pytest.raises(ScopeError, match="shared"):
        read(run_as("ana"))


@pytest.mark.parametrize("name", ["shared", "metadata"])
def test_an_async_function_is_refused(service, name):
    async def choose(_):
        return None

    with pytest.raises(ConfigError, match="async"):
        MemuMiddleware(service, **{name: choose})


def test_a_signed_in_user_reads_the_shared_scope(service):
    signed_in = {"configurable": {"langgraph_auth_user": {"identity": "ana"}}}
    assert "five days" in middleware(service, shared=[HANDBOOK])(signed_in)


def test_a_call_of_the_retriever_cannot_name_shared_scopes(service):
    with pytest.raises(ScopeError, match="shared"):
        service.as_retriever(ANA).invoke(ASKED, shared=[BEN])


def test_the_tools_neither_save_to_a_shared_scope_nor_forget_from_it(service):
    before = service.list_items(HANDBOOK)
    search, save, forget = create_memory_tools(service, ANA, shared=[HANDBOOK])
    ids = re.findall(r"- (\w{32}):", search.invoke(ASKED))
    assert len(ids) == 3
    assert "removed: 1" in forget.invoke({"ids": ids})
    assert "shared" in forget.invoke({"ids": ids})
    save.invoke("Keeps bees")
    assert service.list_items(HANDBOOK) == before
    assert texts(service.list_items(ANA)) == ["Keeps bees"]
