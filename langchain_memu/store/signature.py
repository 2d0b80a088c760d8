"""Which embedder a store was written with.

A name cannot settle this: one model has many names, and two may share one. So the store keeps
the vector of a fixed sentence, and an embedder that reproduces it is the same embedder.
"""

import threading

from langchain_memu.errors import ConfigError
from langchain_memu.models.embedder import Embedder, Vectors
from langchain_memu.store.rows import CONTROL, Row
from langchain_memu.store.table import Table

_ROW_ID = "embedder"
_SENTENCE = "A quiet harbour keeps old letters, warm bread and seven blue lanterns."
# Hosted models do not repeat themselves to the last digit.
_SAME = 0.99


class Signature:
    """Guards a store against vectors from another model."""

    def __init__(self, table: Table, embedder: Embedder) -> None:
        self._table = table
        self._embedder = embedder
        self._lock = threading.Lock()
        self._row = self._read()
        self._verified = False
        # With the same name, the check waits for first use, so that opening loads no model.
        if self._row and self._row.document != embedder.name:
            self.verify()

    @property
    def size(self) -> int | None:
        """The length of the store's vectors, or `None` if nothing was ever written."""
        self._row = self._row or self._read()
        return None if self._row is None or self._row.vector is None else len(self._row.vector)

    def verify(self) -> None:
        """Raise `ConfigError` unless the embedder is the one that the store was written with."""
        if not self._verified and self.size and self._row:
            _compare(self._row.document, self._row.vector, self._embedder)
            self._verified = True

    def sign(self) -> int:
        """Record the embedder in a store that has none yet, and return the size of its vectors."""
        with self._lock:
            if self.size is None:
                vector = _probe(self._embedder)
                row = Row(_ROW_ID, {"kind": CONTROL}, self._embedder.name, vector)
                self._table.write([row], len(vector))
                self._row, self._verified = row, True
            return self.size or 0

    def accept(self, other: Embedder) -> None:
        """Raise `ConfigError` unless `other` is the same model as the store's embedder."""
        if not self._embedder.is_same_as(other):
            _compare(self._embedder.name, _probe(self._embedder), other)

    def _read(self) -> Row | None:
        return self._table.get([_ROW_ID], vectors=True).get(_ROW_ID)


def _probe(embedder: Embedder) -> Vectors:
    vector: Vectors = embedder.documents([_SENTENCE])[0][0]
    return vector


def _compare(name: str, vector: Vectors | None, embedder: Embedder) -> None:
    probe = _probe(embedder)
    # For unit vectors this is a cosine test. It also lets two zero vectors agree.
    if vector is None or len(vector) != len(probe) or ((vector - probe) ** 2).sum() > 2 - 2 * _SAME:
        raise ConfigError(
            f"This store uses the embedder {name}, and {embedder.name} gives other vectors. "
            "Open it with the first. To change model, export() it with the first and restore() "
            "the file into a new store with the second, which re-embeds it."
        )
