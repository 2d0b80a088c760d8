"""Making a change that is larger than one batch take effect at once.

The writer puts up a marker row, then labels each row that it adds as *staged* and each that it
removes as *doomed*. Labels count for nothing until one last batch declares the marker finished.
Each write has its own label keys, which Chroma merges, so one write cannot undo another's.

A finished marker is deleted and an unfinished one never is, so a missing marker has finished.
"""

import time
from collections.abc import Iterable

from langchain_memu.store.chroma.rows import PENDING, STAMP, Metadata, Row, token
from langchain_memu.store.chroma.table import Table

STAGED = "staged."
DOOMED = "doomed."

# Each stopped attempt leaves a label, and Chroma Cloud allows 32 keys a row.
_MOST_LABELS = 4


def new_marker() -> str:
    """Return the id of a marker for one write."""
    return f"write-{token()}"


def marker_row(marker: str, **state: bool) -> Row:
    """Return a marker's row as of now. `state` may say that it is `finished` or `abandoned`."""
    return Row(marker, {"kind": PENDING, "since": time.time(), **state})


def markers_of(row: Row, label: str) -> list[str]:
    """Return the markers of the writes that have put a label on a row."""
    return [key.removeprefix(label) for key in row.metadata if key.startswith(label)]


def labelled(label: str, marker: str, stored: Row | None) -> Metadata:
    """Return the metadata that puts a label on a row, in place of surplus ones."""
    surplus = markers_of(stored, label)[_MOST_LABELS:] if stored else []
    return dict.fromkeys(label + other for other in surplus) | {label + marker: True}


class Outcomes:
    """Which writes have finished. Each is looked up once, so one read sees all of it or none."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._known: set[str] = set()
        self.finished: set[str] = set()

    def look_up(self, rows: Iterable[Row]) -> None:
        """Learn about the writes that labelled `rows`, before asking about one of them."""
        named = {m for row in rows for label in (STAGED, DOOMED) for m in markers_of(row, label)}
        standing = self._table.get(unknown := named - self._known)
        self._known |= unknown
        self.finished |= {
            m for m in unknown if m not in standing or standing[m].metadata.get("finished")
        }

    def is_removed(self, row: Row) -> bool:
        """Tell whether a finished write has doomed a row."""
        return not self.finished.isdisjoint(markers_of(row, DOOMED))

    def is_visible(self, row: Row) -> bool:
        """Tell whether a row was written directly or by a finished write, and not removed."""
        arrived = STAMP in row.metadata or not self.finished.isdisjoint(markers_of(row, STAGED))
        return arrived and not self.is_removed(row)
