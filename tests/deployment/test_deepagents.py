import pytest
from deepagents import create_deep_agent
from langgraph.checkpoint.memory import InMemorySaver

from langchain_memu import MemuMiddleware, ScopeError
from langchain_memu.testing import ScriptedChatModel
from tests.support import ANA, BEN, texts
from tests.support.agents import calling, prompt_of, run_as

TASK = "Find a snack that suits the allergy"


def deep_agent(service, *, tasks=1, name="researcher", **settings):
    """Returns an agent that delegates in each turn, its model and its sub-agent's model."""

    def delegate(call):
        if call.messages[-1].type == "tool":
            return "Try dates."
        calls = [calling("task", description=TASK, subagent_type=name) for _ in range(tasks)]
        return calls[0].model_copy(update={"tool_calls": [one.tool_calls[0] for one in calls]})

    main, helper = ScriptedChatModel([delegate]), ScriptedChatModel(["Dates are safe."])
    subagent = {
        "name": name,
        "description": "Looks things up.",
        "system_prompt": "Be brief.",
        "model": helper,
        "middleware": [MemuMiddleware(service, save=False)],
        **settings,
    }
    agent = create_deep_agent(
        main,
        middleware=[MemuMiddleware(service)],
        subagents=[subagent],
        checkpointer=InMemorySaver(),
    )
    return agent, main, helper


@pytest.fixture(autouse=True)
def allergies(service):
    service.memorize_sync("I have a peanut allergy.", user=ANA)
    service.memorize_sync("I have a sesame allergy.", user=BEN)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    "settings", [{}, {"tasks": 2}, {"name": "general-purpose"}, {"mode": "fork"}], ids=str
)
async def test_sub_agents_recall_and_only_the_users_turns_are_stored(service, settings, is_async):
    agent, main, helper = deep_agent(service, **settings)
    for text in ("Suggest a snack.", "And another snack?"):
        given = {"messages": text}, run_as("ana", "t1")
        await agent.ainvoke(*given) if is_async else agent.invoke(*given)
    assert len(helper.calls) == 2 * settings.get("tasks", 1)
    for prompt in map(prompt_of, main.calls + helper.calls):
        assert ("peanut" in prompt, "sesame" in prompt, prompt.count("</memory>")) == (
            True,
            False,
            1,
        )
    assert texts(service.list_items(ANA))[1:] == [
        "Suggest a snack.",
        "Try dates.",
        "And another snack?",
        "Try dates.",
    ]


@pytest.mark.parametrize("settings", [{}, {"mode": "fork"}], ids=str)
def test_a_sub_agent_recalls_for_its_task_and_its_parent_for_the_user(make_service, settings):
    queries = []
    service = make_service(ranker=lambda query, items: queries.append(query) or items)
    service.memorize_sync("A good snack is hard to find.", user=ANA)
    deep_agent(service, **settings)[0].invoke({"messages": "Suggest a snack."}, run_as("ana", "t1"))
    assert (len(queries), queries[0], TASK in queries[-1]) == (2, "Suggest a snack.", True)


def test_a_sub_agent_works_for_the_signed_in_user(service):
    agent, _, helper = deep_agent(service)
    signed_in = {"langgraph_auth_user": {"identity": "ben"}}
    agent.invoke({"messages": "Suggest a snack."}, {"configurable": signed_in | {"thread_id": "1"}})
    assert "sesame" in prompt_of(helper.calls[0])
    with pytest.raises(ScopeError, match="signed-in"):
        agent.invoke({"messages": "Suggest a snack."}, run_as("ana", "2", **signed_in))
