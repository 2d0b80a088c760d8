import gc
import json

import chromadb
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from langchain_memu import ConfigError, MemoryService, StoreError
from langchain_memu.testing import HashingEmbeddings
from tests.store.clients import on_server
from tests.support import ANA, run_python, texts
from tests.support.servers import free_port

READ = """
import sys
from langchain_memu import MemoryService
from langchain_memu.testing import HashingEmbeddings
service = MemoryService(sys.argv[1], embeddings=HashingEmbeddings())
print(service.retrieve_sync("bees", {"user_id": "ana"})["items"][0]["summary"])
"""


@pytest.mark.slow
def test_a_second_process_is_refused_until_the_last_service_closes(make_service, tmp_path):
    first, second = make_service(path=tmp_path), make_service(path=tmp_path / ".." / tmp_path.name)
    first.memorize_sync("I keep bees", user=ANA)
    first.close()
    assert texts(second.list_items(ANA)) == ["I keep bees"]
    refused = run_python(READ, tmp_path)
    assert "StoreError" in refused.stderr
    assert "Chroma server" in refused.stderr
    second.close()
    assert run_python(READ, tmp_path).stdout.strip() == "I keep bees"


@pytest.mark.slow
def test_a_dropped_service_frees_its_directory(tmp_path):
    MemoryService(tmp_path, embeddings=HashingEmbeddings()).memorize_sync("I keep bees", user=ANA)
    gc.collect()
    assert run_python(READ, tmp_path).stdout.strip() == "I keep bees"


@pytest.mark.parametrize("still_open", [False, True])
@pytest.mark.parametrize("size", [384, 16])
def test_another_embedder_is_refused_by_name(make_service, tmp_path, still_open, size):
    service = make_service(path=tmp_path)
    service.memorize_sync("I keep bees", user=ANA)
    if not still_open:
        service.close()
    with pytest.raises(ConfigError, match=r"HashingEmbeddings.*DeterministicFake.*restore"):
        make_service(path=tmp_path, embeddings=DeterministicFakeEmbedding(size=size))
    assert texts(make_service(path=tmp_path).list_items(ANA)) == ["I keep bees"]


def test_another_embedder_under_the_same_name_is_refused_on_first_use(make_service, tmp_path):
    with make_service(path=tmp_path) as service:
        service.memorize_sync("I keep bees", user=ANA)
    impostor = HashingEmbeddings()
    impostor.embed_query = DeterministicFakeEmbedding(size=384).embed_query
    with pytest.raises(ConfigError, match="other vectors"):
        make_service(path=tmp_path, embeddings=impostor).memorize_sync("I row", user=ANA)


def test_a_newer_format_is_refused_untouched(make_service, tmp_path):
    with make_service(path=tmp_path) as service:
        service.memorize_sync("I keep bees", user=ANA)
    (tmp_path / "memu.json").write_text(json.dumps({"format": 99}))

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = files()
    with pytest.raises(StoreError, match=r"format 99.*Upgrade"):
        make_service(path=tmp_path)
    assert files() == before


def test_a_lost_marker_is_an_error_and_deletes_nothing(make_service, tmp_path):
    make_service(path=tmp_path).close()
    (tmp_path / "memu.json").unlink()
    with pytest.raises(StoreError, match="missing or damaged"):
        make_service(path=tmp_path)
    assert list(tmp_path.rglob("chroma.sqlite3"))


def test_a_directory_takes_no_second_collection_that_a_purge_would_drop(make_service, tmp_path):
    with pytest.raises(ConfigError, match="another path"):
        make_service(database_config=on_server(path=tmp_path, collection="other"))


def test_a_path_that_is_a_file_is_an_error(make_service, tmp_path):
    (tmp_path / "file").write_text("x")
    with pytest.raises(StoreError):
        make_service(path=tmp_path / "file")


def test_a_server_is_reached_by_url_or_by_a_client_that_stays_open(make_service, chroma_url):
    by_url = make_service(database_config=on_server(url=chroma_url, collection="opening"))
    by_url.memorize_sync("I keep bees", user=ANA)
    with chromadb.HttpClient(chroma_url) as client:
        with make_service(
            database_config=on_server(client=client, collection="opening")
        ) as service:
            assert texts(service.retrieve_sync("bees", ANA)) == ["I keep bees"]
        assert client.heartbeat()


@pytest.mark.parametrize(
    ("metadata", "message"), [(None, "not a"), ({"memu_format": 99}, "Upgrade")]
)
def test_a_foreign_or_newer_collection_is_refused(make_service, tmp_path, metadata, message):
    with chromadb.PersistentClient(tmp_path) as client:
        client.create_collection("langchain-memu", metadata=metadata)
        with pytest.raises(StoreError, match=message):
            make_service(database_config=on_server(client=client, collection="langchain-memu"))


def test_a_new_collection_says_that_its_rows_need_no_migration(make_service, chroma, monkeypatch):
    monkeypatch.delattr(chromadb.Collection, "modify")
    database = on_server(client=chroma)
    make_service(database_config=database)
    found = chroma.get_collection(database["metadata_store"]["collection"]).metadata
    assert found["memu_rows_format"] == found["memu_format"]


def test_a_server_that_is_down_is_an_error(make_service):
    with pytest.raises(StoreError, match="server is up"):
        make_service(database_config=on_server(url=f"http://127.0.0.1:{free_port()}"))
