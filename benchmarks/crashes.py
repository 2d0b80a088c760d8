"""Kills a process that is writing to a store, and checks what it leaves.

    python -m benchmarks.crashes --kills 200 --messages 100 --batch 50

Half of the kills fall at random moments of ordinary calls. The rest are aimed at the rewrite of
Chroma's vector index, at its recovery and at the migration, which needs Linux. This process never
opens Chroma, so that it can fork children that have nothing left to import.
"""

import argparse
import gc
import io
import json
import logging
import os
import random
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from langchain_core.embeddings import Embeddings

from benchmarks.kills import CLOSED, MODIFIED, MOVED_IN, MOVED_OUT, Say, die_on, in_child
from langchain_memu import ALL_SCOPES, MemoryService
from langchain_memu.domain.scope import Filter
from langchain_memu.engine import engine_of
from langchain_memu.models.embedder import Embedder
from langchain_memu.store import store
from langchain_memu.store.chroma import embedded
from langchain_memu.store.chroma.recovery import rebuild
from langchain_memu.store.chroma.recovery.index_files import ID_MAP
from langchain_memu.testing import HashingEmbeddings
from tests.test_formats import FIXTURES, FrozenEmbeddings, contents, like, open_service

Timed = Callable[[Callable], Callable]
"""Wraps the function inside which a kill should land."""
Trigger = tuple[Path, int]
"""A file and the event on it at which to die."""

KEEPER, LARGE = {"user_id": "keeper"}, {"user_id": "large"}
KEPT = ["I keep bees", "A long and quiet day. " * 300]
SECRET = "xylophone"
EMBEDDINGS = HashingEmbeddings(64)
ITEMS_ONLY = {"category": {"enabled": False}, "resource": {"enabled": False}}
MOST_RUNS_A_KILL = 20


class Trial:
    """An operation on a store in `folder`, and what must hold after it is killed."""

    aimed = False

    def __init__(self, folder: Path, messages: int) -> None:
        self.folder, self.store = folder, folder / "store"
        self.large = [f"{SECRET} lesson {n}" for n in range(messages)]

    def open(self) -> MemoryService:
        return MemoryService(self.store, embeddings=EMBEDDINGS)

    def build(self) -> None:
        """Make the store of which each run gets a copy."""
        with self.open() as service:
            service.memorize_sync(KEPT, user=KEEPER)
            self.prepare(service)

    def prepare(self, service: MemoryService) -> None:
        """Bring the store to the state from which `run` starts."""

    def trigger(self, number: int) -> Trigger | None:
        """Return what sets off the kill with this number, or `None` for a random moment."""

    def work(self, say: Say, timed: Timed) -> None:
        """Be the process that is killed."""
        timed(self.run)(self.open(), say)

    def run(self, service: MemoryService, say: Say) -> None:
        """Do the work, and `say` what is acknowledged."""
        raise NotImplementedError

    def verify(self, service: MemoryService, said: list[str]) -> None:
        """Assert, on the reopened store, the promise and that nothing else was harmed."""
        _assert_vectors_match(service, EMBEDDINGS)
        self.check(service, said)
        found = service.retrieve_sync("bees", KEEPER, item={"ranking": "similarity"}, **ITEMS_ONLY)
        assert [item["summary"] for item in found["items"]] == KEPT
        # This one goes through Chroma's own vector index.
        assert service.retrieve_sync("keep bees", ALL_SCOPES, **ITEMS_ONLY)["items"]

    def check(self, service: MemoryService, said: list[str]) -> None:
        """Assert the promise."""
        raise NotImplementedError

    def size(self, service: MemoryService) -> int:
        return len(service.list_items(LARGE))


class Turns(Trial):
    """Small `memorize` calls, of which all that were acknowledged must be whole."""

    def run(self, service: MemoryService, say: Say) -> None:
        for _ in range(8):
            name = os.urandom(6).hex()
            service.memorize_sync([f"{name} a", f"{name} b", f"{name} {KEPT[1]}"], user=LARGE)
            say(name)

    def check(self, service: MemoryService, said: list[str]) -> None:
        found = Counter(item["summary"].split()[0] for item in service.list_items(LARGE))
        assert found.keys() >= set(said), "an acknowledged call was lost"
        assert set(found.values()) <= {3}, "part of a call is visible"


class Memorize(Trial):
    """One `memorize` of many batches."""

    def run(self, service: MemoryService, say: Say) -> None:
        service.memorize_sync(self.large, user=LARGE)
        say("done")

    def check(self, service: MemoryService, said: list[str]) -> None:
        assert self.size(service) in ([len(self.large)] if said else [0, len(self.large)])
        self.run(service, said.append)
        assert self.size(service) == len(self.large)


class Forget(Trial):
    """One `forget` of many batches."""

    def prepare(self, service: MemoryService) -> None:
        service.memorize_sync(self.large, user=LARGE)

    def run(self, service: MemoryService, say: Say) -> None:
        service.forget_sync(LARGE)
        say("done")

    def check(self, service: MemoryService, said: list[str]) -> None:
        assert self.size(service) in ([0] if said else [0, len(self.large)])
        self.run(service, said.append)
        assert self.size(service) == 0
        service.purge()
        _assert_erased(self.store)


class Restore(Trial):
    """A `restore`, which must give the very records of the file when repeated."""

    def prepare(self, service: MemoryService) -> None:
        service.memorize_sync(self.large, user=LARGE)
        service.export(self.folder / "backup", LARGE)
        service.forget_sync(LARGE)

    def run(self, service: MemoryService, say: Say) -> None:
        service.restore(self.folder / "backup")
        say("done")

    def check(self, service: MemoryService, said: list[str]) -> None:
        if not said:
            self.run(service, said.append)
        service.export(again := io.StringIO(), LARGE)
        lines = (self.folder / "backup").read_text().splitlines()
        assert sorted(again.getvalue().splitlines()) == sorted(lines)


class Purge(Trial):
    """A `purge` of a store that holds many records and a forgotten secret."""

    def prepare(self, service: MemoryService) -> None:
        service.memorize_sync([f"note {n}" for n in range(len(self.large))], user=LARGE)
        service.memorize_sync(SECRET, user={"user_id": "gone"})
        service.forget_sync({"user_id": "gone"})

    def run(self, service: MemoryService, say: Say) -> None:
        service.purge()
        say("done")

    def check(self, service: MemoryService, said: list[str]) -> None:
        assert self.size(service) == len(self.large)
        if not said:
            self.run(service, said.append)
        _assert_erased(self.store)


class IndexRewrite(Trial):
    """Writes and deletions, killed as Chroma saves each file of its vector index in turn."""

    aimed = True
    TARGETS = (
        (ID_MAP, MODIFIED),
        ("data_level0.bin", MODIFIED),
        (ID_MAP, CLOSED),
        ("header.bin", MODIFIED),
        (ID_MAP, MODIFIED),
        ("link_lists.bin", MODIFIED),
        ("length.bin", MODIFIED),
    )

    def build(self) -> None:
        # Chroma then saves every 40 rows instead of every 1,000, so the store can be small.
        start = embedded.start
        embedded.start = lambda folder, name, metadata: start(
            folder, name, metadata | {"hnsw:sync_threshold": 40}
        )
        super().build()

    def prepare(self, service: MemoryService) -> None:
        for n in range(len(self.large) // 10):
            service.memorize_sync(self.large[10 * n : 10 * n + 10], user={"user_id": f"old{n}"})

    def trigger(self, number: int) -> Trigger:
        name, event = self.TARGETS[number % len(self.TARGETS)]
        return next(self.store.rglob(name)), event

    def run(self, service: MemoryService, say: Say) -> None:
        for n in range(len(self.large) // 10):
            service.memorize_sync([f"{n} a", f"{n} b"], user=LARGE)
            say(f"wrote{n}")
            service.forget_sync({"user_id": f"old{n}"})
            say(f"forgot{n}")

    def check(self, service: MemoryService, said: list[str]) -> None:
        found = Counter(item["summary"].split()[0] for item in service.list_items(LARGE))
        for n in range(len(self.large) // 10):
            assert found[str(n)] in ([2] if f"wrote{n}" in said else [0, 2])
            left = len(service.list_items({"user_id": f"old{n}"}))
            assert left in ([0] if f"forgot{n}" in said else [0, 10] if found[str(n)] else [10])


class Recovery(Trial):
    """The opening of a store with an empty id map, killed at random or as the index is replaced."""

    aimed = True

    def build(self) -> None:
        super().build()
        next(self.store.rglob(ID_MAP)).write_bytes(b"")

    def prepare(self, service: MemoryService) -> None:
        service.memorize_sync(self.large, user=LARGE)
        service.purge()  # Makes Chroma save its index.
        service.memorize_sync("only in the log", user=LARGE)

    def trigger(self, number: int) -> Trigger | None:
        event = (None, MOVED_OUT, None, None, MOVED_IN, None)[number % 6]
        return event and (next(self.store.glob("memu-data-*")), event)

    def work(self, say: Say, timed: Timed) -> None:
        rebuild.rebuild_if_damaged = timed(rebuild.rebuild_if_damaged)
        self.open()

    def check(self, service: MemoryService, said: list[str]) -> None:
        assert self.size(service) == len(self.large) + 1
        assert len(list(self.store.glob("memu-data-*/*"))) == 2, "a work folder was left"


class Migration(Trial):
    """The opening of a format 1 store, killed while it is migrated."""

    aimed = True

    def open(self) -> MemoryService:
        return open_service(self.store)

    def build(self) -> None:
        shutil.copytree(FIXTURES[0] / "store", self.store)

    def work(self, say: Say, timed: Timed) -> None:
        store.migrate = timed(store.migrate)
        self.open()

    def verify(self, service: MemoryService, said: list[str]) -> None:
        expected = json.loads((FIXTURES[0] / "contents.json").read_bytes())
        assert like(contents(service), expected) == expected
        assert service.retrieve_sync("oboe", ALL_SCOPES, **ITEMS_ONLY)["items"]
        _assert_vectors_match(service, FrozenEmbeddings())


def _assert_vectors_match(service: MemoryService, embeddings: Embeddings) -> None:
    """Check that each record has the vectors of its own text. They come from Chroma's index."""
    embedder = Embedder(embeddings)
    for record, vectors in engine_of(service).runtime.store.scan(Filter(), vectors=True):
        if texts := record.searchable_texts():
            assert np.allclose(vectors, np.concatenate(embedder.documents(texts)), atol=1e-5)


def _assert_erased(folder: Path) -> None:
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files and not any(SECRET.encode() in path.read_bytes() for path in files)


def _work(trial: Trial, trigger: Trigger | None, say: Say) -> None:
    def timed(function: Callable) -> Callable:
        def call(*arguments: object, **options: object) -> object:
            if trigger:
                die_on(*trigger)
            say("ready")
            started = time.perf_counter()
            result = function(*arguments, **options)
            say(f"took={time.perf_counter() - started}")
            return result

        return call

    trial.work(say, timed)


def _verify(trial: Trial, said: list[str], say: Say) -> None:
    build = rebuild._build
    rebuild._build = lambda *given: (say("rebuilt"), build(*given))[1]
    with trial.open() as service:
        trial.verify(service, [word for word in said[1:] if not word.startswith("took=")])


def kill_repeatedly(trial: Trial, kills: int, chance: random.Random) -> Counter[str]:
    """Kill the trial until `kills` kills have landed inside its work, and count the outcomes."""
    in_child(lambda _: trial.build())
    prepared = trial.store.rename(trial.folder / "prepared")
    counts, seconds = Counter[str](), None
    while counts["hit"] < kills:
        assert counts["sent"] < MOST_RUNS_A_KILL * kills, "the kills keep missing"
        shutil.copytree(prepared, trial.store)
        trigger = trial.trigger(counts["hit"])
        # The first run without a trigger is not killed, and tells how long the work takes.
        delay = None if trigger or seconds is None else chance.uniform(0, seconds)
        said = in_child(partial(_work, trial, trigger), delay, may_die=bool(trigger))
        rebuilt = in_child(partial(_verify, trial, said))
        counts["sent"] += bool(trigger) or delay is not None
        if said[-1].startswith("took="):
            seconds = float(said[-1].removeprefix("took="))
        else:
            counts.update(["hit", *rebuilt])
        shutil.rmtree(trial.store)
    return counts


def share(kills: int, kinds: list[type[Trial]]) -> dict[type[Trial], int]:
    """Split the kills evenly between aimed and random trials, and then within each group."""
    groups = [found for aimed in (False, True) if (found := [k for k in kinds if k.aimed == aimed])]
    return {
        kind: max(1, len(range(kills)[g :: len(groups)][k :: len(group)]))
        for g, group in enumerate(groups)
        for k, kind in enumerate(group)
    }


def preload() -> None:
    """Do once what every child would otherwise do, short of starting Chroma."""
    import_module("chromadb.api.rust")
    logging.getLogger("langchain_memu").setLevel(logging.ERROR)
    gc.freeze()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    trials = {kind.__name__.lower(): kind for kind in Trial.__subclasses__()}
    parser.add_argument("--kills", type=int, default=50, help="shared among the operations")
    parser.add_argument("--messages", type=int, default=6000, help="in a large operation")
    parser.add_argument("--batch", type=int, help="rows a write, in place of Chroma's 5,461")
    parser.add_argument("--only", choices=trials, action="append")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.batch:
        start = embedded.start
        embedded.start = lambda *given: start(*given)._replace(batch_size=arguments.batch)
    preload()
    kinds = [trials[name] for name in arguments.only or trials]
    chance, shares = random.Random(arguments.seed), share(arguments.kills, kinds)
    for kind, kills in shares.items():
        with tempfile.TemporaryDirectory() as folder:
            counts = kill_repeatedly(kind(Path(folder), arguments.messages), kills, chance)
        print(
            f"{kind.__name__.lower()}: {kills} of {counts['sent']} "
            f"{'aimed' if kind.aimed else 'random'} kills hit, {counts['rebuilt']} left an index "
            "to rebuild, and every check passed",
            flush=True,
        )
    total, used = sum(shares.values()), os.times()
    seconds = used.children_user + used.children_system
    print(f"{total} kills hit, at {seconds / total:.1f} s of processor time each")


if __name__ == "__main__":
    main()
