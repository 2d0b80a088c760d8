"""The interface of a memory under test."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime

from langchain_memu.domain.errors import ConfigError
from langchain_memu.evaluation.clients import Named
from langchain_memu.evaluation.datasets.samples import Sample, Session, Turn

MOST_TOKENS = 10**9
"""The largest `max_tokens` that a memory takes."""


class BaseMemory(Named, ABC):
    """A memory under test. With `concurrency` above 1, several threads retrieve at once.

    Example:
        class LastWords(BaseMemory):
            text = ""

            def ingest(self, message, session):
                self.text = message.content

            def retrieve(self, query):
                return self.text

            def reset(self):
                self.text = ""
    """

    @abstractmethod
    def ingest(self, message: Turn, session: Session) -> None:
        """Take in the next message."""

    @abstractmethod
    def retrieve(self, query: str) -> str:
        """Return the context for a question, or `""` for nothing."""

    @abstractmethod
    def reset(self) -> None:
        """Forget everything that was ingested."""

    def finish(self, now: datetime | None) -> None:
        """Called after a sample's last message. `now` is when questions are asked, if known."""

    def search(self, query: str, k: int) -> Sequence[Sequence[str]]:
        """Return, for each of the best `k` items, the ids of the messages that it covers.

        Only `evaluate_retrieval` needs this.
        """
        raise ConfigError(
            f"{type(self).__name__} does not rank messages, so its retrieval cannot be measured. "
            "Give it a search(query, k) method, or measure its answers."
        )


def check_memory(memory: object) -> BaseMemory:
    """Return `memory`, or raise `ConfigError` if it is not a `BaseMemory`."""
    if not isinstance(memory, BaseMemory):
        raise ConfigError(
            f"memory cannot be {type(memory).__name__}. Pass an instance of BaseMemory, such as "
            "ServiceMemory(service) or RetrieverMemory(vector_store)."
        )
    return memory


def feed(memory: BaseMemory, sample: Sample) -> None:
    """Give `memory` every message of `sample`, in order."""
    for turn, session in sample.turns():
        memory.ingest(turn, session)
    memory.finish(sample.asked_at)


class BufferedMemory(BaseMemory):
    """Writes a session at a time, since stores and models work far better in batches."""

    def __init__(self) -> None:
        self._session: Session | None = None
        self._pending: list[Turn] = []
        self._lock = threading.Lock()

    @abstractmethod
    def _write(self, turns: list[Turn], session: Session) -> None: ...

    def ingest(self, message: Turn, session: Session) -> None:
        """Buffer the message until its session ends, or something is retrieved."""
        if session is not self._session:
            self._flush()
            self._session = session
        self._pending.append(message)

    def finish(self, now: datetime | None) -> None:
        """Write the buffered messages."""
        self._flush()

    def reset(self) -> None:
        """Drop the buffered messages."""
        self._session, self._pending = None, []

    def _flush(self) -> None:
        with self._lock:
            if self._session and self._pending:
                self._write(self._pending, self._session)
                self._pending = []
