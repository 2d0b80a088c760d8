"""How a record is laid out as Chroma rows.

A record is a head row with its id. If it has more than one vector, or more JSON than a row may
hold, part rows carry the rest. Parts are never changed and are reached only through their head,
so writing the head is what makes a record, or a new version of it, appear.
"""

import uuid
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from langchain_memu.domain.errors import StoreError, explain
from langchain_memu.domain.records import RECORD, Record
from langchain_memu.domain.scope import Filter
from langchain_memu.models.embedder import Vectors

# The kinds of row that are not records.
TOMBSTONE = "gone"
PENDING = "pending"
CONTROL = "control"

PART_MARK = "#"
PARTITION = "shelf"
"""The metadata key that holds a record's partition."""
STAMP = "stamp"
"""The metadata key that names the batch in which a head was last written without staging."""

Metadata = dict[str, Any]

# Chroma Cloud takes 16,384 bytes a document, and a character takes up to four.
_DOCUMENT_CHARS = 4000
_MOST_PREDICATES = 8


@dataclass(slots=True)
class Row:
    """One row of the collection."""

    id: str
    metadata: Metadata
    document: str = ""
    vector: Vectors | None = None


class Stored(NamedTuple):
    """A record with its vectors, one for each window of its text."""

    record: Record
    vectors: Vectors | None = None


class Revised(Stored):
    """A new version of a stored record. It is not written if the record has been deleted."""


def encode(stored: Stored, partition: str) -> list[Row]:
    """Return the head row of a record, then its parts."""
    record, vectors = stored.record, () if stored.vectors is None else stored.vectors
    # Chroma indexes every character of a document, so defaults are left out, but for the kind.
    fields = RECORD.dump_json(record, exclude_defaults=True).decode()
    payload = f'{{"kind":"{record.kind}",{fields[1:]}'
    pieces = [payload[at : at + _DOCUMENT_CHARS] for at in range(0, len(payload), _DOCUMENT_CHARS)]
    count = max(len(pieces), len(vectors))
    scope = {f"scope.{field}": value for field, value in record.scope.items()}
    shared = {"kind": record.kind, PARTITION: partition, **scope, **record.searchable_metadata()}
    layout = {"rows": count, "vectors": len(vectors), "version": random_id()}
    # An upsert merges metadata, so keys that no longer apply are cleared with None.
    head = shared | (layout if count > 1 else dict.fromkeys(layout))
    head["bare"] = True if not len(vectors) else None
    return [
        Row(
            row_id,
            dict(shared) if number else head,
            pieces[number] if number < len(pieces) else "",
            vectors[number] if number < len(vectors) else None,
        )
        for number, row_id in enumerate([record.id, *part_ids(record.id, head)])
    ]


def decode(head: Row, parts: Sequence[Row]) -> Stored:
    """Rebuild a record from its rows."""
    try:
        record = RECORD.validate_json(head.document + "".join(part.document for part in parts))
    except ValidationError as error:
        raise StoreError(
            f"Record {head.id} is damaged: {explain(error)}. Restore the store from a backup."
        ) from None
    if head.vector is None or head.metadata.get("bare"):
        return Stored(record)
    if (count := head.metadata.get("vectors", 1)) == 1:
        return Stored(record, head.vector[None])
    return Stored(record, np.array([row.vector for row in (head, *parts)[:count]], np.float32))


def part_ids(record_id: str, head: Metadata) -> list[str]:
    """Return the ids of the parts that belong to a head."""
    count = head.get("rows") or 1
    return [f"{record_id}{PART_MARK}{head['version']}-{number}" for number in range(1, count)]


def is_head(row: Row) -> bool:
    """Tell whether a row starts a record, as against a part or the store's bookkeeping."""
    kind = row.metadata.get("kind")
    return PART_MARK not in row.id and kind not in (None, TOMBSTONE, PENDING, CONTROL)


def is_remnant(row: Row) -> bool:
    """Tell whether a row is a `Revised` that landed after its record was deleted. None reads it."""
    return "kind" not in row.metadata


def tombstone(head: Row) -> Row:
    """Return the row that hides a record until it is deleted."""
    return Row(head.id, dict.fromkeys(head.metadata) | {"kind": TOMBSTONE})


def random_id() -> str:
    """Return a short random id."""
    return uuid.uuid4().hex[:12]


def placeholder_vector(row_id: str, size: int) -> Vectors:
    """Return a vector for a row that has none. Equal vectors would degrade Chroma's index."""
    vector = np.random.default_rng(zlib.crc32(row_id.encode())).standard_normal(size, np.float32)
    return vector / np.float32(np.linalg.norm(vector))


def where_clause(equal: Metadata, scope: Filter | None = None) -> Metadata | None:
    """Build a Chroma filter from metadata values, or lists of allowed ones, and from a scope.

    Scope fields past Chroma Cloud's quota are left out, so check what is found against `scope`.
    """
    allowed = (scope or Filter()).allowed[: _MOST_PREDICATES - len(equal)]
    wanted = {f"scope.{field}": sorted(values) for field, values in allowed}
    clauses: list[Metadata] = []
    for key, values in (wanted | equal).items():
        values = values if isinstance(values, list) else [values]
        clauses.append({key: values[0] if len(values) == 1 else {"$in": values}})
    return {"$and": clauses} if len(clauses) > 1 else next(iter(clauses), None)
