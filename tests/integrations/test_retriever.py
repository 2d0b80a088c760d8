from dataclasses import dataclass
from typing import TypedDict

import pytest
from langchain_core.prompts import PromptTemplate
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langchain_tests.integration_tests import RetrieversIntegrationTests
from langgraph.graph import START, StateGraph

from langchain_memu import ConfigError, MemuRetriever, ScopeError
from langchain_memu.testing import ScriptedChatModel
from tests.support import ANA, BEN


@pytest.fixture
def stocked(service):
    service.memorize_sync("I keep bees", user=ANA | {"agent_id": "a", "session_id": "s1"})
    service.memorize_sync(["I keep notes", "I row", "I sing"], user=ANA)
    service.memorize_sync("I keep goats", user=BEN)
    return service


def contents(documents):
    return [document.page_content.rpartition(": ")[2] for document in documents]


class TestStandardSuite(RetrieversIntegrationTests):
    @pytest.fixture(autouse=True)
    def use_service(self, stocked):
        self.service = stocked

    @pytest.fixture
    def retriever(self, use_service):
        return self.retriever_constructor(**self.retriever_constructor_params)

    @property
    def retriever_constructor(self):
        return MemuRetriever

    @property
    def retriever_constructor_params(self):
        return {"service": self.service, "where": ANA}

    @property
    def retriever_query_example(self):
        return "bees"


def test_documents_read_alone_inside_a_chain(stocked):
    retriever = stocked.as_retriever(k=1)
    chain = {"found": retriever, "q": RunnablePassthrough()} | PromptTemplate.from_template(
        "{found}"
    )
    assert "[2025-06-15] user: I keep goats" in chain.invoke("keep", {"configurable": BEN}).text
    (document,) = retriever.invoke("keep", {"configurable": BEN})
    assert {"layer": "item", "scope": BEN, "id": document.id}.items() <= document.metadata.items()


def test_a_stop_at_categories_returns_their_summaries(make_service, stocked):
    script = {"route": {"needs_retrieval": True}, "sufficiency": {"sufficient": True}}
    service = make_service(llm=ScriptedChatModel(script))
    service.store = stocked.store
    documents = service.as_retriever(BEN).invoke("keep")
    assert {document.metadata["layer"] for document in documents} == {"category"}
    assert "goats" in documents[0].page_content


def test_run_time_values_narrow_a_fixed_scope_but_a_session_does_not(stocked):
    retriever = stocked.as_retriever(ANA)
    assert contents(retriever.invoke("keep", {"configurable": {"agent_id": "a"}})) == [
        "I keep bees"
    ]
    assert len(retriever.invoke("keep", {"configurable": {"session_id": "new"}})) == 4
    assert len(stocked.as_retriever(ANA | {"session_id": "s1"}).invoke("keep")) == 1
    either = stocked.as_retriever({"user_id__in": ["ana", "ben"]})
    assert contents(either.invoke("keep", {"configurable": BEN})) == ["I keep goats"]


@pytest.mark.parametrize(
    ("fixed", "given"),
    [(None, {}), (None, {"user_id": None}), (ANA, BEN), ({"user_id__in": ["ana"]}, BEN)],
)
def test_a_missing_or_conflicting_scope_raises(stocked, fixed, given):
    with pytest.raises(ScopeError):
        stocked.as_retriever(fixed).invoke("keep", {"configurable": given})


def test_a_call_inside_another_users_run_reads_its_own_user(stocked):
    inner = RunnableLambda(lambda q: stocked.as_retriever().invoke(q, {"configurable": BEN}))
    assert contents(inner.invoke("keep", {"configurable": ANA})) == ["I keep goats"]


def test_the_scope_can_come_from_a_graphs_context(stocked):
    @dataclass
    class Context:
        user_id: str
        agent_id: str | None = None

    class State(TypedDict):
        found: list

    graph = StateGraph(State, context_schema=Context)
    graph.add_node("look", lambda _: {"found": contents(stocked.as_retriever().invoke("keep"))})
    graph.add_edge(START, "look")
    assert graph.compile().invoke({}, context=Context("ben"))["found"] == ["I keep goats"]


def test_the_graph_is_traced_under_the_retriever(stocked):
    collector = RunCollectorCallbackHandler()
    stocked.as_retriever(ANA).invoke("bees", {"callbacks": [collector]})
    (run,) = collector.traced_runs
    assert "item_recall" in [stage.name for stage in run.child_runs[0].child_runs]


def test_a_vector_stores_arguments_get_an_error_that_names_ours(stocked):
    with pytest.raises(ConfigError, match=r"search_kwargs.*k=5"):
        stocked.as_retriever(search_kwargs={"k": 2})
