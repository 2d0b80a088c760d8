"""Reading and writing rows in pages that Chroma accepts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from http import HTTPStatus
from typing import Any, TypeVar

import numpy as np
from chromadb.api.models.Collection import Collection
from chromadb.errors import InternalError, RateLimitError
from langchain_core.utils.iter import batch_iterate
from tenacity import (
    retry,
    retry_if_exception_type,
    stop_after_attempt,
    wait_chain,
    wait_exponential,
    wait_fixed,
    wait_random,
)

from langchain_memu.domain.errors import StoreError
from langchain_memu.domain.pacing import paced
from langchain_memu.models.embedder import Vectors
from langchain_memu.store.chroma.rows import Metadata, Row, placeholder_vector

T = TypeVar("T")
CollectionProvider = Callable[[str], AbstractContextManager[Collection]]

# Chroma returns vectors as Python floats first, so a page costs about 15 kB a row.
_LARGEST_PAGE = 2000
# Embedded Chroma holds the GIL through a write, for about 2 ms a row.
_ROWS_A_TURN = 64


class _MissingVectorsError(StoreError):
    """Chroma shows a row that is being written before it has the row's vector."""


_QUICK_WAITS = wait_chain(wait_fixed(0.05), wait_fixed(0.2), wait_fixed(1))
_until_vectors_come = retry(
    retry=retry_if_exception_type(_MissingVectorsError),
    wait=_QUICK_WAITS,
    stop=stop_after_attempt(4),
    reraise=True,
)
# Chroma fails a read while another request is creating its vector index.
_with_retries = retry(
    retry=retry_if_exception_type(InternalError),
    wait=_QUICK_WAITS,
    stop=stop_after_attempt(4),
    reraise=True,
)


class _RateLimitedError(StoreError):
    """The server turned a request away, so it is safe to send again."""


_with_backoff = retry(
    retry=retry_if_exception_type(_RateLimitedError),
    wait=wait_exponential(multiplier=0.1) + wait_random(0, 0.1),
    stop=stop_after_attempt(8),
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
            page = self._send(
                "read", "get", where=where, limit=self.batch_size, offset=offset, include=[]
            )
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
        asked = {"query_embeddings": vector[None], "where": where, "n_results": count}
        ids: list[str] = self._send("search", "query", include=[], **asked)["ids"][0]
        return ids

    def in_turns(self, rows: Iterable[T], spare_rows: int = 0) -> Iterator[list[T]]:
        """Yield small batches for a long job, and let other threads run between them."""
        return paced(batch_iterate(min(_ROWS_A_TURN, self.batch_size - spare_rows), rows))

    def write(self, rows: Sequence[Row], size: int | None) -> None:
        """Write one atomic batch of vectors of `size`. With `None`, change rows but no vectors."""
        columns = {"ids": [row.id for row in rows], "metadatas": [row.metadata for row in rows]}
        if size is None:
            # Given documents and no vectors, Chroma would try to embed them itself.
            self._send("write to", "update", **columns)
            return
        vectors = [placeholder_vector(r.id, size) if r.vector is None else r.vector for r in rows]
        documents = [row.document for row in rows]
        embeddings = np.array(vectors, np.float32)
        self._send("write to", "upsert", embeddings=embeddings, documents=documents, **columns)

    def delete(self, ids: Iterable[str], where: Metadata | None = None) -> None:
        """Delete those of the rows that match `where`."""
        for batch in self.in_turns(ids):
            self._send("delete from", "delete", ids=batch, where=where)

    @_with_backoff
    def _send(self, action: str, method: str, **request: Any) -> Any:
        with self._request(action) as collection:
            send = getattr(collection, method)
            try:
                return (_with_retries(send) if method in ("get", "query") else send)(**request)
            except Exception as error:
                if not (isinstance(error, RateLimitError) or _is_too_many_requests(error)):
                    raise
                raise _RateLimitedError(
                    f"Could not {action} the store, because Chroma limits the rate of requests "
                    f"({error}). Send fewer at once or raise the limit, then repeat the call."
                ) from error

    @_until_vectors_come
    def _get(self, vectors: bool, **selection: Any) -> list[Row]:
        include = ["metadatas", "documents", *(["embeddings"] if vectors else [])]
        page = self._send("read", "get", include=include, **selection)
        found = np.asarray(page["embeddings"], np.float32) if vectors else [None] * len(page["ids"])
        if len(found) != len(page["ids"]):
            raise _MissingVectorsError(
                f"Could not read the store, because Chroma gave {len(found)} vectors for "
                f"{len(page['ids'])} rows. Repeat the call. If it fails again, the vector index is "
                "damaged: open the store again, or for a server, run `langchain-memu repair`."
            )
        columns = zip(page["ids"], page["metadatas"], page["documents"], found, strict=True)
        return [Row(id_, meta, text or "", vector) for id_, meta, text, vector in columns]


def _is_too_many_requests(error: BaseException) -> bool:
    """For a reply that is not in its own format, Chroma raises a bare `Exception` over httpx's."""
    response = getattr(error.__context__, "response", None)
    return getattr(response, "status_code", None) == HTTPStatus.TOO_MANY_REQUESTS
