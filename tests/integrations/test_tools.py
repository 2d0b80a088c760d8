import json

import pytest
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_tests.integration_tests import ToolsIntegrationTests
from langchain_tests.unit_tests import ToolsUnitTests

from langchain_memu import ScopeError, create_memory_tools
from tests.support import ANA, BEN, texts
from tests.support.agents import agent_with, calling, run_as, say

EXAMPLES = [{"query": "bees"}, {"content": "Keeps bees"}, {"ids": ["0" * 32]}]


class EachTool:
    @pytest.fixture(autouse=True, params=range(3), ids=["search", "save", "forget"])
    def choose(self, request, service):
        self.chosen = create_memory_tools(service, ANA)[request.param], EXAMPLES[request.param]

    @property
    def tool_constructor(self):
        return self.chosen[0]

    @property
    def tool_invoke_params_example(self):
        return self.chosen[1]


class TestUnitSuite(EachTool, ToolsUnitTests):
    pass


class TestIntegrationSuite(EachTool, ToolsIntegrationTests):
    pass


def test_the_model_is_shown_no_scope(service):
    shown = [convert_to_openai_tool(tool)["function"] for tool in create_memory_tools(service, ANA)]
    assert {tool["name"]: list(tool["parameters"]["properties"]) for tool in shown} == {
        "search_memory": ["query", "limit", "since", "until", "memory_type"],
        "save_memory": ["content"],
        "forget_memory": ["ids"],
    }
    assert '"ana"' not in json.dumps(shown)


def test_save_search_and_forget_outside_an_agent(service):
    search, save, forget = create_memory_tools(service, ANA)
    save.invoke("对花生过敏")
    save.invoke({"content": "对花生过敏"})
    (item,) = service.list_items(ANA)
    assert f'- {item["id"]}: "[2025-06-15] passage: 对花生过敏"' in search.invoke("花生")
    assert "removed: 1" in forget.invoke({"ids": [item["id"]]})
    assert search.invoke("花生") == "Nothing was found."


def test_arguments_cannot_reach_another_user(service):
    (theirs,) = service.memorize_sync("I keep goats", user=BEN)["items"]
    tricks = {"user_id": "ben", "where": BEN, "config": run_as("ben")}
    agent, _ = agent_with(
        script=[
            calling("search_memory", query="goats", **tricks),
            calling("forget_memory", ids=[theirs["id"]], **tricks),
            calling("save_memory", content="Keeps bees", **tricks),
            "Done.",
        ],
        tools=create_memory_tools(service),
    )
    messages = say(agent, "Go", context=ANA)["messages"]
    found, forgot, _ = (message for message in messages if message.type == "tool")
    assert (found.text, forgot.status) == ("Nothing was found.", "error")
    assert texts(service.list_items(BEN)) == ["I keep goats"]
    assert texts(service.list_items(ANA)) == ["Keeps bees"]


@pytest.mark.parametrize(
    "call",
    [
        calling("forget_memory"),
        calling("forget_memory", ids=None),
        calling("forget_memory", ids=[]),
        calling("forget_memory", ids=["*", ""]),
        calling("save_memory", content=" "),
        calling("search_memory", query=""),
        calling("search_memory", query="bees", limit=0),
        calling("search_memory", query="bees", since="last week"),
        calling("search_memory", query="bees", until="2025-02-30"),
        calling("search_memory", query="bees", since="2025-03-02", until="2025-03-01"),
        calling("search_memory", query="bees", memory_type="secret"),
    ],
)
async def test_the_models_mistake_goes_back_to_it_and_changes_nothing(service, call):
    service.memorize_sync("I keep bees", user=ANA)
    agent, _ = agent_with(script=[call, "Sorry."], tools=create_memory_tools(service, ANA))
    assert (await agent.ainvoke({"messages": "Go"}))["messages"][2].status == "error"
    assert texts(service.list_items(ANA)) == ["I keep bees"]


@pytest.mark.parametrize("number", range(3))
def test_a_missing_scope_raises(service, number):
    with pytest.raises(ScopeError, match="No scope given"):
        create_memory_tools(service)[number].invoke(EXAMPLES[number])
