"""Speed as ratios to what the platform itself costs, each measured within one run."""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import TypedDict

import chromadb
from langgraph.graph import END, START, StateGraph

from benchmarks import corpora
from benchmarks.bench import Bench, print_table
from benchmarks.embedders import Recorded
from benchmarks.workload import SESSION_MESSAGES, Workload
from langchain_memu import MemoryService
from langchain_memu.domain.records import memory_partition
from langchain_memu.store.chroma.rows import PARTITION

FIRST_READS, WARM_UP_READS, WARM_READS = 9, 50, 300
USER, OTHER_USER = "u0", "u1"

Pair = tuple[float, float]
"""The seconds that we took, and those of what we are compared with."""


@dataclass(frozen=True)
class Setup:
    """What every measure is given."""

    bench: Bench
    workload: Workload
    embeddings: Recorded
    clock: Callable[[], float]

    def timed(self, call: Callable[..., object], *args: object, **kwargs: object) -> float:
        started = self.clock()
        call(*args, **kwargs)
        return self.clock() - started

    def open(self, folder: Path) -> MemoryService:
        return MemoryService(folder, embeddings=self.embeddings)

    def stored(self, items: int) -> Path:
        """Return a new store in which `USER` has that many messages, and `OTHER_USER` a few."""
        folder, sessions = self.bench.folder(), items // SESSION_MESSAGES
        with self.open(folder) as service:
            for user, number in [(OTHER_USER, 0), *((USER, n) for n in range(sessions))]:
                session = self.workload.session(user, number, sessions)
                corpora.memorize_session(service, user, session)
        return folder


def first_read(setup: Setup, items: int) -> Iterator[Pair]:
    """A read that has to load the user's index, and Chroma's `get` of the same rows."""
    folder = setup.stored(items)
    for query in setup.workload.queries[:FIRST_READS]:
        with setup.open(folder) as service:
            service.retrieve_sync(query, {"user_id": OTHER_USER})  # Chroma loads its own files.
            ours = setup.timed(service.retrieve_sync, query, {"user_id": USER})
        yield ours, _chroma_get(setup, folder)


def warm_read(setup: Setup, items: int) -> Iterator[Pair]:
    """A read whose query's vector is recorded, and a run of a graph that does nothing."""
    graph = _empty_graph(nodes=6)
    with setup.open(setup.stored(items)) as service:
        for query in setup.workload.queries[-WARM_UP_READS:]:
            service.retrieve_sync(query, {"user_id": USER})
        for query in setup.workload.queries[:WARM_READS]:
            ours = setup.timed(service.retrieve_sync, query, {"user_id": USER})
            yield ours, setup.timed(graph.invoke, {"query": query})


MEASURES: dict[str, Callable[[Setup], Iterator[Pair]]] = {
    "First read of 500 items, to Chroma's get": partial(first_read, items=500),
    "First read of 5,000 items, to Chroma's get": partial(first_read, items=5000),
    "Warm read of 500 items, to an empty six-node graph": partial(warm_read, items=500),
}


def _chroma_get(setup: Setup, folder: Path) -> float:
    (database,) = folder.rglob("chroma.sqlite3")
    with closing(chromadb.PersistentClient(database.parent)) as client:
        (collection,) = client.list_collections()
        get = partial(collection.get, include=["documents", "metadatas", "embeddings"])
        get(where={PARTITION: memory_partition(OTHER_USER)})
        return setup.timed(get, where={PARTITION: memory_partition(USER)})


class _State(TypedDict):
    query: str


def _empty_graph(nodes: int):
    graph, names = StateGraph(_State), [f"node{number}" for number in range(nodes)]
    for name in names:
        graph.add_node(name, lambda _: {})
    for source, target in pairwise([START, *names, END]):
        graph.add_edge(source, target)
    return graph.compile()


def _row(name: str, pairs: Iterator[Pair]) -> list[str]:
    ours, theirs = (1000 * median(times) for times in zip(*pairs, strict=True))
    return [name, f"{ours:,.1f}", f"{theirs:,.1f}", f"{ours / theirs:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.ratios", description=__doc__)
    corpora.add_options(parser)
    parser.add_argument("--keep", type=Path, default=".bench", help="where vectors are kept")
    parser.add_argument(
        "--only", action="append", default=[], metavar="TEXT", help="only rows named with this"
    )
    parser.add_argument(
        "--processor-time", action="store_true", help="steadier than the clock on a busy machine"
    )
    arguments = parser.parse_args()
    arguments.keep.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=arguments.keep) as scratch:
        locomo = corpora.locomo(arguments.locomo)
        bench = Bench(locomo, {}, arguments.keep, Path(scratch), arguments.only, users=0, items=0)
        clock = time.process_time if arguments.processor_time else time.perf_counter
        setup = Setup(bench, Workload(bench), Recorded(bench.vectors, "composed"), clock)
        rows = (_row(name, run(setup)) for name, run in MEASURES.items() if bench.wants(name))
        print_table("Medians", ["", "Ours, ms", "Theirs, ms", "Ratio"], rows)


if __name__ == "__main__":
    main()
