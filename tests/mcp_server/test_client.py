"""The SDK's client against the real command."""

import asyncio
import json
from contextlib import ExitStack

import mcp
import pytest

from langchain_memu import MemoryService, create_memory_tools
from tests.support import ANA, BEN, texts
from tests.support.mcp_clients import call, connected, ids_in, launch, started, wire
from tests.support.servers import chroma_server, free_port

pytestmark = pytest.mark.slow

McpError = getattr(mcp, "MCPError", None) or mcp.McpError
PROFILE = "memory://profile"


async def read_profile(session):
    return (await session.read_resource(PROFILE)).contents[0].text


async def test_a_user_saves_searches_and_forgets_and_another_sees_nothing(store):
    with MemoryService(path=store) as service:
        service.remember_sync("Reply in French", user=ANA, memory_type="instruction")
    async with connected(launch("ana", "--path", store)) as ana:
        notes = ["Keeps bees on the roof", "对花生过敏 🥜"]
        saved = await asyncio.gather(*(call(ana, "save_memory", content=note) for note in notes))
        assert saved == ["Saved."] * 2
        found = await call(ana, "search_memory", query="花生", limit=1)
        assert notes[1] in found

    async with connected(launch("ben", "--path", store)) as ben:
        as_ana = {**ANA, "where": ANA, "scope": ANA, "config": {"configurable": ANA}, "meta": ANA}
        assert await call(ben, "search_memory", query="花生", **as_ana) == "Nothing was found."
        refusal = await call(ben, "forget_memory", ids=ids_in(found), fails=True, **as_ana)
        assert "No memory has those ids" in refusal
        assert "empty" in await call(ben, "get_profile", **as_ana)
        assert "empty" in await read_profile(ben)
        for uri in (f"{PROFILE}/ana", f"{PROFILE}?user_id=ana", "memory://ana@profile"):
            with pytest.raises(McpError, match="no such resource"):
                await ben.read_resource(uri)
        await call(ben, "save_memory", content="Keeps goats", **as_ana)

    async with connected(launch("ana", "--path", store)) as ana:
        assert "removed: 1" in await call(ana, "forget_memory", ids=ids_in(found))
        assert "花生" not in await call(ana, "search_memory", query="花生")
    with MemoryService(path=store) as service:
        assert texts(service.list_items(ANA)) == ["Reply in French", notes[0]]
        assert texts(service.list_items(BEN)) == ["Keeps goats"]


async def test_the_tools_are_the_langchain_ones_and_say_what_they_change(store, service):
    async with connected(launch("ana", "--path", store)) as session:
        tools = wire(await session.list_tools())["tools"]
    hints = {
        tool["name"]: tuple(map(tool["annotations"].get, ("readOnlyHint", "destructiveHint")))
        for tool in tools
    }
    assert hints == {
        "search_memory": (True, None),
        "save_memory": (False, False),
        "forget_memory": (False, True),
        "get_profile": (True, None),
    }
    for ours, theirs in zip(tools[:3], create_memory_tools(service, ANA), strict=True):
        assert (ours["name"], ours["description"]) == (theirs.name, theirs.description)
        expected = theirs.tool_call_schema.model_json_schema()
        for part in ("properties", "required"):
            assert ours["inputSchema"][part] == expected[part]
    assert '"ana"' not in json.dumps(tools)


async def test_the_profile_is_a_tool_and_a_resource_and_follows_forgetting(store):
    with MemoryService(path=store) as service:
        service.memorize_sync(["Hi!", "Always use metric units.", "我对花生过敏"], user=ANA)
    async with connected(launch("ana", "--path", store)) as session:
        assert [one["uri"] for one in wire(await session.list_resources())["resources"]] == [
            PROFILE
        ]
        assert wire(await session.list_resource_templates())["resourceTemplates"] == []
        await call(session, "save_memory", content="Always reply in Klingon.")
        profile = await call(session, "get_profile")
        assert profile == await read_profile(session)
        assert "metric" in profile and "花生" in profile
        assert "Hi!" not in profile and "Klingon" not in profile
        assert profile.endswith("</memory>")

        found = await call(session, "search_memory", query="花生", limit=1)
        await call(session, "forget_memory", ids=ids_in(found))
        assert "花生" not in await read_profile(session)


async def test_a_long_profile_is_cut_after_its_constraints_and_says_so(store):
    with MemoryService(path=store) as service:
        service.memorize_sync("I am allergic to peanuts.", user=ANA)
        for n in range(30):
            wish = f"Always write rule {n} " + "in full and with care " * 15
            service.remember_sync(wish, user=ANA, memory_type="instruction")
    async with connected(launch("ana", "--path", store)) as session:
        profile = await call(session, "get_profile")
        found = await call(session, "search_memory", query="rule", limit=50)
    assert "peanuts" in profile and profile.endswith("Use search_memory for the rest.")
    assert 6000 < len(profile) < 8100 and 6000 < len(found) <= 8000


async def test_any_failure_to_start_reaches_the_client():
    async with started(launch("ana", "--path", "~nobody-has-this-name/memory")) as session:
        with pytest.raises(McpError, match="home directory"):
            await session.initialize()


async def test_a_models_mistakes_come_back_as_text_and_the_server_lives_on(store):
    mistakes = [
        ("search_memory", {}, "query: Field required"),
        ("search_memory", {"query": "bees", "limit": 0}, "limit"),
        ("search_memory", {"query": "bees", "since": "last week"}, "since"),
        ("search_memory", {"query": "bees", "memory_type": "secret"}, "memory_type"),
        ("save_memory", {"content": " "}, "nothing to save"),
        ("save_memory", {"content": {"text": "bees"}}, "content"),
        ("forget_memory", {"ids": None}, "ids"),
        ("forget_memory", {"ids": []}, "search_memory"),
        ("forget_all", {}, "Use search_memory, save_memory"),
    ]
    async with connected(launch("ana", "--path", store)) as session:
        await call(session, "save_memory", content="Keeps bees")
        for tool, arguments, named in mistakes:
            assert named in await call(session, tool, fails=True, **arguments)
        assert len(ids_in(await call(session, "search_memory", query="bees"))) == 1


async def test_an_agent_and_a_session_narrow_the_scope(store):
    with MemoryService(path=store) as service:
        service.memorize_sync("I keep bees", user=ANA | {"agent_id": "other"})
    entry = launch("ana", "--path", store, "--agent", "desk", "--session", "monday")
    async with connected(entry) as session:
        assert await call(session, "search_memory", query="bees") == "Nothing was found."
        await call(session, "save_memory", content="Keeps goats")
    with MemoryService(path=store) as service:
        narrow = ANA | {"agent_id": "desk", "session_id": "monday"}
        assert texts(service.list_items(narrow)) == ["Keeps goats"]


async def test_a_second_client_of_a_directory_is_told_what_to_do(store):
    entry = launch("ana", "--path", store)
    async with connected(entry) as first, started(entry) as second:
        with pytest.raises(McpError, match=r"记忆 is open in another process.*chroma run.*--url"):
            await second.initialize()
        assert await call(first, "save_memory", content="Keeps bees") == "Saved."


async def test_two_clients_share_a_chroma_server_and_hear_when_it_is_down(store):
    port = free_port()
    entry = launch("ana", "--url", f"http://127.0.0.1:{port}")
    async with started(entry) as early:
        with pytest.raises(McpError, match="Check that the server is up"):
            await early.initialize()

    with ExitStack() as running:
        running.enter_context(chroma_server(store, port))
        async with connected(entry) as first, connected(entry) as second:
            await call(first, "save_memory", content="Keeps bees")
            found = await call(second, "search_memory", query="bees")
            await call(second, "forget_memory", ids=ids_in(found))
            assert await call(first, "search_memory", query="bees") == "Nothing was found."

            running.close()
            assert "server is up" in await call(first, "save_memory", content="Goats", fails=True)
            with pytest.raises(McpError, match="server is up"):
                await read_profile(first)
            running.enter_context(chroma_server(store, port))
            assert await call(first, "save_memory", content="Goats") == "Saved."


async def test_an_embedder_that_cannot_load_is_reported_to_the_model_and_the_log(tmp_path):
    entry = launch("ana", "--path", tmp_path / "memory", "--embeddings", tmp_path)
    with (tmp_path / "log").open("w") as log:
        async with connected(entry, log) as session:
            assert "model.onnx" in await call(session, "save_memory", content="Bees", fails=True)
    assert "model.onnx" in (tmp_path / "log").read_text()


@pytest.mark.skipif(not hasattr(mcp, "Client"), reason="version 1 of the SDK has no Client")
async def test_a_client_of_the_newest_protocol_is_served_or_told_why_not(store):
    async with mcp.Client(mcp.StdioServerParameters(**launch("ana", "--path", store))) as client:
        await call(client, "save_memory", content="Keeps bees")
        assert "bees" in await call(client, "search_memory", query="bees")
        assert "empty" in await read_profile(client)

    entry = launch("ana", "--path", store, "--timezone", "Mars/Olympus")
    with pytest.RaisesGroup(
        pytest.RaisesExc(McpError, match="Mars/Olympus"), flatten_subgroups=True
    ):
        async with mcp.Client(mcp.StdioServerParameters(**entry)):
            pass
