"""Large stores of realistic text: each message is three sentences drawn from LoCoMo."""

import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.contenders import Contender, LangGraphStore
from benchmarks.embedders import Recorded
from benchmarks.workers import Worker
from langchain_memu.domain.text import sentences
from langchain_memu.evaluation import Session, Turn

SESSION_MESSAGES = 50
_SENTENCES_A_MESSAGE = 3
_SESSIONS_A_STEP = 20
# The span of LoCoMo, so that the dates in its questions match something.
_START, _SPAN = datetime(2022, 1, 1, tzinfo=UTC), timedelta(days=730)


class Workload:
    """Seeded messages and distinct queries, whose vectors are recorded beforehand."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        said = (turn.content for sample in bench.locomo for turn, _ in sample.turns())
        self._lines = sorted({line for text in said for line in sentences(text)})
        self.queries = sorted({q.question for sample in bench.locomo for q in sample.qa_pairs})
        random.Random(0).shuffle(self.queries)
        Recorded(bench.vectors, "recorded").record(self._lines + self.queries)

    def session(self, user: str, number: int, of: int) -> Session:
        """One of a user's conversations with an assistant."""
        draw = random.Random(f"{user}/{number}")
        turns = [
            Turn(
                f"{number}.{place}",
                "\n".join(draw.choices(self._lines, k=_SENTENCES_A_MESSAGE)),
                "assistant" if place % 2 else "user",
            )
            for place in range(SESSION_MESSAGES)
        ]
        return Session(str(number), _START + _SPAN * number / of, turns)

    def stored(self, kind: type[Contender], users: int, each: int) -> Path:
        """Return the folder of a store, building or finishing it if no earlier run has."""
        folder = self._bench.kept / f"{kind.__name__}-{users}x{each}"
        progress = folder.with_suffix(".progress")
        done = int(progress.read_text()) if progress.exists() else 0
        if done < users * each // SESSION_MESSAGES:
            with self._bench.start(kind, folder, "composed") as worker:
                for count in self._fill(worker, users, each, done):
                    progress.write_text(str(count))
        return folder

    def opened(self, kind: type[Contender], users: int, each: int, **options: object) -> Worker:
        """Start a contender on its own copy of a store, which it may write to."""
        in_memory = kind is LangGraphStore
        folder = self._bench.folder(None if in_memory else self.stored(kind, users, each))
        worker = self._bench.start(kind, folder, "composed", **options)
        if in_memory:
            list(self._fill(worker, users, each, 0))
        return worker

    def _fill(self, worker: Worker, users: int, each: int, done: int) -> Iterator[int]:
        """Write the users' sessions in turn, as they would arrive, and yield the count so far."""
        sessions = each // SESSION_MESSAGES
        for start in range(done, users * sessions, _SESSIONS_A_STEP):
            steps = range(start, min(start + _SESSIONS_A_STEP, users * sessions))
            names = [(f"u{step % users}", step // users) for step in steps]
            worker.run(_add_all, [(u, self.session(u, n, sessions)) for u, n in names])
            yield steps.stop


def add(contender: Contender, user: str, session: Session) -> None:
    """Store a session, in the contender's process."""
    contender.add(user, session)


def _add_all(contender: Contender, sessions: list[tuple[str, Session]]) -> None:
    with ThreadPoolExecutor(contender.writers) as pool:
        list(pool.map(lambda pair: contender.add(*pair), sessions))
