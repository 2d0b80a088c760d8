"""While one user's requests wait, everybody else is answered."""

import asyncio
import threading
from contextlib import asynccontextmanager

import chromadb
import httpx
import pytest

from langchain_memu import MemuStore, SmartMemoryManager
from langchain_memu.server import create_app
from langchain_memu.testing import HashingEmbeddings
from tests.server.support import PREFIX
from tests.store.clients import Watched, on_server
from tests.support import ANA, BEN, texts

MORE_THAN_ANY_POOL = 600


class Gate:
    """Holds every thread that reaches it, until it is opened."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()

    def hold(self):
        self.reached.set()
        assert self.opened.wait(120)

    @asynccontextmanager
    async def holding(self, calls):
        tasks = [asyncio.ensure_future(call) for call in calls]
        try:
            assert await asyncio.to_thread(self.reached.wait, 60)
            async with asyncio.timeout(30):
                yield
            assert not any(task.done() for task in tasks)
        finally:
            self.opened.set()
            self.results = await asyncio.gather(*tasks)


def slow_on(gate, is_slow):
    class Slow(HashingEmbeddings):
        def embed_query(self, text):
            if is_slow(text):
                gate.hold()
            return super().embed_query(text)

    return Slow(16)


async def others_are_served(service, gate, route, body, count):
    transport = httpx.ASGITransport(create_app(service))
    bodies = [body(n) if callable(body) else body for n in range(count)]
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
        async with gate.holding(http.post(PREFIX + route, json=one) for one in bodies):
            assert (await http.get("/health")).is_success
            await http.post(PREFIX + "/memorize", json={"messages": "I row.", "user": BEN})
            found = await http.post(PREFIX + "/retrieve", json={"queries": "row", "where": BEN})
            assert texts(found.json()) == ["I row."]
        assert all(response.is_success for response in gate.results)


@pytest.mark.parametrize(
    ("route", "body", "count"),
    [
        ("/list", {"where": ANA}, MORE_THAN_ANY_POOL),
        ("/profile", {"where": ANA}, 50),
        ("/retrieve", {"where": ANA, "queries": "bees"}, 50),
        ("/conversations/smart-filter", ANA | {"query": "bees"}, 50),
    ],
)
async def test_reads_that_wait_for_a_first_load_hold_up_nobody(make_service, route, body, count):
    def stall_the_first_load(method, request):
        if request.get("where") and not gate.reached.is_set():
            gate.hold()

    with chromadb.EphemeralClient() as chroma:
        gate, client = Gate(), Watched(chroma, 300)
        service = make_service(database_config=on_server(client=client))
        client.before = stall_the_first_load
        await others_are_served(service, gate, route, body, count)


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("/conversations", ANA | {"query": "Slow.", "response": "Yes."}),
        ("/remember", {"user": ANA, "text": "Slow."}),
    ],
)
async def test_writes_that_wait_for_the_embedder_hold_up_nobody(make_service, route, body):
    gate = Gate()
    service = make_service(embeddings=slow_on(gate, lambda text: text == "Slow."))
    await others_are_served(service, gate, route, body, 50)


async def test_the_readers_of_a_shared_scope_share_its_threads(make_service, monkeypatch):
    def body(user):
        return {"where": {"user_id": user}, "queries": "Slow bees", "shared": [ANA]}

    def is_slow(text):
        if slow := text == "Slow bees" and not gate.opened.is_set():
            held.append(text)
        return slow

    monkeypatch.setattr("langchain_memu.server.app._READS_AT_ONCE", 2)
    gate, held = Gate(), []
    service = make_service(embeddings=slow_on(gate, is_slow))
    service.memorize_sync("I keep bees.", user=ANA)
    await others_are_served(service, gate, "/retrieve", body, 8)
    assert len(held) <= 2


async def test_the_adapters_hold_no_lock_while_they_embed(make_service):
    gate = Gate()
    service = make_service(embeddings=slow_on(gate, lambda text: "Slow" in text))
    store, manager = MemuStore(service), SmartMemoryManager(service)
    slow = [store.aput(("memories", "ana"), str(n), {"text": "Slow"}) for n in range(40)]
    async with gate.holding([*slow, manager.add_conversation("Slow?", "Yes.", "ana")]):
        await store.aput(("memories", "ana"), "k", {"text": "Quick"})
        await manager.review(await manager.add_conversation("Quick?", "Yes.", "ana"), "ana", 1)
        assert await manager.get_smart_filtered_memories("Quick?", "ana")


async def test_a_new_stores_first_put_holds_no_lock_while_the_embedder_is_recorded(make_service):
    gate = Gate()
    store = MemuStore(make_service(embeddings=slow_on(gate, lambda text: True)), index=False)
    async with gate.holding([store.aput(("memories", "ana"), "k", {})]):
        await store.adelete(("memories", "ben"), "k")
