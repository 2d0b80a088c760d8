"""A real Chroma server: the behaviour tests, several processes, a restart, and Cloud's quotas."""

import io
import socket
import subprocess
import sys
from contextlib import ExitStack
from unittest import mock

import chromadb
import httpx
import numpy as np
import pytest
from langgraph.store.base import PutOp
from pydantic import create_model

from langchain_memu import ALL_SCOPES, MemuStore, SmartMemoryManager, StoreError, UserConfig
from langchain_memu.testing import HashingEmbeddings
from tests.memorize import test_conversations, test_forget
from tests.store.clients import Watched, on_server
from tests.support import ANA, ROOT, texts
from tests.support.facts import fact_model
from tests.support.servers import chroma_server, free_port

BEHAVIOURS = [
    test_conversations.test_turns_append_to_one_resource,
    test_conversations.test_a_known_id_adds_nothing_and_changed_text_is_an_edit,
    test_conversations.test_only_an_overlap_with_the_tail_is_skipped,
    test_conversations.test_the_same_words_at_another_time_are_kept,
    test_conversations.test_repeating_a_call_without_a_conversation_only_moves_its_time_forward,
]
WITH_A_MODEL = [
    test_forget.test_a_reply_that_rewords_the_message_goes_and_the_users_other_words_stay,
    test_forget.test_forgetting_a_fact_brings_back_the_one_it_superseded,
    test_forget.test_forgetting_a_session_clears_it_from_summaries_and_keeps_what_others_said,
    test_forget.test_a_resource_is_forgotten_whole_and_can_be_stored_again_on_purpose,
    test_forget.test_an_id_from_another_scope_does_not_exist,
    test_forget.test_an_edit_replaces_the_facts_of_the_old_text,
    test_forget.test_an_updated_message_drops_its_facts_and_survives_a_resent_thread,
    test_forget.test_an_updated_fact_keeps_its_place_and_its_count,
]

# Each process writes, then checks that it sees all that any process had acknowledged by then.
WORKER = """
import sys
from pathlib import Path
from langchain_memu import MemoryService, MemuStore, SmartMemoryManager
from langchain_memu.testing import HashingEmbeddings

url, name, board = sys.argv[1], sys.argv[2], Path(sys.argv[3])
store = {"provider": "chroma", "url": url, "collection": "processes"}
service = MemoryService(embeddings=HashingEmbeddings(16), database_config={"metadata_store": store})
user, pairs, entries = {"user_id": "ana"}, SmartMemoryManager(service), MemuStore(service, owner=0)
print("ready", flush=True)
input()
for n in range(8):
    text = f"{name}{n}"
    ids = [service.memorize_sync([text], user=user, conversation_id="c")["items"][0]["id"]]
    service.memorize_sync(f"all say {n}", user=user)
    ids.append(pairs.add_conversation_sync(text, "Yes.", "ana", "agent"))
    pairs.review_sync(ids[1], "ana", 1.0, share=n % 2 == 0)
    entries.put(("ana",), text, {"n": n})
    if n % 3 == 0:
        assert service.forget_sync(user, ids) == 2
        entries.delete(("ana",), text)
    (board / f"{'gone' if n % 3 == 0 else 'kept'}.{text}").touch()
    kept, gone = ({p.suffix[1:] for p in board.glob(kind)} for kind in ("kept.*", "gone.*"))
    for seen in (
        {item["summary"] for item in service.list_items(user)},
        {p["query"] for p in pairs.get_smart_filtered_memories_sync("a", "ana", "agent", limit=99)},
        {entry.key for entry in entries.search(("ana",), limit=99)},
    ):
        assert kept <= seen and not gone & seen, (kept - seen, gone & seen)
"""


@pytest.fixture(scope="module")
def http_client(chroma_url):
    with chromadb.HttpClient(chroma_url) as client:
        yield client


@pytest.mark.parametrize("behaviour", BEHAVIOURS + WITH_A_MODEL, ids=lambda test: test.__name__[5:])
def test_a_server_behaves_as_an_embedded_store(make_service, http_client, behaviour):
    llm = fact_model() if behaviour in WITH_A_MODEL else None
    behaviour(make_service(llm=llm, database_config=on_server(client=Watched(http_client))))


@pytest.mark.slow
def test_three_processes_see_each_others_writes_and_deletions(make_service, chroma_url, tmp_path):
    database = on_server(url=chroma_url, collection="processes")
    service = make_service(embeddings=HashingEmbeddings(16), database_config=database)
    assert service.list_items(ANA) == []
    with ExitStack() as running:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": ROOT}
        workers = [
            running.enter_context(
                subprocess.Popen([sys.executable, "-c", WORKER, chroma_url, n, tmp_path], **pipes)
            )
            for n in "abc"
        ]
        for worker in workers:
            running.callback(worker.kill)
            assert worker.stdout.readline().strip() == b"ready"
        for worker in workers:
            worker.stdin.write(b"\n")
            worker.stdin.close()
        assert [worker.wait(120) for worker in workers] == [0, 0, 0]
    own = [f"{name}{n}" for name in "abc" for n in range(8) if n % 3]
    assert sorted(texts(service.list_items(ANA))) == sorted(
        own + [f"all say {n}" for n in range(8)]
    )
    assert len(SmartMemoryManager(service).list_conversations("ana")) == len(own)


@pytest.mark.slow
def test_a_service_fails_while_its_server_is_down_and_then_recovers(make_service, tmp_path):
    port = free_port()
    with chroma_server(tmp_path, port) as url:
        service = make_service(database_config=on_server(url=url))
        service.memorize_sync("I keep bees", user=ANA)
    for call in (lambda: service.memorize_sync("lost", user=ANA), lambda: service.list_items(ANA)):
        with pytest.raises(StoreError, match="server is up"):
            call()
    with chroma_server(tmp_path, port):
        service.memorize_sync("I row", user=ANA)
        assert texts(service.list_items(ANA)) == ["I keep bees", "I row"]
        assert texts(service.retrieve_sync("bees", ALL_SCOPES))[0] == "I keep bees"


@pytest.mark.slow
@pytest.mark.parametrize("budget", [512, 0])
def test_the_largest_records_and_scopes_stay_within_clouds_quotas(join, budget):
    fields = {letter * 30: (str, ...) for letter in "abcdef"}
    user = dict.fromkeys(fields, "🐝" * 512)
    options = {"batch": 5461, "user_config": UserConfig(model=create_model("Wide", **fields))}
    service, file = join(budget=budget, llm=fact_model(), **options), io.BytesIO()
    service.memorize_sync(["🐝" * 5000, "[pet is cat]"], user=user)
    assert "pet is cat" in texts(service.retrieve_sync("pet cat", user))
    count = service.export(file, user)
    assert service.forget_sync(user) == 3
    service.purge()
    assert service.restore(io.BytesIO(file.getvalue())) == count
    assert len(service.list_items(user)) == 3


@pytest.mark.slow
def test_many_records_and_namespaces_stay_within_clouds_quotas(join):
    service = join(batch=5461)
    entries = MemuStore(service, owner=1, index=False)
    service.memorize_sync([f"note {n}" for n in range(305)], user=ANA)
    for value in (1, 2):
        entries.batch([PutOp((f"n{n}", "ana"), "key", {"value": value}) for n in range(305)])
    assert len(entries.search((), filter={"value": 2}, limit=999)) == 305
    assert len(join(batch=5461).list_items(ANA)) == 305
    assert service.forget_sync(ANA) == 610
    assert entries.list_namespaces() == service.list_items(ANA) == []


def test_a_server_that_never_answers_is_an_error(make_service, monkeypatch):
    monkeypatch.setattr("langchain_memu.store.chroma.connection._SERVER_TIMEOUT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(StoreError, match="timed out"):
            make_service(database_config=on_server(url=url))


def test_a_large_write_of_wide_vectors_fits_a_servers_requests(make_service, chroma_url):
    class Wide(HashingEmbeddings):
        def embed_query(self, text):
            return np.random.default_rng(len(text)).random(4096)

    service = make_service(embeddings=Wide(), database_config=on_server(url=chroma_url))
    sizes, send = [], httpx.Client.send

    def measured(client, request, **options):
        sizes.append(len(request.content))
        if len(request.content) > 2**20:  # Chroma would take long to index it.
            raise httpx.ConnectError("enough")
        return send(client, request, **options)

    with mock.patch.object(httpx.Client, "send", measured), pytest.raises(StoreError):
        service.memorize_sync([f"note {n}" for n in range(2000)], user=ANA)
    assert 2**20 < max(sizes) < 40 * 2**20
