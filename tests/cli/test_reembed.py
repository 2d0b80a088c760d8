import io
import json
import shutil
import uuid

import chromadb
import pytest
from pydantic import BaseModel

from langchain_memu import ALL_SCOPES, ConfigError, UserConfig
from langchain_memu.testing import HashingEmbeddings
from tests.store.clients import on_server
from tests.store.damage import EMBEDDINGS
from tests.support import ANA, ROOT, run_python, texts
from tests.support.facts import fact_model
from tests.test_backup import LONG, pairs_and_entries, stock
from tests.test_formats import FrozenEmbeddings

TO_NEW = ["--embeddings-from", "tests.store.damage:EMBEDDINGS"]
KILLED = """
import os, pkgutil, sys
from langchain_memu.cli import main

owner, name = pkgutil.resolve_name(sys.argv[1]), sys.argv[2]
original, left = getattr(owner, name), int(sys.argv[3])

def dying(*arguments, **keywords):
    global left
    result, left = original(*arguments, **keywords), left - 1
    return result if left else os._exit(9)

setattr(owner, name, dying)
main(["reembed", *sys.argv[4:]])
"""
COMMIT = "langchain_memu.store.commit.records:RecordStore", "commit"
RENAME = "chromadb.api.models.Collection:Collection", "modify"


@pytest.fixture(params=["directory", "server"])
def place(request, tmp_path):
    """A store, as the service's arguments and as the command's."""
    if request.param == "directory":
        return {"path": tmp_path / "store"}, ["--path", tmp_path / "store"]
    url, name = request.getfixturevalue("chroma_url"), uuid.uuid4().hex
    config = {"database_config": on_server(url=url, collection=name)}
    return config, ["--url", url, "--collection", name]


def records(service, *left_out):
    service.export(file := io.StringIO(), ALL_SCOPES)
    found = (json.loads(line)["record"] for line in file.getvalue().split("\n")[1:-2])
    return {r["id"]: {key: r[key] for key in r if key not in left_out} for r in found}


def test_every_record_moves_and_is_found_by_the_new_embedder(cli, make_service, place):
    opened, named = place
    with stock(make_service(llm=fact_model(), **opened)) as old:
        old.remember_sync("I row", user=ANA, metadata={"n": 1}, expires_at="2099-01-01")
        before, others = records(old), pairs_and_entries(old)
    assert {"forgotten", "pair", "entry", "item", "resource"} <= {
        r["kind"] for r in before.values()
    }
    with pytest.raises(ConfigError, match="langchain-memu reembed"):
        make_service(embeddings=EMBEDDINGS, **opened)

    for _ in range(2):
        done = cli("reembed", *named, *TO_NEW, "--keep-categories")
        assert f"Moved {len(before)} records" in done.stdout
    with pytest.raises(ConfigError):
        make_service(**opened)
    new = make_service(embeddings=EMBEDDINGS, **opened)
    assert records(new) == before
    assert pairs_and_entries(new)[:2] == others[:2]
    assert texts(new.retrieve_sync("I row", ANA, item={"ranking": "similarity"}))[0] == "I row"
    new.memorize_sync(["a secret", LONG], user=ANA, conversation_id="c")
    assert "a secret" not in texts(new.list_items(ANA))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("place", "after"),
    [
        ("directory", (*COMMIT, 1)),
        ("directory", ("langchain_memu.store.chroma.directory:Directory", "adopt_spare", 1)),
        ("server", (*COMMIT, 1)),
        ("server", (*RENAME, 1)),
        ("server", (*RENAME, 2)),
    ],
    indirect=["place"],
)
def test_a_killed_move_is_repeated_and_leaves_no_copy(cli, make_service, place, after):
    opened, named = place
    with make_service(**opened) as old:
        old.memorize_sync([f"message {n}" for n in range(40)], user=ANA)
        before = records(old, "categories")
    assert run_python(KILLED, *after, *named, *TO_NEW).returncode == 9
    if after == (*RENAME, 1):
        make_service(**opened).close()  # A worker that starts now makes an empty collection.
    cli("reembed", *named, *TO_NEW)
    assert records(make_service(embeddings=EMBEDDINGS, **opened), "categories") == before
    if "path" in opened:
        assert len(list(opened["path"].glob("memu-data-*"))) == 1
    else:
        with chromadb.HttpClient(
            named[1], settings=chromadb.Settings(anonymized_telemetry=False)
        ) as client:
            assert [c.name for c in client.list_collections() if named[3] in c.name] == [named[3]]


def while_embedding(monkeypatch, action):
    def embed(texts):
        if "I keep bees" in texts:
            action()
        return HashingEmbeddings(32).embed_documents(texts)

    monkeypatch.setattr(EMBEDDINGS, "embed_documents", embed)


def test_a_failing_embedder_changes_nothing(cli, make_service, place, monkeypatch):
    with make_service(**place[0]) as old:
        old.memorize_sync("I keep bees", user=ANA)
    while_embedding(monkeypatch, lambda: 1 / 0)
    assert "ZeroDivisionError" in cli("reembed", *place[1], *TO_NEW, code=1).stderr
    assert texts(make_service(**place[0]).retrieve_sync("bees", ANA)) == ["I keep bees"]


@pytest.mark.parametrize("place", ["server"], indirect=True)
def test_a_write_during_the_move_stops_it(cli, make_service, place, monkeypatch):
    worker = make_service(**place[0])
    worker.memorize_sync("I keep bees", user=ANA)
    while_embedding(monkeypatch, lambda: worker.memorize_sync("I row", user=ANA))
    assert "was written to" in cli("reembed", *place[1], *TO_NEW, code=1).stderr
    assert len(make_service(**place[0]).list_items(ANA)) == 2


def test_a_missing_store_or_embedder_is_refused(cli, place):
    assert " no " in cli("reembed", *place[1], *TO_NEW, code=1).stderr
    assert "Name the new embedder" in cli("reembed", *place[1], code=2).stderr


def test_a_model_that_cannot_load_leaves_an_old_store_unmigrated(cli, tmp_path):
    old = shutil.copytree(ROOT / "tests/fixtures/format-1/store", tmp_path / "old")
    (tmp_path / "empty").mkdir()
    before = [file.read_bytes() for file in old.rglob("chroma.sqlite3")]
    cli("reembed", "--path", "old", "--embeddings", "empty", code=1)
    assert [file.read_bytes() for file in old.rglob("chroma.sqlite3")] == before != []


def test_categories_follow_the_new_embedder_unless_they_are_the_applications(cli, make_service):
    class Tenant(BaseModel):
        org_id: str

    said, acme = ["my job at the company", "my sister and her kids"], {"org_id": "acme"}

    def categories(path, embeddings, **config):
        scopes = UserConfig(model=Tenant)
        with make_service(
            path=path, embeddings=embeddings, user_config=scopes, memorize_config=config
        ) as service:
            service.memorize_sync(said, user=acme, conversation_id="c")
            return [r["categories"] for r in records(service).values() if r["kind"] == "item"]

    before = categories("usual", HashingEmbeddings())
    cli("reembed", "--path", "usual", *TO_NEW)
    fresh = categories("fresh", EMBEDDINGS)
    assert before != categories("usual", EMBEDDINGS) == fresh

    before = categories("own", HashingEmbeddings(), categories=[{"name": "job"}, {"name": "kids"}])
    cli("reembed", "--path", "own", *TO_NEW)
    assert categories("own", EMBEDDINGS) == before


def test_a_store_of_the_first_format_moves(cli, make_service, tmp_path):
    for name in ("kept", "moved"):
        shutil.copytree(ROOT / "tests/fixtures/format-1/store", tmp_path / name)
    cli("reembed", "--path", "moved", *TO_NEW, "--keep-categories")
    kept = make_service(path="kept", embeddings=FrozenEmbeddings())
    assert records(make_service(path="moved", embeddings=EMBEDDINGS)) == records(kept)
