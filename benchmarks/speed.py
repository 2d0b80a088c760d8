"""Speed and memory. The contenders take turns, so that load on the machine falls on all alike."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from benchmarks.bench import Bench, print_table
from benchmarks.contenders import Contender, K, LangchainChroma, LangGraphStore, Mem0, Memu
from benchmarks.embedders import Mode
from benchmarks.workers import Worker
from benchmarks.workload import SESSION_MESSAGES, Workload, add

KINDS = {
    "langchain-memu": Memu,
    "langchain-chroma": LangchainChroma,
    "InMemoryStore": LangGraphStore,
    "mem0": Mem0,
}
WARM_QUERIES, LIVE_QUERIES, BULK_CALLS, BULK_MESSAGES = 200, 100, 4, 500
_CALLS_A_TURN = 10

Times = dict[str, np.ndarray]
"""By name, a row for each call: milliseconds on the clock, and of processor time."""
Rows = dict[str, tuple[type[Contender], int, int, dict]]
"""By name: a contender, its users, the items of each, and its options."""


def _shared_stores(bench: Bench) -> Rows:
    return {
        f"{name}, {users * 500:,}": (kind, users, 500, {})
        for name, kind in KINDS.items()
        # mem0's local Qdrant is not meant for more than 20,000 points.
        for users in ([20] if kind is Mem0 else [20, bench.users])
    }


def _single_stores(bench: Bench) -> Rows:
    items = bench.items
    return {
        "langchain-memu, 500": (Memu, 1, 500, {}),
        f"langchain-memu, {items:,}": (Memu, 1, items, {}),
        f"langchain-chroma, {items:,}, filtered": (LangchainChroma, 1, items, {}),
        f"langchain-chroma, {items:,}, unfiltered": (
            LangchainChroma,
            1,
            items,
            {"filtered": False},
        ),
    }


def stores(bench: Bench) -> None:
    """Only build the large stores. An interrupted build goes on where it stopped."""
    workload = Workload(bench)
    for name, (kind, users, each, _) in (_shared_stores(bench) | _single_stores(bench)).items():
        if bench.wants(name) and kind is not LangGraphStore:
            workload.stored(kind, users, each)


def many_users(bench: Bench) -> None:
    """Retrieval and memory at 10,000 and 100,000 items, 500 a user."""
    _retrieval(bench, "Many users with 500 items each", _shared_stores(bench))


def one_user(bench: Bench) -> None:
    """Retrieval and adding a turn for one user with 50,000 items."""
    _retrieval(bench, "One user", _single_stores(bench))


def bulk(bench: Bench) -> None:
    """Storing LoCoMo's messages with the real embedder, 500 a call."""
    said = [turn for sample in bench.locomo for turn, _ in sample.turns()]
    turns = [replace(turn, id=str(n), speaker=None) for n, turn in enumerate(said)]
    first = bench.locomo[0].sessions[0]
    calls = [
        ("u0", replace(first, id=str(n), messages=turns[n * BULK_MESSAGES :][:BULK_MESSAGES]))
        for n in range(BULK_CALLS)
    ]
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(bench.start(kind, bench.folder(), "live"))
            for name, kind in KINDS.items()
            if bench.wants(name)
        }
        _in_turns(workers, add, "live", lambda _: [("warm-up", first)])
        times = _in_turns(workers, add, "live", lambda _: calls, 1)
    count = sum(len(session.messages) for _, session in calls)
    rows = [[name, _cell(taken.sum(axis=0) / 1000)] for name, taken in times.items()]
    print_table(f"Storing {count:,} messages", ["", "Seconds (processor time)"], rows)


def _retrieval(bench: Bench, title: str, rows: Rows) -> None:
    workload = Workload(bench)
    queries = iter(workload.queries)
    rows = {name: row for name, row in rows.items() if bench.wants(name)}
    most_users = max(users for _, users, _, _ in rows.values())

    def asking(count: int, *, once_each: bool = False) -> Callable[[str], list]:
        texts = [next(queries) for _ in range(count)]

        def calls(name: str) -> list:
            users = rows[name][1]
            chosen = texts[:users] if once_each else texts
            return [(f"u{n % users}", text) for n, text in enumerate(chosen)]

        return calls

    def one_turn_each(name: str) -> list:
        sessions = rows[name][2] // SESSION_MESSAGES
        last, new = (workload.session("u0", n, sessions) for n in (sessions - 1, sessions))
        return [("u0", replace(last, messages=[turn])) for turn in new.messages]

    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(workload.opened(kind, users, each, **options))
            for name, (kind, users, each, options) in rows.items()
        }
        cold = _in_turns(workers, _search, "composed", asking(most_users, once_each=True))
        warm = _in_turns(workers, _search, "composed", asking(WARM_QUERIES))
        _in_turns(workers, _search, "live", asking(1))
        live = _in_turns(workers, _search, "live", asking(LIVE_QUERIES))
        adding = _in_turns(workers, add, "composed", one_turn_each)
        resident = {name: worker.run(_resident_bytes) for name, worker in workers.items()}
    columns = {
        "Warm": lambda name: np.median(warm[name], axis=0),
        "Warm p95": lambda name: np.percentile(warm[name], 95, axis=0),
        "With embedding": lambda name: np.median(live[name], axis=0),
        "Cold": lambda name: np.median(cold[name], axis=0),
        "Adding a turn": lambda name: np.median(adding[name], axis=0),
    }
    print_table(
        f"{title}: milliseconds (processor time)",
        ["", *columns, "Resident MB"],
        (
            [name, *(_cell(f(name)) for f in columns.values()), f"{resident[name] / 1e6:,.0f}"]
            for name in rows
        ),
    )


def _cell(times: np.ndarray) -> str:
    return "{:,.1f} ({:,.1f})".format(*times)


def _in_turns(
    workers: dict[str, Worker],
    action: Callable,
    mode: Mode,
    calls_of: Callable[[str], list],
    at_once: int = _CALLS_A_TURN,
) -> Times:
    calls = {name: calls_of(name) for name in workers}
    times = {name: [] for name in workers}
    for at in range(0, max(map(len, calls.values())), at_once):
        for name, worker in workers.items():
            times[name] += worker.run(_timed, action, mode, calls[name][at : at + at_once])
    return {name: np.array(taken) for name, taken in times.items()}


def _timed(contender: Contender, action: Callable, mode: Mode, calls: list) -> list[np.ndarray]:
    contender.embeddings.mode = mode
    times = []
    for call in calls:
        started = _clocks()
        action(contender, *call)
        times.append(_clocks() - started)
    return times


def _clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()]) * 1000


def _search(contender: Contender, user: str, query: str) -> None:
    if len(found := contender.search(user, query, None)) != K:
        raise RuntimeError(f"{type(contender).__name__} found {len(found)} for {query!r}.")


def _resident_bytes(_: Contender) -> int:
    import psutil

    return psutil.Process().memory_info().rss
