"""langchain-mcp-adapters against the real command, in one environment with it."""

import asyncio

import pytest
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools

from langchain_memu import MemoryService
from tests.support import ANA, texts
from tests.support.agents import agent_with, calling, forgetting_what_was_found
from tests.support.mcp_clients import ids_in, launch


@pytest.fixture
def client(tmp_path, local_model):
    servers = {
        user: launch(user, "--path", tmp_path) | {"transport": "stdio"} for user in ("ana", "ben")
    }
    return MultiServerMCPClient(servers)


async def tool_messages(client, user, *script):
    async with client.session(user) as session:
        agent, _ = agent_with(script=[*script, "Done."], tools=await load_mcp_tools(session))
        messages = (await agent.ainvoke({"messages": "Go"}))["messages"]
    return [message for message in messages if message.type == "tool"]


async def test_an_agent_saves_searches_and_forgets_and_another_user_sees_nothing(client):
    search = {"name": "search_memory", "query": "花生"}
    saved, found = await tool_messages(
        client, "ana", calling("save_memory", content="对花生过敏"), calling(**search)
    )
    assert saved.text == "Saved." and "对花生过敏" in found.text

    nothing, refused = await tool_messages(
        client,
        "ben",
        calling(**search, **ANA),
        calling("forget_memory", ids=ids_in(found.text), **ANA),
    )
    assert (nothing.text, refused.status) == ("Nothing was found.", "error")

    _, forgot, gone = await tool_messages(
        client, "ana", calling(**search), forgetting_what_was_found, calling(**search)
    )
    assert "removed: 1" in forgot.text and gone.text == "Nothing was found."


async def test_the_profile_reaches_an_agent_and_the_application(client, tmp_path):
    with MemoryService(path=tmp_path) as service:
        service.memorize_sync("Always use metric units.", user=ANA)
    [profile] = await tool_messages(client, "ana", calling("get_profile"))
    [resource] = await client.get_resources("ana")
    assert "metric" in profile.text and resource.as_string() == profile.text


async def test_a_server_for_each_call_waits_its_turn_for_the_directory(client, tmp_path):
    tools = {tool.name: tool for tool in await client.get_tools(server_name="ana")}
    notes = ["Keeps bees", "Keeps goats"]
    await asyncio.gather(*(tools["save_memory"].ainvoke({"content": note}) for note in notes))
    with MemoryService(path=tmp_path) as service:
        assert sorted(texts(service.list_items(ANA))) == notes
