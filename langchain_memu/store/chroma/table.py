"""Reading and writing rows in pages that Chroma accepts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from chromadb.api.models.Collection import Collection
from chromadb.errors import InternalError
from langchain_core.utils.iter import batch_iterate
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_chain, wait_fixed

from langchain_memu.models.embedder import Vectors
from langchain_memu.store.chroma.rows import Metadata, Row, placeholder_vector

CollectionProvider = Callable[[str], AbstractContextManager[Collection]]

# Chroma returns vectors as Python floats first, so a page costs about 15 kB a row.
_LARGEST_PAGE = 2000

# Chroma fails a read while another request is creating its vector index.
_with_retries = retry(
    retry=retry_if_exception_type(InternalError),
    wait=wait_chain(wait_fixed(0.05), wait_fixed(0.2), wait_fixed(1)),
    stop=stop_after_attempt(4),
    reraise=True,
)


class Table:
    """The rows of one collection. `request` provides it for the duration of each request."""

    def __init__(self, request: CollectionProvider, batch_size: int) -> None:
        self._request = request
        self.batch_size = batch_size
        self.page_size = min(batch_size, _LARGEST_PAGE)

    def get(self, ids: Iterable[str], *, vectors: bool = False) -> dict[str, Row]:
        """Return those of the rows that exist."""
        pages = batch_iterate(self.page_size, dict.fromkeys(ids))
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
        for page in batch_iterate(self.page_size, rest):
            yield self._get(vectors, ids=page)

    def ids(self, where: Metadata | None) -> list[str]:
        """Return the ids of the matching rows."""
        found: dict[str, None] = {}
        offset = 0
        while True:
            with self._request("read") as collection:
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
        count = min(count, self.batch_size)
        with self._request("search") as collection:
            found = _with_retries(collection.query)(
                query_embeddings=vector[None], where=where, n_results=count, include=[]
            )
        return found["ids"][0]

    def write(self, rows: Sequence[Row], size: int | None) -> None:
        """Write one atomic batch of vectors of `size`. With `None`, change rows but no vectors."""
        columns: dict[str, Any] = {
            "ids": [row.id for row in rows],
            "metadatas": [row.metadata for row in rows],
            "documents": [row.document for row in rows],
        }
        with self._request("write to") as collection:
            if size is None:
                # Given documents and no vectors, Chroma would try to embed them itself.
                collection.update(ids=columns["ids"], metadatas=columns["metadatas"])
            else:
                vectors = [
                    placeholder_vector(r.id, size) if r.vector is None else r.vector for r in rows
                ]
                collection.upsert(embeddings=np.array(vectors, np.float32), **columns)

    def delete(self, ids: Iterable[str], where: Metadata | None = None) -> None:
        """Delete those of the rows that match `where`."""
        for batch in batch_iterate(self.batch_size, ids):
            with self._request("delete from") as collection:
                collection.delete(ids=batch, where=where)

    def _get(self, vectors: bool, **selection: Any) -> list[Row]:
        include: Any = ["metadatas", "documents", *(["embeddings"] if vectors else [])]
        with self._request("read") as collection:
            page: Any = _with_retries(collection.get)(include=include, **selection)
        found = np.asarray(page["embeddings"], np.float32) if vectors else [None] * len(page["ids"])
        columns = zip(page["ids"], page["metadatas"], page["documents"], found, strict=True)
        return [Row(id_, meta, text or "", vector) for id_, meta, text, vector in columns]
