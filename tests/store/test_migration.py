import json
import shutil
import sys
import uuid

import chromadb
import pytest

from langchain_memu import ConfigError, MemoryService
from langchain_memu.testing import HashingEmbeddings
from tests.store.clients import on_server
from tests.support import ANA, ROOT, run_python, texts
from tests.test_formats import contents, like, open_service

OLD = ROOT / "tests/fixtures/format-1"
MIGRATED = {"memu_format": 2, "memu_rows_format": 2, "memu_owner": "user_id"}

# Forks before Chroma starts, so that one interpreter serves for every kill.
KILL_AT_EACH_WRITE = """
import itertools, os, pathlib, shutil, signal, sys
from chromadb.api.models.Collection import Collection
from tests.test_formats import open_service

def deadly(function):
    def call(*arguments, **options):
        next(moments) == limit and os.kill(os.getpid(), signal.SIGKILL)
        function(*arguments, **options)
        next(moments) == limit and os.kill(os.getpid(), signal.SIGKILL)
    return call

Collection.modify = deadly(Collection.modify)
pathlib.Path.replace = deadly(pathlib.Path.replace)
for limit in itertools.count():
    moments, path = itertools.count(), shutil.copytree(sys.argv[1], f"{sys.argv[2]}/{limit}")
    if not os.fork():
        open_service(path).close()
        os._exit(0)
    if os.wait()[1] != signal.SIGKILL:
        break
"""


def is_whole(service):
    expected = json.loads((OLD / "contents.json").read_bytes())
    return like(contents(service), expected) == expected


def formats(path):
    marker = json.loads((path / "memu.json").read_text())
    with chromadb.PersistentClient(path / f"memu-data-{marker['generation']}") as client:
        return marker["format"], client.list_collections()[0].metadata


def test_a_directory_is_migrated_on_opening_and_stays_so_after_a_purge(tmp_path):
    shutil.copytree(OLD / "store", tmp_path, dirs_exist_ok=True)
    open_service(tmp_path).close()
    assert formats(tmp_path) == (2, MIGRATED)
    with open_service(tmp_path) as service:
        service.purge()
        assert is_whole(service)
    marker, metadata = formats(tmp_path)
    assert (marker, metadata["memu_format"]) == (2, 2)


def test_a_store_that_is_refused_is_not_migrated(tmp_path):
    shutil.copytree(OLD / "store", tmp_path, dirs_exist_ok=True)
    with pytest.raises(ConfigError, match="other vectors"):
        MemoryService(tmp_path, embeddings=HashingEmbeddings())
    assert formats(tmp_path) == (1, {"memu_format": 1, "memu_owner": "user_id"})


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_a_migration_that_is_killed_at_any_write_is_finished_by_the_next_opening(tmp_path):
    assert run_python(KILL_AT_EACH_WRITE, OLD / "store", tmp_path).stderr == ""
    paths = list(tmp_path.iterdir())
    assert len(paths) == 7  # Before and after each of three writes, and once unharmed.
    for path in paths:
        with open_service(path) as service:
            assert is_whole(service)
        assert formats(path) == (2, MIGRATED)


@pytest.mark.parametrize("by", ["url", "client"])
def test_a_servers_collection_is_migrated_and_keeps_its_other_metadata(chroma_url, by):
    name, own = uuid.uuid4().hex, {"team": "support"}
    with chromadb.HttpClient(chroma_url) as client:
        database = on_server(collection=name, **{by: chroma_url if by == "url" else client})
        with open_service(database_config=database) as service:
            service.restore(OLD / "export.jsonl")
        client.get_collection(name).modify(
            metadata=own | {"memu_format": 1, "memu_owner": "user_id"}
        )
        with open_service(database_config=database) as service:
            assert is_whole(service)
        assert client.get_collection(name).metadata == own | MIGRATED


def test_the_large_writes_of_format_1_are_settled_as_they_stood(chroma_url):
    name, said = uuid.uuid4().hex, ["added", "half added", "removed", "half removed", "plain"]
    database = on_server(collection=name, url=chroma_url)
    with open_service(database_config=database) as service:
        ids = [item["id"] for item in service.memorize_sync(said, user=ANA)["items"]]
    labels = [
        {"stamp": None, "staged.write-done": True},
        {"stamp": None, "staged.write-dead": True},
        {"doomed.write-done": True},
        {"doomed.write-dead": True},
        {"w.0123": "run:1:0"},
    ]
    with chromadb.HttpClient(chroma_url) as client:
        rows = client.get_collection(name)
        rows.update(ids, metadatas=labels)
        vector = rows.get(ids[:1], include=["embeddings"])["embeddings"]
        rows.add(["write-dead"], vector, [{"kind": "pending", "since": 0.0}])
        rows.modify(metadata={"memu_format": 1, "memu_owner": "user_id"})
        with open_service(database_config=database) as service:
            assert texts(service.list_items(ANA)) == ["added", "half removed", "plain"]
        keys = {key for metadata in rows.get()["metadatas"] for key in metadata}
        assert {key for key in keys if "." in key} == {"scope.user_id"}


def test_an_export_says_that_it_has_the_new_format(service, tmp_path):
    service.export(tmp_path / "backup", ANA)
    assert json.loads((tmp_path / "backup").read_text().splitlines()[0])["version"] == 2
