"""Measures how time and memory grow with the size of an input, and how soon a refusal comes.

    python -m benchmarks.limits

Each measure runs in a child of its own, on a new store on disk. The hashing embedder stands in
for a model, so that the figures are the library's and Chroma's. Time is processor time.
"""

import random
import resource
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.crashes import Say, in_child
from langchain_memu import InputError, MemoryService
from langchain_memu.domain import limits
from langchain_memu.testing import HashingEmbeddings

USER = {"user_id": "u1"}
Case = Callable[[MemoryService, Path, int], Callable[[], object]]


def prose(characters: int, seed: int = 0) -> str:
    chance = random.Random(seed)
    words = (f"w{chance.randrange(20_000)}{'.' * (n % 12 == 11)}" for n in range(characters // 4))
    return " ".join(words)[:characters]


def messages(count: int) -> list[str]:
    return [prose(100, seed) for seed in range(count)]


def message(service: MemoryService, _: Path, size: int) -> Callable[[], object]:
    return partial(service.memorize_sync, prose(size), user=USER)


def call(service: MemoryService, _: Path, size: int) -> Callable[[], object]:
    return partial(service.memorize_sync, messages(size), user=USER)


def document(service: MemoryService, folder: Path, size: int) -> Callable[[], object]:
    (folder / "notes.txt").write_text(prose(size))
    return partial(service.memorize_sync, resource_url=folder / "notes.txt", user=USER)


def query(service: MemoryService, folder: Path, size: int) -> Callable[[], object]:
    call(service, folder, 200)()
    return partial(service.retrieve_sync, prose(size), USER)


def top_k(service: MemoryService, folder: Path, size: int) -> Callable[[], object]:
    call(service, folder, 1000)()
    return partial(service.retrieve_sync, prose(50), USER, item={"top_k": size})


def upkeep(service: MemoryService, folder: Path, size: int) -> Callable[[], object]:
    call(service, folder, size)()

    def run() -> None:
        service.export(folder / "backup", USER)
        service.forget_sync(USER)
        service.restore(folder / "backup")
        service.purge()

    return run


CASES: list[tuple[str, Case, int]] = [
    ("Characters in a message", message, 100_000),
    ("Messages in a call", call, 600),
    ("Bytes in a document", document, 200_000),
    ("Characters in a query", query, 10_000),
    ("`top_k`", top_k, 100),
    ("Items exported, forgotten, restored and purged", upkeep, 300),
]
REFUSALS: list[tuple[str, Case, int]] = [
    ("message", message, limits.MESSAGE_CHARS + 1),
    ("call", call, limits.MESSAGES_PER_CALL + 1),
    ("query", query, limits.QUERY_CHARS + 1),
]


def measure(case: Case, size: int, say: Say) -> None:
    """Say the seconds that a case takes, how far it raises peak memory, and how it ends."""
    with (
        tempfile.TemporaryDirectory() as folder,
        MemoryService(Path(folder, "store"), embeddings=HashingEmbeddings()) as service,
    ):
        service.memorize_sync("Warm up.", user=USER)
        service.retrieve_sync("Warm up.", USER)
        run, ending = case(service, Path(folder), size), "done"
        peak, started = _peak_megabytes(), time.process_time()
        try:
            run()
        except InputError:
            ending = "refused"
        say(f"{time.process_time() - started:.2f} {_peak_megabytes() - peak:.0f} {ending}")


def _peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts in kB.


def main() -> None:
    print("| Input | Size | Seconds | MB | Ten times the size | Seconds | MB |", flush=True)
    for name, case, usual in CASES:
        cells = [name]
        for size in (usual, 10 * usual):
            seconds, megabytes, ending = in_child(partial(measure, case, size))
            assert ending == "done"
            cells += [f"{size:,}", seconds, megabytes]
        print(f"| {' | '.join(cells)} |", flush=True)
    for name, case, size in REFUSALS:
        seconds, _, ending = in_child(partial(measure, case, size))
        print(f"A {name} of {size:,}: {ending} in {seconds} s", flush=True)


if __name__ == "__main__":
    main()
