"""Reading Chroma's SQLite file, which Chroma itself will not do once a vector index is damaged."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from langchain_memu.models.embedder import Vectors
from langchain_memu.store.chroma.rows import Metadata, Row

FILE = "chroma.sqlite3"

_ADD, _UPDATE, _UPSERT, _DELETE = range(4)
_DOCUMENT = "chroma:document"
_COLLECTIONS = """
    SELECT c.id, c.name, c.dimension, c.schema_str, rows.id, vectors.id FROM collections c
    JOIN segments rows ON rows.collection = c.id AND rows.scope = 'METADATA'
    JOIN segments vectors ON vectors.collection = c.id AND vectors.scope = 'VECTOR'
    WHERE c.dimension IS NOT NULL ORDER BY c.name
"""
_METADATA = """
    SELECT key, coalesce(string_value, int_value, float_value, bool_value)
    FROM embeddings JOIN embedding_metadata USING (id) WHERE segment_id = ? AND embedding_id = ?
"""


class SavedCollection:
    """A collection as SQLite has it: its rows without vectors, and a log of its latest writes.

    Chroma logs a write, then applies it to the rows and to the index. Each of those notes how far
    in the log it is saved, and replays the rest when it is next loaded.
    """

    def __init__(self, database: sqlite3.Connection, folder: Path, found: tuple[Any, ...]) -> None:
        self._sql = database.execute
        self._id, name, size, self._schema, self._rows_segment, self._index_segment = found
        self.name: str = name
        self.size: int = size
        """The length of its vectors."""
        self.index_folder: Path = folder / self._index_segment
        self._version = self._sql("PRAGMA data_version").fetchall()

    @property
    def format(self) -> int | None:
        """Its `memu_format`, or `None` if it belongs to another program."""
        query = "SELECT int_value FROM collection_metadata WHERE collection_id = ? AND key = ?"
        return next((n for (n,) in self._sql(query, [self._id, "memu_format"]).fetchall()), None)

    @property
    def space(self) -> str:
        """The distance function of its index."""
        vectors = json.loads(self._schema or "{}").get("keys", {}).get("#embedding")
        return vectors["float_list"]["vector_index"]["config"]["space"] if vectors else "l2"

    def was_written_to(self) -> bool:
        """Tell whether another process has written to the file since this object was made."""
        return self._sql("PRAGMA data_version").fetchall() != self._version

    def matches_index(self, indexed: set[str]) -> bool:
        """Tell whether an index with these ids has one vector a row once the log is replayed."""
        # Every opening runs this, and one array is much quicker to fetch than its rows.
        query = "SELECT json_group_array(embedding_id) FROM embeddings WHERE segment_id = ?"
        stored = set(json.loads(self._sql(query, [self._rows_segment]).fetchall()[0][0]))
        missing, surplus = stored - indexed, indexed - stored
        saved = self._saved_up_to(self._index_segment)
        for place, operation, row_id, has_vector in self._log("seq_id, operation, id, vector > ''"):
            surplus.discard(row_id)
            if operation == _DELETE or (has_vector and place > saved):
                missing.discard(row_id)
        return not missing and not surplus

    def ids(self) -> list[str]:
        """Return the ids of the rows, oldest first, with those that are only in the log."""
        query = "SELECT embedding_id FROM embeddings WHERE segment_id = ? ORDER BY id"
        stored = [row_id for (row_id,) in self._sql(query, [self._rows_segment])]
        unapplied = self._unapplied
        return [i for i in dict.fromkeys([*stored, *unapplied]) if unapplied.get(i, {}) is not None]

    def row(self, row_id: str) -> Row:
        """Return a row that `ids` lists, without its vector."""
        metadata = dict(self._unapplied.get(row_id) or self._stored_metadata(row_id) or {})
        return Row(row_id, metadata, metadata.pop(_DOCUMENT, ""))

    def logged_vectors(self) -> dict[str, Vectors]:
        """Return the latest vector of each row that still has one in the log."""
        logged = self._log("id, vector")
        return {row_id: np.frombuffer(vector, "<f4") for row_id, vector in logged if vector}

    @cached_property
    def _unapplied(self) -> dict[str, Metadata | None]:
        """The metadata of the rows that the log is yet to change, or `None` for deleted ones."""
        rows: dict[str, Metadata | None] = {}
        saved = self._saved_up_to(self._rows_segment)
        for operation, row_id, changes in self._log("operation, id, metadata", after=saved):
            old = rows[row_id] if row_id in rows else self._stored_metadata(row_id)
            if operation == _DELETE:
                rows[row_id] = None
            elif operation in (_UPSERT, _ADD if old is None else _UPDATE):
                merged = (old or {}) | json.loads(changes or "{}")
                rows[row_id] = {key: value for key, value in merged.items() if value is not None}
        return rows

    def _stored_metadata(self, row_id: str) -> Metadata | None:
        return dict(self._sql(_METADATA, [self._rows_segment, row_id])) or None

    def _log(self, columns: str, after: int = 0) -> sqlite3.Cursor:
        query = f"SELECT {columns} FROM embeddings_queue WHERE topic LIKE ? AND seq_id > ?"
        return self._sql(f"{query} ORDER BY seq_id", [f"%/{self._id}", after])

    def _saved_up_to(self, segment: str) -> int:
        found = self._sql("SELECT seq_id FROM max_seq_id WHERE segment_id = ?", [segment])
        return next((place for (place,) in found.fetchall()), 0)


@contextmanager
def saved_collections(folder: Path) -> Iterator[list[SavedCollection]]:
    """Provide those of the collections in Chroma's folder that were ever written to."""
    # Not read-only: after a kill, SQLite may have a transaction to roll back.
    address = f"{(folder / FILE).resolve().as_uri()}?mode=rw"
    with closing(sqlite3.connect(address, uri=True)) as database:
        found = database.execute(_COLLECTIONS).fetchall()
        yield [SavedCollection(database, folder, columns) for columns in found]
