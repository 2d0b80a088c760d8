import asyncio
import gc
import io
import operator
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from langchain_memu import MemoryService, SmartMemoryManager
from langchain_memu.testing import HashingEmbeddings
from tests.store.clients import on_server
from tests.support import ANA, run_python, texts
from tests.support.facts import fact_model, facts

FORKING = """
import gc, os, signal, sys
from langchain_memu import ALL_SCOPES, MemoryService, StoreError
from langchain_memu.testing import HashingEmbeddings
from filelock import FileLock, Timeout

def opened(path=None):
    return MemoryService(path, embeddings=HashingEmbeddings())

user, path = {"user_id": "ana"}, sys.argv[1]
service = opened(path)
service.memorize_sync("I keep bees", user=user)
service.export(path + ".jsonl", user)
if os.fork() == 0:
    signal.alarm(60)
    for call in (
        lambda: service.memorize_sync("I row", user=user),
        lambda: service.retrieve_sync("bees", user),
        lambda: service.list_items(user),
        lambda: service.forget_sync(user),
        lambda: service.export(path + ".jsonl", ALL_SCOPES),
        lambda: service.restore(path + ".jsonl"),
        service.purge,
        opened,
        lambda: opened(path),
    ):
        try:
            call()
            print("worked")
        except StoreError as error:
            print("forked" if "forked" in str(error) else error)
    service.close()
    del service
    gc.collect()
    sys.exit()
print(os.wait()[1])
try:
    FileLock(path + "/memu.lock").acquire(blocking=False)
except Timeout:
    print("locked")
service.memorize_sync("I row", user=user)
print(len(service.list_items(user)))
"""


@pytest.mark.parametrize("conversation_id", [None, "c"])
async def test_threads_and_tasks_lose_and_duplicate_nothing(
    make_service, tmp_path, conversation_id
):
    service = make_service(path=tmp_path, llm=fact_model())
    said = [{"role": "user", "id": n % 8, "content": f"[pet{n % 8} is cat]"} for n in range(32)]
    options = {"user": ANA, "conversation_id": conversation_id}
    await asyncio.gather(
        *(service.memorize(message, **options) for message in said[::2] + said[1:16:2]),
        *(asyncio.to_thread(service.memorize_sync, message, **options) for message in said[16:]),
    )
    items = service.list_items(ANA)
    assert sorted(texts(items)) == sorted(
        form.format(n) for n in range(8) for form in ("[pet{} is cat]", "pet{} is cat")
    )
    assert {fact["reinforcement_count"] for fact in facts(items)} == {1}
    service.close()
    assert make_service(path=tmp_path).list_items(ANA) == items


@pytest.mark.slow
@pytest.mark.parametrize("budget", [512, 0])
def test_reads_beside_writes_and_deletions_do_not_fail(make_service, tmp_path, budget):
    service = make_service(path=tmp_path, database_config={"index_budget_mb": budget})
    service.memorize_sync("I keep bees", user=ANA)

    def work(n):
        resource = service.memorize_sync([f"wasp {n}", f"{n} wasps. " * 99], user=ANA)["resource"]
        assert "I keep bees" in texts(service.retrieve_sync("bees", ANA))
        assert service.export(io.StringIO(), ANA) >= 5
        assert service.forget_sync(ANA, [resource["id"]]) == 2

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(24)))
    assert texts(service.list_items(ANA)) == ["I keep bees"]


def test_a_restore_and_a_forget_of_one_user_do_not_wait_for_each_other(join):
    service, file = join(batch=300), io.BytesIO()
    manager = SmartMemoryManager(service)
    users = [{"user_id": name} for name in "abcdef"]  # Their partitions sort both ways.
    for user in users:
        service.memorize_sync("I row", user=user)
        manager.add_conversation_sync("Why?", "Because.", **user)
        service.export(file := io.BytesIO(), user)
        restoring = threading.Thread(
            target=service.restore, args=[io.BytesIO(file.getvalue())], daemon=True
        )
        service.client.pause(
            lambda method, _: method == "delete", lambda t=restoring: (t.start(), t.join(0.1))
        )
        forgetting = threading.Thread(target=service.forget_sync, args=[user], daemon=True)
        forgetting.start()
        forgetting.join(30)
        assert not forgetting.is_alive()
        restoring.join()
        assert len(service.list_items(user)) == len(manager.list_conversations(**user)) == 1


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_use_after_a_fork_raises_at_once_and_leaves_the_parent_its_store(tmp_path):
    done = run_python(FORKING, tmp_path / "store")
    assert done.stdout.splitlines() == [*["forked"] * 9, "0", "locked", "2"], done.stderr


@pytest.mark.slow
@pytest.mark.skipif(not os.access("/proc/self/task", os.R_OK), reason="needs /proc")
def test_a_hundred_closed_services_leave_no_thread_or_descriptor(tmp_path, chroma_url):
    places = [{}, {"path": tmp_path}, {"database_config": on_server(url=chroma_url)}]

    def open_and_close(count):
        closed = []  # Kept, so that it is `close` which frees them and not the collector.
        for n in range(count):
            with MemoryService(embeddings=HashingEmbeddings(16), **places[n % 3]) as service:
                service.memorize_sync(f"note {n}", user=ANA)
            closed.append(service)
        return closed

    def held():
        return [len(list(Path("/proc/self", kind).iterdir())) for kind in ("task", "fd")]

    open_and_close(3)
    gc.collect()
    before, _closed, deadline = held(), open_and_close(100), time.monotonic() + 20
    # Chroma's threads end a moment after it is stopped.
    while any(map(operator.gt, held(), before)):
        assert time.monotonic() < deadline, (before, held())
        time.sleep(0.05)
