"""The labels that make a change of several batches take effect at once.

The writer adds a marker row, then labels each row that it adds as `STAGED` and each that it removes
as `DOOMED`, with the marker's id as the value. Readers ignore the labels until one last batch
declares the marker finished.

A finished marker is deleted and an unfinished one never is, so a missing marker has finished.
"""

import time
from collections.abc import Iterable

from langchain_memu.store.chroma.rows import PENDING, STAMP, Row, is_head, random_id
from langchain_memu.store.chroma.table import Table

STAGED = "staged"
DOOMED = "doomed"
KEPT = "kept"
"""Set on staged rows once their write has finished, since another writer may replace the label."""


def new_marker() -> str:
    """Return the id of a new marker."""
    return f"write-{random_id()}"


def marker_row(marker: str, **state: bool) -> Row:
    """Return a marker's row as of now. `state` may say that it is `finished` or `abandoned`."""
    return Row(marker, {"kind": PENDING, "since": time.time(), **state})


def label(marker: str, batch: int) -> str:
    """Return a label's value. Each batch has its own, since a filter costs what it matches."""
    return f"{marker}:{batch}"


def marker_of(row: Row, key: str) -> str | None:
    """Return the marker of the write that last put the label `key` on a row."""
    value: str | None = row.metadata.get(key)
    return value and value.partition(":")[0]


def finished_among(table: Table, markers: set[str]) -> set[str]:
    """Return those of the markers whose writes have finished."""
    rows = table.get(markers)
    return {one for one in markers if one not in rows or rows[one].metadata.get("finished")}


def delete_labelled(table: Table, rows: Iterable[Row], key: str) -> None:
    """Delete rows, unless their value for `key` has changed since they were read."""
    by_value: dict[str, list[str]] = {}
    for row in rows:
        by_value.setdefault(row.metadata[key], []).append(row.id)
    for value, ids in by_value.items():
        table.delete(ids, {key: value})


class StagedWrites:
    """Which staged writes have finished. Each is looked up once, so a read sees all or none."""

    def __init__(self, table: Table, rows: Iterable[Row] = ()) -> None:
        self._table = table
        self._known: set[str] = set()
        self.finished: set[str] = set()
        self.look_up(rows)

    def look_up(self, rows: Iterable[Row]) -> None:
        """Learn about the writes that labelled `rows`, before asking about one of them."""
        named = {m for row in rows for key in (STAGED, DOOMED) if (m := marker_of(row, key))}
        self.finished |= finished_among(self._table, named - self._known)
        self._known |= named

    def is_removed(self, row: Row) -> bool:
        """Tell whether a finished write has deleted a row."""
        return marker_of(row, DOOMED) in self.finished

    def is_visible(self, row: Row) -> bool:
        """Tell whether a row is a record that a whole write has added and none has removed."""
        arrived = STAMP in row.metadata or KEPT in row.metadata
        arrived = arrived or marker_of(row, STAGED) in self.finished
        return arrived and is_head(row) and not self.is_removed(row)
