"""Kills a process that is writing to a store, at random moments, and checks what it leaves.

    python -m benchmarks.crashes --kills 50 --messages 1000 --batch 300

This process never opens Chroma, so that it can fork children that have nothing left to import.
"""

import argparse
import io
import os
import random
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from itertools import count
from pathlib import Path

from langchain_memu import ALL_SCOPES, MemoryService
from langchain_memu.store.chroma import embedded
from langchain_memu.testing import HashingEmbeddings

Say = Callable[[str], object]

KEEPER, LARGE = {"user_id": "keeper"}, {"user_id": "large"}
KEPT = ["I keep bees", "A long and quiet day. " * 300]
SECRET = "xylophone"
PATIENCE_SECONDS = 300


class Trial:
    """An operation on the store in `folder`, and what must hold after it is killed."""

    def __init__(self, folder: Path, messages: int) -> None:
        self.folder = folder
        self.large = [f"{SECRET} lesson {n}" for n in range(messages)]

    def open(self) -> MemoryService:
        return MemoryService(self.folder / "store", embeddings=HashingEmbeddings(64))

    def prepare(self, service: MemoryService) -> None:
        """Bring the store to the state from which `run` starts."""

    def run(self, service: MemoryService, say: Say) -> None:
        """Do the work, and `say` what is acknowledged."""
        raise NotImplementedError

    def check(self, service: MemoryService, said: list[str]) -> None:
        """Assert the promise, on the reopened store."""
        raise NotImplementedError

    def size(self, service: MemoryService) -> int:
        return len(service.list_items(LARGE))


class Turns(Trial):
    """Small `memorize` calls, of which all that were acknowledged must be whole."""

    def run(self, service: MemoryService, say: Say) -> None:
        for _ in range(20):
            name = os.urandom(6).hex()
            service.memorize_sync([f"{name} a", f"{name} b", f"{name} {KEPT[1]}"], user=LARGE)
            say(name)

    def check(self, service: MemoryService, said: list[str]) -> None:
        found = Counter(item["summary"].split()[0] for item in service.list_items(LARGE))
        assert found.keys() >= set(said), "an acknowledged call was lost"
        assert set(found.values()) <= {3}, "part of a call is visible"


class Memorize(Trial):
    """One `memorize` of many batches."""

    def prepare(self, service: MemoryService) -> None:
        service.forget_sync(LARGE)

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
        _assert_erased(self.folder / "store")


class Restore(Trial):
    """A `restore`, which must give the very records of the file when repeated."""

    def prepare(self, service: MemoryService) -> None:
        if not (self.folder / "backup").exists():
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
        if not self.size(service):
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
        _assert_erased(self.folder / "store")


def _assert_erased(folder: Path) -> None:
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files and not any(SECRET.encode() in path.read_bytes() for path in files)


def in_child(work: Callable[[Say], None], kill_after: float | None = None) -> list[str]:
    """Return what `work` said in a child. The delay before the kill runs from its first word."""
    reading, writing = os.pipe()
    if (pid := os.fork()) == 0:
        signal.alarm(PATIENCE_SECONDS)
        try:
            work(lambda word: os.write(writing, f"{word}\n".encode()))
        except BaseException:  # noqa: BLE001
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        first = pipe.readline()
        if kill_after is not None:
            time.sleep(kill_after)
            os.kill(pid, signal.SIGKILL)
        said = (first + pipe.read()).split()
    if os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) not in (0, kill_after and -signal.SIGKILL):
        sys.exit("A check failed.")
    return said


def kill_repeatedly(trial: Trial, kills: int, chance: random.Random) -> int:
    """Kill the trial until `kills` kills have landed inside its work. Returns the runs made."""

    def work(say: Say) -> None:
        service = trial.open()
        service.memorize_sync(KEPT, user=KEEPER)
        trial.prepare(service)
        say("ready")
        started = time.perf_counter()
        trial.run(service, say)
        say(f"took={time.perf_counter() - started}")

    def check(_: Say) -> None:
        with trial.open() as service:
            trial.check(service, [word for word in said[1:] if not word.startswith("took=")])
            found = service.retrieve_sync("bees", KEEPER, item={"ranking": "similarity"})
            assert [item["summary"] for item in found["items"]] == KEPT
            # This one goes through Chroma's own vector index.
            assert service.retrieve_sync("keep bees", ALL_SCOPES)["items"]

    seconds = None  # The first run is not killed, and tells how long the work takes.
    for runs in count(1):
        said = in_child(work, seconds and chance.uniform(0, seconds))
        in_child(check)
        if said[-1].startswith("took="):
            seconds = float(said[-1].removeprefix("took="))
        elif not (kills := kills - 1):
            return runs
    raise AssertionError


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
    names, chance = arguments.only or list(trials), random.Random(arguments.seed)
    for name in names:
        kills = max(1, arguments.kills // len(names))
        with tempfile.TemporaryDirectory() as folder:
            runs = kill_repeatedly(trials[name](Path(folder), arguments.messages), kills, chance)
        print(f"{name}: {kills} killed in {runs} runs, and every check passed", flush=True)


if __name__ == "__main__":
    main()
