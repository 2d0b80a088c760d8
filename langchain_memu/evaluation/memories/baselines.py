"""The memories to compare with: none, everything, and a plain vector store."""

from collections.abc import Sequence
from uuid import uuid4

from langchain_core.documents import Document
from langchain_core.vectorstores import VectorStore

from langchain_memu.domain.errors import ConfigError
from langchain_memu.domain.limits import TOP_K, check_count
from langchain_memu.domain.text import count_tokens
from langchain_memu.evaluation.datasets.samples import Session, Turn
from langchain_memu.evaluation.memories.base import MOST_TOKENS, BaseMemory, BufferedMemory
from langchain_memu.models.embedder import Embedder


class NullMemory(BaseMemory):
    """Remembers nothing: the score that the model gets by guessing and declining."""

    def ingest(self, message: Turn, session: Session) -> None:
        """Drop the message."""

    def retrieve(self, query: str) -> str:
        """Return `""`."""
        return ""

    def reset(self) -> None:
        """Do nothing."""

    def search(self, query: str, k: int) -> Sequence[Sequence[str]]:
        """Return no items."""
        return []


class FullContextMemory(BaseMemory):
    """Gives the model the whole history, or the latest messages that fit in `max_tokens`."""

    def __init__(self, max_tokens: int | None = None) -> None:
        if max_tokens is not None:
            check_count("max_tokens", max_tokens, 1, MOST_TOKENS)
        self._max_tokens = max_tokens
        self._lines: list[str] = []

    def _default_name(self) -> str:
        """The class and its budget."""
        return f"{super()._default_name()}(max_tokens={self._max_tokens})"

    def ingest(self, message: Turn, session: Session) -> None:
        """Append the message, with its date and speaker."""
        self._lines.append(f"[{session.date:%Y-%m-%d}] {_with_speaker(message)}")

    def retrieve(self, query: str) -> str:
        """Return the history, whatever the query."""
        start, room = len(self._lines), self._max_tokens or MOST_TOKENS
        while start and (room := room - count_tokens(self._lines[start - 1] + "\n")) >= 0:
            start -= 1
        return "\n".join(self._lines[start:])

    def reset(self) -> None:
        """Drop the history."""
        self._lines = []


class RetrieverMemory(BufferedMemory):
    """Keeps a document for each message in a LangChain vector store, and recalls the nearest `k`.

    Give it an empty store. `reset` deletes only the documents that it added.

    Example:
        RetrieverMemory(InMemoryVectorStore(LocalEmbeddings()), k=10)
    """

    def __init__(self, vector_store: VectorStore, k: int = 10) -> None:
        if not isinstance(vector_store, VectorStore):
            raise ConfigError(
                f"RetrieverMemory takes a VectorStore, not {type(vector_store).__name__}."
            )
        super().__init__()
        self._store, self._k = vector_store, check_count("k", k, 1, TOP_K)
        self._added: list[list[str]] = []

    def _default_name(self) -> str:
        """The class, its store and embedder, and `k`."""
        embeddings = self._store.embeddings
        embedder = Embedder(embeddings).name if embeddings else None
        return f"{super()._default_name()}({type(self._store).__name__}, {embedder}, k={self._k})"

    def retrieve(self, query: str) -> str:
        """Return the nearest messages, best first, with their dates and speakers."""
        found = self._nearest(query, self._k)
        return "\n".join(f"[{doc.metadata.get('date', '')}] {doc.page_content}" for doc in found)

    def search(self, query: str, k: int) -> Sequence[Sequence[str]]:
        """Return the id of each of the nearest messages."""
        return [[doc.metadata.get("message_id", "")] for doc in self._nearest(query, k)]

    def reset(self) -> None:
        """Delete the documents that were added."""
        super().reset()
        while self._added:
            self._store.delete(self._added[-1])
            self._added.pop()

    def _write(self, turns: list[Turn], session: Session) -> None:
        date = f"{session.date:%Y-%m-%d}"
        documents = [
            Document(_with_speaker(turn), metadata={"message_id": turn.id, "date": date})
            for turn in turns
        ]
        self._added.append(self._store.add_documents(documents, ids=[str(uuid4()) for _ in turns]))

    def _nearest(self, query: str, k: int) -> list[Document]:
        self._flush()
        return self._store.similarity_search(query, k=k)


def _with_speaker(turn: Turn) -> str:
    return f"{turn.speaker or turn.role}: {turn.content}"
