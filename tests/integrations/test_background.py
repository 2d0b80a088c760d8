import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from langchain_memu import MemuMiddleware, ModelError, StoreError, create_memory_tools
from langchain_memu.testing import HashingEmbeddings
from tests.support import ANA, run_python, texts
from tests.support.agents import agent_with, calling, forgetting_what_was_found, run_as, say


class Held(HashingEmbeddings):
    """Holds up background saves until told to go on, and fails on one word."""

    def __init__(self):
        super().__init__()
        self.go = threading.Event()

    def embed_documents(self, texts):
        if threading.current_thread().name == "memu-save":
            assert self.go.wait(30)
        if "poison" in texts:
            raise OSError("no route to the embedder")
        return super().embed_documents(texts)


@pytest.fixture
def held():
    embeddings = Held()
    yield embeddings
    embeddings.go.set()


async def test_the_reply_does_not_wait_and_turns_are_stored_in_order(make_service, held):
    service = make_service(embeddings=held)
    memory = MemuMiddleware(service, save="background")
    agent, _ = agent_with(memory, script=["A", "B"])
    say(agent, "One", run_as("ana", "t"))
    await agent.ainvoke({"messages": "Two"}, run_as("ana", "t"))
    with pytest.raises(TimeoutError):
        memory.flush(timeout=0.01)
    held.go.set()
    await memory.aflush()
    assert texts(service.list_items(ANA)) == ["One", "A", "Two", "B"]


def test_a_full_queue_makes_the_next_reply_wait_and_drops_nothing(make_service, held):
    service = make_service(embeddings=held)
    memory = MemuMiddleware(service, save="background", max_pending=1)
    agent, _ = agent_with(memory)
    say(agent, "One", run_as("ben"))
    with ThreadPoolExecutor() as pool:
        second = pool.submit(say, agent, "Two", run_as("ana"))
        with pytest.raises(TimeoutError):
            second.result(timeout=0.5)
        held.go.set()
    memory.flush()
    assert texts(service.list_items(ANA)) == ["Two", "Noted."]


def test_a_failure_is_logged_and_raised_by_one_flush(make_service, held, caplog):
    service = make_service(embeddings=held)
    memory = MemuMiddleware(service, ANA, save="background")
    agent, _ = agent_with(memory)
    say(agent, "poison")
    say(agent, "I row")
    held.go.set()
    with pytest.raises(StoreError, match="1 of the turns") as raised:
        memory.flush()
    assert isinstance(raised.value.__cause__, ModelError)
    assert "background save failed" in caplog.text
    memory.flush()
    assert texts(service.list_items(ANA)) == ["I row", "Noted."]


def test_closing_the_service_waits_for_the_saves(make_service, held, tmp_path):
    with make_service(path=tmp_path, embeddings=held) as service:
        say(agent_with(MemuMiddleware(service, ANA, save="background"))[0], "I row")
        threading.Timer(0.2, held.go.set).start()
    assert texts(make_service(path=tmp_path, embeddings=held).list_items(ANA))[0] == "I row"


def test_a_turn_that_is_still_being_saved_can_be_forgotten(make_service, held):
    service = make_service(embeddings=held)
    memory = MemuMiddleware(service, save="background")

    def search(_):
        threading.Timer(0.2, held.go.set).start()
        return calling("search_memory", query="PIN", limit=1)

    agent, _ = agent_with(
        memory,
        script=["Noted.", search, forgetting_what_was_found, "Done."],
        tools=create_memory_tools(service),
    )
    say(agent, "My PIN is 4821", run_as("ana"))
    say(agent, "Forget my PIN", run_as("ana"))
    memory.flush()
    assert texts(service.list_items(ANA)) == ["Noted."]


@pytest.mark.slow
@pytest.mark.parametrize("save", ["now", "background"])
def test_a_script_that_exits_right_after_the_reply_has_stored_it(make_service, tmp_path, save):
    code = """
import sys, time
from concurrent.futures import ThreadPoolExecutor
from langchain_memu import MemoryService, MemuMiddleware
from langchain_memu.testing import HashingEmbeddings
from tests.support.agents import *

class Pooled(HashingEmbeddings):
    def embed_documents(self, texts):
        time.sleep(0.3)
        with ThreadPoolExecutor() as pool:
            return list(pool.map(self.embed_query, texts))

service = MemoryService(sys.argv[1], embeddings=Pooled())
memory = MemuMiddleware(service, save=sys.argv[2] == "now" or "background")
say(agent_with(memory)[0], "I row", run_as("ana"))
sys.exit()
"""
    result = run_python(code, tmp_path, save)
    assert (result.returncode, result.stderr) == (0, "")
    assert texts(make_service(path=tmp_path).list_items(ANA)) == ["I row", "Noted."]
