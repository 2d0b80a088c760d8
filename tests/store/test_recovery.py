"""A damaged vector index is rebuilt: on opening, or for a server by `langchain-memu repair`."""

import io
import json
import shutil
import sqlite3
import sys
from contextlib import closing

import chromadb
import numpy as np
import pytest
from click.testing import CliRunner

from langchain_memu import (
    ALL_SCOPES,
    ConfigError,
    MemoryService,
    MemuStore,
    ModelError,
    SmartMemoryManager,
    StoreError,
)
from langchain_memu.cli import main
from langchain_memu.testing import HashingEmbeddings
from tests.store.clients import on_server
from tests.store.damage import EMBEDDINGS, FILES, ID_MAP, damage, files, index_folder
from tests.support import ANA, BEN, run_python, texts
from tests.support.facts import fact_model
from tests.support.servers import chroma_server
from tests.test_formats import FIXTURES, contents, like, open_service

LONG = " ".join(f"Day {n} was calm." for n in range(400)) + " I bought an oboe."
WITH_EMBEDDINGS = "--embeddings-from=tests.store.damage:EMBEDDINGS"

FULL_DISK = """
import pathlib, resource, sys
from langchain_memu import MemoryService, StoreError
from tests.store.damage import EMBEDDINGS, files

path = pathlib.Path(sys.argv[1])
before = files(next(path.rglob("header.bin")).parent)
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]), resource.RLIM_INFINITY))
try:
    MemoryService(path, embeddings=EMBEDDINGS)
except StoreError as error:
    print(error)
assert files(next(path.rglob("header.bin")).parent) == before
"""


class Renamed(HashingEmbeddings):
    pass


def exported(service):
    """Every record with its vectors, which come from Chroma's index."""
    service.export(file := io.StringIO(), ALL_SCOPES)
    return sorted(file.getvalue().splitlines()[1:])


def reopened(path, embeddings=EMBEDDINGS):
    with MemoryService(path, embeddings=embeddings) as service:
        return exported(service)


def under_the_same_name(embed):
    embeddings = HashingEmbeddings(32)
    embeddings.embed_documents = embed
    return embeddings


def reversed_vectors(texts):
    return [vector[::-1] for vector in EMBEDDINGS.embed_documents(texts)]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A store with every kind of record in its saved index, and later writes in Chroma's log."""
    path = tmp_path_factory.mktemp("original")
    with MemoryService(path, embeddings=EMBEDDINGS, llm=fact_model()) as service:
        said = ["[home is Oslo]", LONG, "a secret", "I keep bees", "I row"]
        items = service.memorize_sync(said, user=ANA, conversation_id="c")["items"]
        ids = {item["summary"]: item["id"] for item in items}
        service.forget_sync(ANA, [ids["a secret"]])
        SmartMemoryManager(service).add_conversation_sync("Wifi?", "Free.", "ben", "desk")
        MemuStore(service, owner=1).put(("notes", "ana"), "diet", {"a": "No meat", "b": LONG})
        service.purge()  # Makes Chroma save its index.
        service.update_item(ids["I row"], ANA, summary="I sail")
        service.memorize_sync("I knit", user=BEN)
        expected = exported(service)
    kinds = {json.loads(line).get("record", {}).get("kind") for line in expected}
    assert kinds >= {"resource", "item", "summary", "forgotten", "pair", "entry"}
    return path, expected


@pytest.fixture
def store(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "store")


@pytest.fixture
def expected(original):
    return original[1]


@pytest.mark.parametrize(
    ("name", "how"),
    [
        *((name, how) for name in FILES for how in ("truncated", "deleted")),
        *((name, how) for name in FILES if name != "length.bin" for how in ("garbage", "zeroed")),
        (ID_MAP, "empty"),
        ("folder", "deleted"),
    ],
)
def test_a_damaged_index_is_rebuilt_once_with_every_vector(store, expected, caplog, name, how):
    damage(index_folder(store), name, how)
    with MemoryService(store, embeddings=EMBEDDINGS) as service:
        assert exported(service) == expected
        assert "I keep bees" in texts(service.retrieve_sync("keep bees", ALL_SCOPES))
        service.memorize_sync("I ski", user=BEN)
        after = exported(service)
    assert reopened(store) == after
    assert caplog.text.count("is damaged") == caplog.text.count("Rebuilt the vector index") == 1
    assert len(list(store.glob("memu-data-*/*"))) == 2  # SQLite's file and the index.


def test_a_healthy_store_is_not_rebuilt_and_embeds_nothing(store, expected, caplog):
    before = files(index_folder(store))
    assert reopened(store, under_the_same_name(None)) == expected
    assert files(index_folder(store)) == before
    assert caplog.text == ""


def test_vectors_that_survived_are_not_embedded_again(store, expected):
    damage(index_folder(store), "link_lists.bin", "deleted")
    assert reopened(store, under_the_same_name(None)) == expected


@pytest.mark.parametrize("stale", [FILES, [ID_MAP]], ids=["folder", "id map"])
def test_an_index_from_an_earlier_save_is_rebuilt(store, caplog, stale):
    folder = index_folder(store)
    old = files(folder)
    with MemoryService(store, embeddings=EMBEDDINGS) as service:
        service.forget_sync(ANA)
        service.memorize_sync([f"note {n}" for n in range(1000)], user=BEN)
        expected = exported(service)
    for name in stale:
        (folder / name).write_bytes(old[folder / name])
    assert reopened(store) == expected
    assert "Rebuilt" in caplog.text


def test_writes_that_are_only_in_chromas_log_are_kept(store, tmp_path):
    later = shutil.copytree(store, tmp_path / "later")
    with MemoryService(later, embeddings=EMBEDDINGS) as service:
        service.memorize_sync(["I ski", f"Again. {LONG}"], user=ANA)
        service.forget_sync(BEN)
        expected = exported(service)
    with closing(sqlite3.connect(next(store.rglob("chroma.sqlite3")))) as database, database:
        database.execute("ATTACH ? AS later", [str(next(later.rglob("chroma.sqlite3")))])
        database.execute("REPLACE INTO embeddings_queue SELECT * FROM later.embeddings_queue")
    damage(index_folder(store))
    assert reopened(store) == expected


def test_rows_that_are_not_records_are_kept_as_they_are(store):
    def rows(collection):
        found = collection.get(include=["metadatas", "documents", "embeddings"])
        assert np.isfinite(found["embeddings"]).all()
        return found["ids"], found["metadatas"], found["documents"]

    with chromadb.PersistentClient(index_folder(store).parent) as client:
        collection = client.get_collection("langchain-memu")
        collection.add(
            ["write-1", f"{'0' * 32}#1-1"],
            np.ones((2, 32)),
            [{"kind": "pending", "since": 1.5, "any": True}, {"kind": "item"}],
            ["a marker", "a part with no head"],
        )
        before = rows(collection)
    damage(index_folder(store), "folder")
    reopened(store)
    with chromadb.PersistentClient(index_folder(store).parent) as client:
        assert rows(client.get_collection("langchain-memu")) == before


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_damaged_store_of_any_released_format_opens_whole(fixture, tmp_path, caplog):
    shutil.copytree(fixture / "store", tmp_path, dirs_exist_ok=True)
    (index_folder(tmp_path) / ID_MAP).write_bytes(b"")
    with open_service(tmp_path) as service:
        expected = json.loads((fixture / "contents.json").read_bytes())
        assert like(contents(service), expected) == expected
        assert "oboe" in texts(service.retrieve_sync("oboe", ANA))[0]
    assert "Rebuilt" in caplog.text


@pytest.mark.parametrize("name", [ID_MAP, "data_level0.bin", "folder"])
@pytest.mark.parametrize(
    "other",
    [HashingEmbeddings(16), under_the_same_name(reversed_vectors)],
    ids=["other name", "same name"],
)
def test_another_embedder_is_refused_and_changes_nothing(store, expected, name, other):
    folder = index_folder(store)
    damage(folder, name)
    before = files(folder)
    with pytest.raises(ConfigError, match="other vectors"):
        reopened(store, other)
    assert files(folder) == before
    assert reopened(store) == expected


def test_the_same_embedder_under_another_name_is_accepted(store, expected):
    with MemoryService(store, embeddings=EMBEDDINGS) as service:
        service.purge()  # Leaves the vectors in the index alone, with nothing to name them.
    for _ in range(2):
        damage(index_folder(store))
        assert reopened(store, Renamed(32)) == expected


def test_with_no_vector_left_the_embedders_name_decides_and_the_log_says_so(store, caplog):
    with MemoryService(store, embeddings=EMBEDDINGS) as service:
        service.purge()  # Empties Chroma's log of records.
        expected = exported(service)
    damage(index_folder(store), "folder")
    with pytest.raises(ConfigError, match=r"HashingEmbeddings\(32\), and has no vector left"):
        reopened(store, Renamed(32))
    with pytest.raises(ConfigError, match="other vectors"):
        reopened(store, under_the_same_name(HashingEmbeddings(16).embed_documents))
    assert reopened(store) == expected
    assert "No vector is left to check the embedder" in caplog.text


def test_a_failing_embedder_leaves_the_damaged_files(store, expected):
    def fail_on_records(texts):
        if len(texts) > 3:
            raise ConnectionError("no route")
        return EMBEDDINGS.embed_documents(texts)

    damage(folder := index_folder(store), how="truncated")
    before = files(folder)
    with pytest.raises(ModelError, match=r"index .* is damaged.*no route"):
        reopened(store, under_the_same_name(fail_on_records))
    assert files(index_folder(store)) == before
    assert reopened(store) == expected


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_a_full_disk_leaves_the_damaged_files(store, expected):
    damage(index_folder(store), how="truncated")
    done = run_python(FULL_DISK, store, 100_000)
    assert done.returncode == 0, done.stderr
    assert "recover the vector index" in done.stdout and "room to write" in done.stdout
    assert reopened(store) == expected


def test_an_index_torn_by_a_failed_write_is_rebuilt_by_the_open_service(store, monkeypatch, caplog):
    def fail(*_, **__):
        damage(index_folder(store))
        raise OSError("No space left on device")

    with MemoryService(store, embeddings=EMBEDDINGS) as service:
        with monkeypatch.context() as patch, pytest.raises(StoreError, match="No space"):
            patch.setattr(chromadb.Collection, "upsert", fail)
            service.memorize_sync("I ski", user=BEN)
        service.memorize_sync("I ski", user=BEN)
        assert sorted(texts(service.list_items(BEN))) == ["I knit", "I ski"]
        expected = exported(service)
    assert reopened(store) == expected
    assert caplog.text.count("Rebuilt") == 1


def repair(*arguments):
    return CliRunner().invoke(main, ["repair", *map(str, arguments)])


@pytest.mark.slow
def test_repair_rebuilds_a_stopped_servers_memory_and_leaves_its_other_collections(
    make_service, tmp_path
):
    def add_collection(client, name):
        known = set(tmp_path.glob("*/header.bin"))
        collection = client.create_collection(name, metadata={"hnsw:sync_threshold": 2})
        collection.add(["a", "b"], [[1.0, 2.0], [3.0, 4.0]], documents=["one", "two"])
        return (set(tmp_path.glob("*/header.bin")) - known).pop().parent

    with chroma_server(tmp_path) as url, chromadb.HttpClient(url) as client:
        database = on_server(url=url, collection="langchain-memu")
        service = make_service(database_config=database, embeddings=EMBEDDINGS)
        service.memorize_sync([LONG, *(f"note {n}" for n in range(1000))], user=ANA)
        service.memorize_sync("I knit", user=BEN)
        expected, ours = exported(service), index_folder(tmp_path)
        healthy, torn = add_collection(client, "healthy"), add_collection(client, "torn")
    damage(ours)
    damage(torn)
    others = files(healthy) | files(torn)

    refused = repair(tmp_path, "--embeddings-from=tests.store.damage:OTHER_EMBEDDINGS")
    assert refused.exit_code == 1 and "other vectors" in refused.stdout
    done = repair(tmp_path, WITH_EMBEDDINGS)
    assert "healthy: Healthy.\nlangchain-memu: Rebuilt.\ntorn: Its vector index" in done.stdout
    assert done.exit_code == 1 and "Not repaired: torn." in done.stderr
    assert files(healthy) | files(torn) == others

    with chroma_server(tmp_path, int(url.rpartition(":")[2])), chromadb.HttpClient(url) as client:
        assert exported(service) == expected
        service.memorize_sync("I keep bees", user=BEN)
        assert texts(service.retrieve_sync("I keep bees", ALL_SCOPES))[0] == "I keep bees"
        assert client.get_collection("healthy").query([[3.0, 4.0]])["documents"] == [["two", "one"]]
        client.delete_collection("torn")
    again = repair(tmp_path, WITH_EMBEDDINGS)
    assert (again.exit_code, again.stdout) == (0, "healthy: Healthy.\nlangchain-memu: Healthy.\n")


def test_repair_changes_nothing_if_the_directory_is_written_to_meanwhile(store, monkeypatch):
    def embed_while_a_server_writes(texts):
        with closing(sqlite3.connect(folder.parent / "chroma.sqlite3")) as database, database:
            database.execute("INSERT INTO acquire_write (lock_status) VALUES (1)")
        return HashingEmbeddings(32).embed_documents(texts)

    damage(folder := index_folder(store))
    before = files(folder)
    monkeypatch.setattr(EMBEDDINGS, "embed_documents", embed_while_a_server_writes)
    done = repair(folder.parent, WITH_EMBEDDINGS)
    assert done.exit_code == 1 and "Stop the Chroma server" in done.stdout
    assert files(folder) == before


def test_repair_says_what_is_wrong_with_its_arguments(store):
    assert "repairs itself when it is opened" in repair(store, WITH_EMBEDDINGS).stderr
    assert "PYTHONPATH" in repair(store, "--embeddings-from=nowhere:model").stderr
    assert repair(store, WITH_EMBEDDINGS, "--embeddings=model").exit_code == 2
