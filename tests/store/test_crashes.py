"""Real kills, a full disk, and failures inside a purge."""

import os
import sys

import pytest

from langchain_memu import StoreError
from tests.support import ANA, run_python, texts

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and resource limits")

FULL_DISK = """
import json, resource, sys
from langchain_memu import MemoryService, StoreError
from langchain_memu.testing import HashingEmbeddings

def allow(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

def listed():
    return [item["summary"] for item in service.list_items(user)]

def fails(call, *arguments):
    try:
        call(*arguments)
    except StoreError as error:
        return "room" in str(error)

def say(n):
    service.memorize_sync([f"{n} {k} " + "x" * 400 for k in range(10)], user=user)

user, path = {"user_id": "ana"}, sys.argv[1]
service = MemoryService(path, embeddings=HashingEmbeddings())
say(0)
allow(500_000)
failed = next(n for n in range(1, 99) if fails(say, n))
assert len(listed()) in (10 * failed, 10 * failed + 10)
allow(20_000)
assert fails(service.purge) and fails(service.export, path + ".jsonl", user)
allow(resource.RLIM_INFINITY)
say("room again")
before = listed()
service.close()
service = MemoryService(path, embeddings=HashingEmbeddings())
assert sorted(listed()) == sorted(before), (len(listed()), len(before))
say(failed)
assert len(listed()) == 10 * failed + 20
"""


@pytest.mark.slow
def test_a_killed_writer_leaves_whole_calls_and_a_store_that_opens():
    code = "from benchmarks.crashes import main; main()"
    only = ["--only=turns", "--only=forget", "--only=purge"]
    done = run_python(code, *only, "--kills=3", "--messages=60", "--batch=50")
    assert done.stdout.count("every check passed") == 3, done.stderr


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
def test_a_kill_while_the_index_is_saved_or_rebuilt_loses_nothing():
    code = "from benchmarks.crashes import main; main()"
    done = run_python(code, "--only=indexrewrite", "--only=recovery", "--kills=4", "--messages=60")
    assert done.stdout.count("every check passed") == 2, done.stderr
    assert "indexrewrite: 2 of 2 aimed kills hit, 2 left an index to rebuild" in done.stdout


@pytest.mark.slow
def test_a_full_disk_is_an_error_from_which_the_service_recovers(tmp_path):
    done = run_python(FULL_DISK, tmp_path / "store")
    assert done.returncode == 0, done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["store"]
    assert len(list(tmp_path.glob("store/memu-data-*"))) == 1


@pytest.mark.parametrize("moved", [False, True], ids=["before", "after"])
def test_a_purge_that_fails_at_the_switch_keeps_one_whole_copy(
    make_service, tmp_path, monkeypatch, moved
):
    service, replace = make_service(path=tmp_path), os.replace
    service.memorize_sync("I keep bees", user=ANA)

    def failing(*paths):
        if moved:
            replace(*paths)
        raise OSError("the disk went away")

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", failing)
        with pytest.raises(StoreError, match="went away"):
            service.purge()
    service.memorize_sync("I row", user=ANA)
    service.close()
    assert texts(make_service(path=tmp_path).list_items(ANA)) == ["I keep bees", "I row"]
