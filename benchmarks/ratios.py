"""Speed as ratios to what the platform itself costs, each measured within one run."""

import argparse
import random
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import cycle, pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import TypedDict

import chromadb
import psutil
from langchain_core.documents import Document
from langgraph.graph import END, START, StateGraph

from benchmarks import corpora
from benchmarks.bench import Bench, print_table
from benchmarks.embedders import Recorded
from benchmarks.workload import SESSION_MESSAGES, Workload
from langchain_memu import MemoryService
from langchain_memu.domain.records import memory_partition
from langchain_memu.domain.scope import Filter
from langchain_memu.engine import engine_of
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


def filtered_read(setup: Setup, items: int) -> Iterator[Pair]:
    """Reads with a filter that no earlier read had, and the same reads with none."""
    draw, scope, sessions = random.Random(0), {"user_id": USER}, items // SESSION_MESSAGES
    with setup.open(setup.bench.folder()) as service:
        for number in range(sessions):
            session = setup.workload.session(USER, number, sessions)
            said = [(turn.role, turn.content) for turn in session.messages]
            service.memorize_sync(said, user=scope, at=session.date, metadata={"tag": number % 5})
        for query in setup.workload.queries[-WARM_UP_READS:]:
            service.retrieve_sync(query, scope)
        for query in setup.workload.queries[:WARM_READS]:
            since = f"2022-{draw.randint(1, 12):02}-{draw.randint(1, 28):02}"
            given = {"metadata.tag": {"$in": draw.sample(range(5), 2)}, "said_at": {"$gte": since}}
            calls = [partial(service.retrieve_sync, query, scope, filter=f) for f in (given, None)]
            step = draw.choice([1, -1])  # Whichever goes second finds the processor's cache warm.
            filtered, plain = [setup.timed(call) for call in calls[::step]][::step]
            yield filtered, plain


def shared_read(setup: Setup, passages: int, users: int) -> Iterator[Pair]:
    """Each user's read beside a handbook, and a read of the handbook alone."""
    handbook, sessions = {"user_id": "handbook"}, passages // SESSION_MESSAGES
    with setup.open(setup.bench.folder()) as service:
        for number in range(sessions):
            turns = setup.workload.session("handbook", number, sessions).messages
            pages = [Document(turn.content, metadata={"source": str(number)}) for turn in turns]
            service.memorize_sync(pages, user=handbook)
        for number in range(users):
            said = setup.workload.session(f"u{number}", 0, 1).messages[0].content
            service.memorize_sync(said, user={"user_id": f"u{number}"})
        service.retrieve_sync(setup.workload.queries[0], handbook)
        before = psutil.Process().memory_info().rss
        for number, query in zip(range(users), cycle(setup.workload.queries)):
            scope = {"user_id": f"u{number}"}
            beside = setup.timed(service.retrieve_sync, query, scope, shared=[handbook])
            yield beside, setup.timed(service.retrieve_sync, query, handbook)
        rise = psutil.Process().memory_info().rss - before
        index = engine_of(service).runtime.store.cached_index(Filter.exactly(handbook))
        print(f"Its index: {index.nbytes / 1e6:.0f} MB. {users} readers added {rise / 1e6:.0f} MB.")


MEASURES: dict[str, Callable[[Setup], Iterator[Pair]]] = {
    "First read of 500 items, to Chroma's get": partial(first_read, items=500),
    "First read of 5,000 items, to Chroma's get": partial(first_read, items=5000),
    "Warm read of 500 items, to an empty six-node graph": partial(warm_read, items=500),
    "Filtered read of 500 items, to an unfiltered one": partial(filtered_read, items=500),
    "Filtered read of 5,000 items, to an unfiltered one": partial(filtered_read, items=5000),
    "Read beside a shared handbook of 10,000 passages, to one of it alone": partial(
        shared_read, passages=10_000, users=1000
    ),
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
