"""Question and answer pairs as columns, so that a query is compared with all of them at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from langchain_memu.domain.records import Pair
from langchain_memu.domain.scope import Scope
from langchain_memu.models.embedder import Vectors
from langchain_memu.ranking.columns import Column

Numbers = NDArray[np.float64]

_ROW_BYTES = 100


class Matches(NamedTuple):
    """Pairs, with what ranking reads of each. Later writes do not change it."""

    pairs: NDArray[np.object_]
    cosine: Numbers
    """Between the query and the closest window of the question."""
    created_at: Numbers
    quality: Numbers
    """NaN until the pair is reviewed."""


class Pairs:
    """Pairs and their vectors, which grow in place. A removed pair leaves an unused row."""

    def __init__(self) -> None:
        self._rows: dict[str, int] = {}
        self._pairs = Column("O")
        self._alive = Column("?")
        self._created_at = Column("d")
        self._quality = Column("d")
        self._scope_of = Column("p")
        self._scopes: dict[tuple[tuple[str, str], ...], int] = {}
        self._first_vector = Column("p")
        self._vectors: Column | None = None
        self._bytes = 0

    @property
    def nbytes(self) -> int:
        """An estimate of the memory held."""
        return self._bytes + (self._vectors.nbytes if self._vectors else 0)

    @property
    def is_mostly_deleted(self) -> bool:
        """Whether so many rows were removed that loading afresh is worth it."""
        return len(self._alive.values) > 2 * len(self._rows) + 100

    def add(self, pair: Pair, vectors: Vectors | None) -> None:
        """Append a pair, with one vector for each window of its question."""
        assert vectors is not None, "a pair is indexed only to be ranked"
        self._rows[pair.id] = len(self._alive.values)
        self._pairs.append(pair)
        self._alive.append(True)
        self._created_at.append(pair.created_at.timestamp())
        self._quality.append(np.nan if pair.quality_score is None else pair.quality_score)
        self._scope_of.append(self._scopes.setdefault(tuple(pair.scope.items()), len(self._scopes)))
        self._vectors = self._vectors or Column("f", vectors.shape[1])
        self._first_vector.append(len(self._vectors.values))
        self._vectors.extend(vectors)
        self._bytes += _size(pair)

    def remove(self, pair: Pair) -> None:
        """Mark a pair's row as deleted."""
        row = self._rows.pop(pair.id)
        self._pairs.values[row] = None
        self._alive.values[row] = False
        self._bytes -= _size(pair)

    def match(self, query: Vectors, admits: Callable[[Scope], bool]) -> Matches | None:
        """Compare a query with every pair whose scope is admitted, if there is any."""
        admitted = np.array([admits(dict(scope)) for scope in self._scopes], np.bool_)
        rows = np.flatnonzero(self._alive.values & admitted[self._scope_of.values])
        if self._vectors is None or not len(rows):
            return None
        # Unlike a matrix product, this rounds a row the same wherever it is, so ties stay ties.
        by_window = np.einsum("ij,j->i", self._vectors.values, query)
        return Matches(
            self._pairs.values[rows],
            np.maximum.reduceat(by_window, self._first_vector.values)[rows].astype(np.float64),
            self._created_at.values[rows],
            self._quality.values[rows],
        )


def _size(pair: Pair) -> int:
    texts = (pair.query, pair.response, pair.corrected_response)
    return _ROW_BYTES + sum(text.__sizeof__() for text in texts if text)
