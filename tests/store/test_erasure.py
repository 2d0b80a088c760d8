import platform
from concurrent.futures import ThreadPoolExecutor

import pytest
from chromadb.api.models.Collection import Collection

from langchain_memu import MemuStore, SmartMemoryManager, StoreError
from tests.support import ANA, BEN, run_python, texts
from tests.support.facts import everything, fact_model

PURGING = """
import io, sys
from pathlib import Path
from langchain_memu import MemoryService
from langchain_memu.testing import HashingEmbeddings

def look(service):
    files = [path for path in Path(sys.argv[1]).rglob("*") if path.is_file()]
    print(any(b"Z" * 8 in path.read_bytes() for path in files))
    service.export(file := io.StringIO(), {"user_id": "ana"})
    return file.getvalue()

with MemoryService(sys.argv[1], embeddings=HashingEmbeddings(16)) as service:
    service.memorize_sync("I keep bees", user={"user_id": "ana"})
    before = look(service)
    service.purge()
    assert look(service) == before
with MemoryService(sys.argv[1], embeddings=HashingEmbeddings(16)) as service:
    assert look(service) == before
"""


def files_with(folder, word):
    return [p.name for p in folder.rglob("*") if p.is_file() and word.encode() in p.read_bytes()]


@pytest.mark.parametrize("by_id", [True, False])
def test_after_forget_and_purge_the_text_is_in_no_file(make_service, tmp_path, by_id):
    service, owner = make_service(path=tmp_path, llm=fact_model()), {"user_id": "quentin"}
    secret = "Nothing much happened. " * 300 + "[password is xylophone] 秘密口令"
    item = service.memorize_sync(secret, user=owner, conversation_id="c")["items"][0]
    service.memorize_sync(["[pet is cat]", "Nothing much. " * 400], user=BEN)
    before = everything(service, BEN)
    service.forget_sync(owner, [item["id"]] if by_id else None)
    assert files_with(tmp_path, "xylophone")

    service.purge()
    assert [files_with(tmp_path, word) for word in ("xylophone", "秘密口令", "quentin")] == [
        [],
        [],
        [],
    ]
    assert everything(service, BEN) == before
    service.memorize_sync("I row", user=ANA)
    service.close()
    reopened = make_service(path=tmp_path, llm=fact_model())
    assert (everything(reopened, BEN), texts(reopened.list_items(ANA))) == (before, ["I row"])


def test_pairs_entries_and_replaced_text_are_erased_too(make_service, tmp_path):
    service = make_service(path=tmp_path)
    pairs, entries = SmartMemoryManager(service), MemuStore(service, owner=0)
    pair = pairs.add_conversation_sync("Where is the marimba?", "In the cellar.", "quentin", "a")
    pairs.review_sync(pair, "quentin", 1.0, corrected_response="In the attic.", share=True)
    entries.put(("quentin",), "instrument", {"text": "Nothing much. " * 400 + "harpsichord"})
    entries.put(("ben",), "pet", {"text": "Nothing much. " * 400 + "tarantula"})
    entries.put(("ben",), "pet", {"text": "cat"})
    item = service.memorize_sync("I play the bassoon", user=BEN)["items"][0]
    service.update_item(item["id"], BEN, summary="I row")
    service.forget_sync(BEN, [service.history(item["id"], BEN)[0]["id"]])
    assert service.forget_sync({"user_id": "quentin"}) == 2

    words = "marimba cellar attic instrument harpsichord quentin tarantula bassoon".split()
    assert all(files_with(tmp_path, word) for word in words)
    service.purge()
    assert [word for word in words if files_with(tmp_path, word)] == []
    assert entries.get(("ben",), "pet").value == {"text": "cat"}


@pytest.mark.slow
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc's MALLOC_PERTURB_")
def test_a_purge_leaves_none_of_the_processs_stray_memory_in_a_file(tmp_path, monkeypatch):
    monkeypatch.setenv("MALLOC_PERTURB_", str(0xFF ^ ord("Z")))  # Fresh memory is all "Z".
    done = run_python(PURGING, tmp_path)
    assert done.stdout.split()[1:] == ["False", "False"], done.stderr
    assert done.returncode == 0, done.stderr


def test_writes_and_reads_during_a_purge_lose_nothing(make_service, tmp_path):
    service = make_service(path=tmp_path)

    def work(n):
        if n % 10 == 5:
            service.purge()
        service.memorize_sync(f"note {n}", user={"user_id": n % 3})
        assert f"note {n}" in texts(service.list_items({"user_id": n % 3}))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(30)))
    service.close()
    assert len(make_service(path=tmp_path).list_items({"user_id__in": [0, 1, 2]})) == 30


def test_purging_a_server_says_what_it_cannot_reach(make_service, chroma_url, caplog):
    store = {"provider": "chroma", "url": chroma_url, "collection": "purging"}
    service = make_service(database_config={"metadata_store": store})
    service.memorize_sync("Nothing much. " * 400, user=ANA)
    service.purge()
    assert "server's files" in caplog.text
    assert len(service.list_items(ANA)) == 1


@pytest.mark.parametrize("torn_replies", [2, 100])
def test_a_read_that_finds_a_row_before_its_vector_is_repeated(
    make_service, tmp_path, monkeypatch, torn_replies
):
    with make_service(path=tmp_path) as writer:
        writer.memorize_sync("I keep bees.", user=ANA)
    service, get, left = make_service(path=tmp_path), Collection.get, iter(range(torn_replies))

    def without_the_last_vector(collection, **request):
        reply = get(collection, **request)
        if "embeddings" in request["include"] and next(left, None) is not None:
            reply["embeddings"] = reply["embeddings"][:-1]
        return reply

    monkeypatch.setattr(Collection, "get", without_the_last_vector)
    if torn_replies == 2:
        assert texts(service.retrieve_sync("bees", ANA)) == ["I keep bees."]
    else:
        with pytest.raises(StoreError, match=r"vectors for .* rows. Repeat the call"):
            service.retrieve_sync("bees", ANA)
