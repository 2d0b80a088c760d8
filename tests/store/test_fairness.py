"""One user's work does not hold up another's."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from chromadb.api.models.Collection import Collection
from chromadb.errors import RateLimitError

from langchain_memu import StoreError
from langchain_memu.testing import HashingEmbeddings
from tests.support import ANA, BEN, texts

PATIENCE = 60


class Stalling(HashingEmbeddings):
    """Holds any text with "slow" in it until it is released."""

    def __init__(self):
        super().__init__(16)
        self.entered, self.released = threading.Semaphore(0), threading.Event()

    def embed_documents(self, texts):
        if any("slow" in text for text in texts):
            self.entered.release()
            assert self.released.wait(PATIENCE)
        return super().embed_documents(texts)


def test_a_large_write_and_its_removal_reach_chroma_in_small_batches(make_service, monkeypatch):
    service, sizes = make_service(embeddings=HashingEmbeddings(16)), []

    def watched(method):
        def send(collection, **request):
            sizes.append(len(request["ids"]))
            method(collection, **request)

        return send

    for name in ("upsert", "update", "delete"):
        monkeypatch.setattr(Collection, name, watched(getattr(Collection, name)))
    service.memorize_sync([f"note {n}" for n in range(400)], user=ANA)
    assert service.forget_sync(ANA) == 400
    assert sum(sizes) > 1200
    assert max(sizes) <= 130


WRITES = {
    "memorize": lambda s, _: s.memorize_sync("slow", user=ANA),
    "remember": lambda s, _: s.remember_sync("slow", user=ANA),
    "update": lambda s, item: s.update_item(item["id"], ANA, summary="slow"),
}


@pytest.mark.parametrize("write", WRITES)
def test_a_write_that_waits_for_the_embedder_holds_no_lock(make_service, write):
    embedder = Stalling()
    service = make_service(embeddings=embedder)
    item = service.memorize_sync("first", user=ANA)["items"][0]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(WRITES[write], service, item)
        assert embedder.entered.acquire(timeout=PATIENCE)
        try:
            pool.submit(service.memorize_sync, "quick", user=ANA).result(PATIENCE / 2)
        finally:
            embedder.released.set()
        waiting.result()
    assert {"quick", "slow"} <= set(texts(service.list_items(ANA)))


async def test_many_waiting_writes_leave_threads_for_other_users_and_the_application(make_service):
    embedder = Stalling()
    service = make_service(embeddings=embedder)
    await service.memorize("I row", user=BEN)
    writes = asyncio.gather(*(service.memorize(f"slow {n}", user=ANA) for n in range(40)))
    try:
        async with asyncio.timeout(PATIENCE / 2):
            for _ in range(40):
                await asyncio.to_thread(embedder.entered.acquire, timeout=PATIENCE)
            assert texts(await service.retrieve("row", BEN)) == ["I row"]
    finally:
        embedder.released.set()
    await writes


async def test_reads_that_wait_for_a_first_load_share_it_and_hold_up_nobody(join):
    writer, reader, loads, released = join(), join(), [], threading.Event()
    for user in (ANA, BEN):
        writer.memorize_sync(f"I am {user['user_id']}", user=user)
    reader.list_items(BEN)

    def stall(_, request):
        if "shelf" in str(request.get("where")):
            loads.append(request)
            assert released.wait(PATIENCE)

    reader.client.before = stall
    reads = asyncio.gather(*(reader.retrieve("ana", ANA) for _ in range(40)))
    try:
        async with asyncio.timeout(PATIENCE / 2):
            while not loads:
                await asyncio.sleep(0.01)
            assert texts(await reader.retrieve("ben", BEN)) == ["I am ben"]
    finally:
        released.set()
    assert {texts(read)[0] for read in await reads} == {"I am ana"}
    assert len(loads) == 1


def test_two_active_users_who_just_exceed_the_budget_are_not_loaded_again(join):
    settings = {"batch": 300, "embeddings": HashingEmbeddings()}
    writer, loads = join(**settings), []
    for user in (ANA, BEN):
        writer.memorize_sync([f"note {n}" for n in range(100)], user=user)
    reader = join(budget=0.55, **settings)
    reader.client.before = lambda _, request: loads.append("shelf" in str(request.get("where")))
    for user in (ANA, BEN) * 3:
        assert texts(reader.retrieve_sync("note 7", user))[0] == "note 7"
    assert sum(loads) == 2
    reader.memorize_sync("a zebra", user=ANA)
    assert texts(reader.retrieve_sync("zebra", ANA))[0] == "a zebra"


@pytest.mark.parametrize("method", ["get", "upsert", "delete"])
def test_a_rate_limit_is_waited_out_and_named_if_it_lasts(join, monkeypatch, method):
    service, refusals, waits = join(), [3], []
    monkeypatch.setattr("time.sleep", waits.append)

    def limit(sent, _):
        if sent == method and refusals[0]:
            refusals[0] -= 1
            raise RateLimitError("Too many requests")

    def write_and_forget(text):
        return service.forget_sync(ANA, [service.memorize_sync(text, user=ANA)["items"][0]["id"]])

    service.client.before = limit
    assert write_and_forget("I row") == 1
    assert len(waits) == 3
    assert waits[-1] > waits[0]
    refusals[0] = 99
    with pytest.raises(StoreError, match="limits the rate"):
        write_and_forget("I ski")
