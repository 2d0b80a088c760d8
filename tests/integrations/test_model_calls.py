"""The model calls that an agent's turn waits for."""

import pytest

from langchain_memu import MemuMemory, MemuMiddleware, recall_node
from tests.support import ANA, tasks
from tests.support.agents import agent_with, prompt_of, run_as
from tests.support.facts import fact_model

EARLIER = [("user", "Tell me about gifts for my sister"), ("assistant", "Gladly.")]


@pytest.fixture
def remembering(make_service):
    def build(**settings):
        llm = fact_model(
            route={"needs_retrieval": True, "rewritten_query": "sister hobbies"},
            sufficiency={"sufficient": False},
            rank={"results": ["1"]},
        )
        service = make_service(llm=llm, **settings)
        service.memorize_sync("My sister's hobbies: [hobby is pottery]", user=ANA)
        llm.calls.clear()
        return service, llm

    return build


def by_middleware(service, messages, **settings):
    agent, model = agent_with(MemuMiddleware(service, save=False, **settings))
    agent.invoke({"messages": messages}, run_as("ana"))
    return prompt_of(model.calls[0])


def by_node(service, messages, **settings):
    node = recall_node(service, **settings)
    return node.invoke({"messages": messages}, run_as("ana"))["memory_context"]


@pytest.fixture(params=[by_middleware, by_node])
def ask(request):
    return request.param


@pytest.mark.parametrize(
    ("earlier", "text", "calls"),
    [
        ([], "What are my sister's hobbies?", []),
        ([], "What does she like?", []),
        (EARLIER, "What are my sister's hobbies?", []),
        (EARLIER, "My sister turns thirty next month and I want to get her something useful", []),
        (EARLIER, "ok thanks", []),
        (EARLIER, "What does she like?", ["route"]),
        (EARLIER, "And for Christmas?", ["route"]),
        (
            EARLIER,
            "What could I get her for under fifty pounds to arrive by Friday morning?",
            ["route"],
        ),
        (EARLIER, "這個多少錢", ["route"]),
        (EARLIER, "為什麼", ["route"]),
        (EARLIER, "她喜欢什么？", ["route"]),
    ],
)
def test_only_a_turn_that_leans_on_earlier_ones_waits_for_a_call(
    remembering, ask, earlier, text, calls
):
    service, llm = remembering()
    prompt = ask(service, [*earlier, ("user", text)])
    assert tasks(llm) == calls
    assert "pottery" in prompt or not calls


@pytest.mark.parametrize(
    ("given", "calls"),
    [
        ({"route_intention": True}, {"route"}),
        ({"sufficiency_check": True}, {"sufficiency"}),
        ({"max_rounds": 2}, {"sufficiency"}),
        ({"max_rounds": 2, "sufficiency_check": False}, set()),
        ({"method": "auto"}, {"route"}),
        ({"method": "llm"}, {"rank"}),
        ({"item": {"top_k": 3}}, set()),
    ],
)
@pytest.mark.parametrize("on_service", [False, True])
def test_a_setting_that_is_given_still_applies(remembering, ask, given, calls, on_service):
    service, llm = remembering(retrieve_config=given if on_service else None)
    ask(service, [("user", "My sister's hobbies?")], options=None if on_service else given)
    assert set(tasks(llm)) == calls


def test_routing_that_is_switched_off_stays_off_and_an_own_prompt_is_used(remembering, ask):
    service, llm = remembering(prompts={"sufficiency": "Be strict."})
    ask(service, [*EARLIER, ("user", "Her hobbies?")], options={"route_intention": False})
    assert set(tasks(llm)) == {"sufficiency"}


def test_retrieve_the_retriever_and_the_memory_class_ask_the_model_by_default(remembering):
    service, llm = remembering()
    query = "What are my sister's hobbies?"
    for read in (
        lambda: service.retrieve_sync(query, ANA),
        lambda: service.as_retriever(ANA).invoke(query),
        lambda: MemuMemory(service, ANA).load_memory_variables({"input": query}),
    ):
        llm.calls.clear()
        read()
        assert set(tasks(llm)) == {"route", "sufficiency"}
