"""What users and workers that share a store cost each other, each as a ratio within one run.

python -m benchmarks.sharing [--messages 5000] [--items 20000]
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.bench import print_table
from langchain_memu import MemoryService
from langchain_memu.testing import HashingEmbeddings
from tests.support.facts import fact_model
from tests.support.servers import chroma_server

ANA, BEN = {"user_id": "ana"}, {"user_id": "ben"}
RANDOM = Random(0)
WORDS = ["".join(RANDOM.choices("abcdefghijklmnoprstuvw", k=6)) for _ in range(5000)]


def sentences(number: int, words: int = 25) -> list[str]:
    return [" ".join(RANDOM.choices(WORDS, k=words)) + "." for _ in range(number)]


def seconds(call: Callable[..., object], *arguments: object, **options: object) -> float:
    started = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - started


def read(service: MemoryService, user: dict[str, str]) -> float:
    return seconds(service.retrieve_sync, sentences(1, 5)[0], user)


def row(name: str, ours: float, against: float) -> list[str]:
    return [name, f"{1000 * ours:,.1f}", f"{1000 * against:,.1f}", f"{ours / against:.3f}"]


def during_large_calls(folder: Path, messages: int) -> list[list[str]]:
    """Another user's slowest read during a large write, and during its removal."""
    with MemoryService(folder, embeddings=HashingEmbeddings()) as service:
        service.memorize_sync(sentences(500), user=BEN)
        read(service, BEN)

        def beside(call: Callable[[], object]) -> tuple[float, float]:
            with ThreadPoolExecutor(1) as pool:
                large, slowest = pool.submit(seconds, call), 0.0
                while not large.done():
                    # With the pause, so that a stall between two reads counts too.
                    slowest = max(slowest, seconds(lambda: (time.sleep(0.05), read(service, BEN))))
            return slowest - 0.05, large.result()

        said = sentences(messages)
        write = beside(lambda: service.memorize_sync(said, user=ANA, conversation_id="c"))
        conversation = [service.list_resources(ANA)[0]["id"]]
        forget = beside(lambda: service.forget_sync(ANA, conversation))
    return [
        row("Another user's slowest read, against the write", *write),
        row("The same, against the forget", *forget),
        row("That forget, against that write", forget[1], write[1]),
    ]


def after_another_worker(folder: Path, items: int) -> list[list[str]]:
    """A large user's first read after another worker's change, against a warm one."""
    with chroma_server(folder) as url:
        shared = {
            "embeddings": HashingEmbeddings(),
            "database_config": {"metadata_store": {"provider": "chroma", "url": url}},
        }
        reader, writer = MemoryService(**shared), MemoryService(llm=fact_model(), **shared)
        with reader, writer:
            for _ in range(items // 1000):
                stored = reader.memorize_sync(sentences(1000), user=ANA)["items"]
            towns = count()
            changes = {
                "forget": lambda: writer.forget_sync(ANA, [stored.pop()["id"]]),
                "supersession": lambda: writer.memorize_sync(f"[home is t{next(towns)}]", user=ANA),
            }
            rows = []
            for name, change in changes.items():
                times = [(change(), read(reader, ANA), read(reader, ANA))[1:] for _ in range(12)]
                after, warm = map(median, zip(*times[1:], strict=True))
                rows.append(row(f"A read after another worker's {name}, against warm", after, warm))
    return rows


def over_budget(folder: Path) -> list[list[str]]:
    """Two users of 1,000 items who take turns, with room for both and with too little."""
    times = []
    for budget in (512, 6):
        database = {"index_budget_mb": budget}
        with MemoryService(folder, embeddings=HashingEmbeddings(), database_config=database) as one:
            for user in (ANA, BEN) * (not times):
                one.memorize_sync(sentences(1000), user=user)
            times.append(median(read(one, user) for user in (ANA, BEN) * 20))
    return [row("A read just over the index budget, against one within it", times[1], times[0])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=5000, help="in the large write")
    parser.add_argument("--items", type=int, default=20_000, help="of the user on the server")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        rows = during_large_calls(Path(scratch, "large"), arguments.messages)
        rows += over_budget(Path(scratch, "budget"))
        rows += after_another_worker(Path(scratch, "server"), arguments.items)
    print_table("Sharing a store", ["", "ms", "Against, ms", "Ratio"], rows)


if __name__ == "__main__":
    main()
