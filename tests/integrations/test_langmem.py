import json

from langmem import create_manage_memory_tool, create_search_memory_tool

from langchain_memu import MemuStore
from tests.support import ANA
from tests.support.agents import agent_with, calling, run_as

SPACE = ("memories", "{user_id}")


async def test_langmems_tools_create_search_update_and_delete(service):
    tools = [create_manage_memory_tool(SPACE), create_search_memory_tool(SPACE)]
    store = MemuStore(service, owner=1)

    async def use(user, name, **arguments):
        agent, _ = agent_with(script=[calling(name, **arguments), "Done"], tools=tools, store=store)
        result = (await agent.ainvoke({"messages": "Go"}, run_as(user)))["messages"][2]
        assert result.status == "success", result.text
        return result.text

    async def search(user, query):
        return json.loads(await use(user, "search_memory", query=query))

    for content in ("Rows on Sundays", "Keeps bees", "Plays chess"):
        await use("ana", "manage_memory", content=content)
    best, second, _ = await search("ana", "bees")
    assert best["value"] == {"content": "Keeps bees"}
    assert await search("ben", "bees") == []
    await use("ana", "manage_memory", action="update", id=best["key"], content="Keeps goats")
    await use("ana", "manage_memory", action="delete", id=second["key"])
    assert (await search("ana", "goats"))[0]["key"] == best["key"]
    assert service.forget_sync(ANA) == 2
