"""Getting a vector for every row: the one that survived, or else by embedding its text again."""

import logging
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
from langchain_core.utils.iter import batch_iterate

from langchain_memu.domain.errors import StoreError
from langchain_memu.models.embedder import Embedder, Vectors
from langchain_memu.store.chroma import signature
from langchain_memu.store.chroma.recovery.database import SavedCollection
from langchain_memu.store.chroma.recovery.index_files import IndexFiles
from langchain_memu.store.chroma.rows import decode, is_head, part_ids, placeholder_vector

_ROWS_A_STEP = 256
_SAMPLES = 3
# The embedder's row is the first that a store writes, and that a rebuild does.
_FIRST_LABEL = 1


class RecoveredVectors:
    """The vectors of a collection whose index is damaged. The embedder runs only if it must."""

    def __init__(self, saved: SavedCollection, files: IndexFiles, embedder: Embedder) -> None:
        self._saved, self._embedder = saved, embedder
        self._ids = dict.fromkeys(saved.ids())
        self._logged = saved.logged_vectors()
        self._read_vector = files.vector_reader()
        # An index that lists other rows is from another time, and so may its vectors be.
        labels = files.labels or {}
        self._labels = labels if saved.matches_index(set(labels)) else {}
        self._is_verified = False
        self.embedded = 0
        """How many records have been embedded again."""

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[tuple[str, Vectors]]:
        """Yield each row's id with its vector: first those of text, then the bookkeeping."""
        done: set[str] = set()
        others = (row_id for row_id in self._ids if row_id != signature.ROW_ID)
        for batch in chain([[signature.ROW_ID]], batch_iterate(_ROWS_A_STEP, others)):
            for row_id, vector in self._of_records(batch):
                done.add(row_id)
                yield row_id, vector
        for row_id in self._ids:
            if row_id not in done:
                kept = self._survivor(row_id)
                yield row_id, placeholder_vector(row_id, self._saved.size) if kept is None else kept

    def _of_records(self, ids: list[str]) -> Iterator[tuple[str, Vectors]]:
        lost: list[tuple[list[str], tuple[str, ...]]] = []
        for row_id in ids:
            rows, texts = self._searchable(row_id)
            survivors = [vector for row in rows if (vector := self._survivor(row)) is not None]
            if len(survivors) == len(rows):
                yield from zip(rows, survivors, strict=True)
            else:
                lost.append((rows, texts))
        if lost:
            self._verify_embedder()
            vectors = iter(self._embedder.documents([text for _, own in lost for text in own]))
            for rows, texts in lost:
                windows = np.concatenate(list(islice(vectors, len(texts))))
                # The rows are fixed, even if the release that wrote them split text otherwise.
                yield from zip(rows, np.resize(windows, (len(rows), self._saved.size)), strict=True)
                self.embedded += rows != [signature.ROW_ID]

    def _searchable(self, row_id: str) -> tuple[list[str], tuple[str, ...]]:
        """Return the ids of the rows that hold a head's vectors, and the texts they are of."""
        if row_id == signature.ROW_ID:
            return [row_id], (signature.SENTENCE,)
        head = self._saved.row(row_id)
        if not is_head(head) or head.metadata.get("bare"):
            return [], ()
        parts = part_ids(row_id, head.metadata)
        if not all(part in self._ids for part in parts):
            return [], ()  # What an interrupted write or deletion left.
        try:
            texts = decode(head, [self._saved.row(i) for i in parts]).record.searchable_texts()
        except StoreError as error:
            # One unreadable record must not keep every other user out of the store.
            logging.getLogger("langchain_memu").warning("%s", error)
            return [], ()
        return [row_id, *parts][: head.metadata.get("vectors", 1) if texts else 0], texts

    def _survivor(self, row_id: str) -> Vectors | None:
        if row_id in self._logged:
            return self._logged[row_id]
        return self._read_vector(self._labels[row_id]) if row_id in self._labels else None

    def _verify_embedder(self) -> None:
        if not self._is_verified:
            row, samples = self._saved.row(signature.ROW_ID), self._samples()
            self._embedder = signature.as_written(row, self._embedder)
            signature.check_samples(
                row.document, self._saved.size, list(islice(samples, _SAMPLES)), self._embedder
            )
            self._is_verified = True

    def _samples(self) -> Iterator[tuple[str, Vectors]]:
        """Yield texts whose vectors survived, to tell whether the embedder is the store's."""
        if (probe := self._survivor(signature.ROW_ID)) is not None:
            yield signature.SENTENCE, probe
            return
        if (first := self._read_vector(_FIRST_LABEL)) is not None:
            yield signature.SENTENCE, first
        for row_id in self._ids:
            if (vector := self._survivor(row_id)) is not None and vector.any():
                rows, texts = self._searchable(row_id)
                if len(rows) == 1:
                    yield texts[0], vector
