"""Reading and writing rows in pages that Chroma accepts."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from chromadb.api.models.Collection import Collection
from chromadb.errors import InternalError

from langchain_memu.models.embedder import Vectors
from langchain_memu.store.chroma.rows import Metadata, Row, filler

T = TypeVar("T")
CollectionProvider = Callable[[str], AbstractContextManager[Collection]]

# Chroma returns vectors as Python floats first, so a page costs about 15 kB a row.
_LARGEST_PAGE = 2000
_PAUSES = (0.05, 0.2, 1.0)


def batches(things: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yield lists of at most `size` things."""
    iterator = iter(things)
    while batch := list(islice(iterator, size)):
        yield batch


def _patiently(read: Callable[[], T]) -> T:
    """Repeat a read that Chroma fails while another request is creating its vector index."""
    for seconds in _PAUSES:
        try:
            return read()
        except InternalError:
            time.sleep(seconds)
    return read()


class Table:
    """The rows of one collection, which is reached through `gate`."""

    def __init__(self, gate: CollectionProvider, batch_size: int) -> None:
        self._gate = gate
        self.batch_size = batch_size
        self.page_size = min(batch_size, _LARGEST_PAGE)

    def get(self, ids: Iterable[str], *, vectors: bool = False) -> dict[str, Row]:
        """Return those of the rows that exist."""
        pages = batches(dict.fromkeys(ids), self.page_size)
        return {row.id: row for page in pages for row in self._get(vectors, ids=page)}

    def pages(self, where: Metadata | None, *, vectors: bool = False) -> Iterator[list[Row]]:
        """Yield the matching rows, a page at a time."""
        first = self._get(vectors, where=where, limit=self.page_size)
        yield first
        if len(first) == self.page_size:
            yield from self.other_pages(where, {row.id for row in first}, vectors=vectors)

    def other_pages(
        self, where: Metadata | None, done: set[str], *, vectors: bool
    ) -> Iterator[list[Row]]:
        """Yield the matching rows whose ids are not in `done`."""
        # Listing ids is quick, which leaves writers little time to shift the offsets.
        rest = [row_id for row_id in self.ids(where) if row_id not in done]
        for page in batches(rest, self.page_size):
            yield self._get(vectors, ids=page)

    def ids(self, where: Metadata | None) -> list[str]:
        """Return the ids of the matching rows."""
        found: dict[str, None] = {}
        offset = 0
        while True:
            with self._gate("read") as collection:
                page = collection.get(where=where, limit=self.batch_size, offset=offset, include=[])
            if offset and found.keys().isdisjoint(page["ids"][:1]):
                # Pages overlap by a row. Without it, earlier rows were deleted and others skipped.
                found, offset = {}, 0
                continue
            found |= dict.fromkeys(page["ids"])
            if len(page["ids"]) < self.batch_size:
                return list(found)
            offset += self.batch_size - 1

    def nearest(self, vector: Vectors, where: Metadata | None, count: int) -> list[str]:
        """Return the ids of the matching rows that Chroma finds closest to `vector`."""
        with self._gate("search") as collection:
            search = partial(
                collection.query, query_embeddings=vector[None], where=where, include=[]
            )
            found = _patiently(partial(search, n_results=min(count, self.batch_size)))
        return found["ids"][0]

    def write(self, rows: Sequence[Row], size: int | None) -> None:
        """Write one atomic batch of vectors of `size`. With `None`, change rows but no vectors."""
        columns: dict[str, Any] = {
            "ids": [row.id for row in rows],
            "metadatas": [row.metadata for row in rows],
            "documents": [row.document for row in rows],
        }
        with self._gate("write to") as collection:
            if size is None:
                # Given documents and no vectors, Chroma would try to embed them itself.
                collection.update(ids=columns["ids"], metadatas=columns["metadatas"])
            else:
                vectors = [filler(r.id, size) if r.vector is None else r.vector for r in rows]
                collection.upsert(embeddings=np.array(vectors, np.float32), **columns)

    def delete(self, ids: Iterable[str], where: Metadata | None = None) -> None:
        """Delete those of the rows that match `where`."""
        for batch in batches(ids, self.batch_size):
            with self._gate("delete from") as collection:
                collection.delete(ids=batch, where=where)

    def _get(self, vectors: bool, **selection: Any) -> list[Row]:
        include: Any = ["metadatas", "documents", *(["embeddings"] if vectors else [])]
        with self._gate("read") as collection:
            page: Any = _patiently(lambda: collection.get(include=include, **selection))
        found = np.asarray(page["embeddings"], np.float32) if vectors else [None] * len(page["ids"])
        columns = zip(page["ids"], page["metadatas"], page["documents"], found, strict=True)
        return [Row(id_, meta, text or "", vector) for id_, meta, text, vector in columns]
