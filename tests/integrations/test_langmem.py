import json
from datetime import timedelta

import pytest
from langmem import create_manage_memory_tool, create_search_memory_tool

from langchain_memu import MemuMiddleware, MemuStore, create_memory_tools
from tests.support import ANA, BEN, texts
from tests.support.agents import (
    agent_with,
    calling,
    forgetting_what_was_found,
    prompt_of,
    run_as,
    say,
)
from tests.support.watching import Clock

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


@pytest.mark.parametrize("ending", ["deleted", "expired", "forgotten"])
def test_what_langmem_saves_is_recalled_for_its_owner_while_it_lasts(make_service, ending):
    service, options = make_service(clock=(clock := Clock())), {"store_entries": True}
    store = MemuStore(service, owner=1, ttl={"default_ttl": 60})
    tools = [create_manage_memory_tool(SPACE), *create_memory_tools(service, options=options)]

    def run(*steps):
        say(agent_with(script=[*steps, "Done"], tools=tools, store=store)[0], "Go", run_as("ana"))

    def recalled(where):
        agent, model = agent_with(MemuMiddleware(service, where, options=options, save=False))
        say(agent, "Who keeps bees?")
        found = texts(service.retrieve_sync("bees", where, **options))
        assert ("Keeps bees" in prompt_of(model.calls[-1])) == bool(found)
        return found

    run(calling("manage_memory", content="Keeps bees"))
    assert (recalled(ANA), recalled(BEN)) == (["Keeps bees"], [])
    assert texts(service.retrieve_sync("bees", ANA)) == []
    if ending == "deleted":
        run(calling("manage_memory", action="delete", id=store.search(())[0].key))
    elif ending == "expired":
        clock.now += timedelta(minutes=60)
    else:
        run(calling("search_memory", query="bees"), forgetting_what_was_found)
    assert (recalled(ANA), store.search(())) == ([], [])
