"""Writing one change, so that a crash at any request leaves no part of it visible.

A change that fits one batch is atomic in Chroma. A larger one is staged: the writer adds a marker
row, then labels each row that it adds as `STAGED` and each that it removes as `DELETING`. Readers
ignore the labels until one last batch declares the marker finished. Each write has its own label
keys, which Chroma merges, so one write cannot undo another's.

A finished marker is deleted and an unfinished one never is, so a missing marker has finished.
"""

import time
from collections.abc import Iterable, Sequence

from langchain_core.utils.iter import batch_iterate

from langchain_memu.domain.errors import StoreError
from langchain_memu.store.chroma import rows as layout
from langchain_memu.store.chroma.rows import PARTITION, PENDING, STAMP, TOMBSTONE, Metadata, Row
from langchain_memu.store.chroma.table import Table
from langchain_memu.store.commit.revisions import RevisionWriter

STAGED = "staged."
DELETING = "doomed."

# Each interrupted attempt leaves a label, and Chroma Cloud allows 32 keys a row.
_MOST_LABELS = 4


def markers_of(row: Row, label: str) -> list[str]:
    """Return the markers of the writes that have put a label on a row."""
    return [key.removeprefix(label) for key in row.metadata if key.startswith(label)]


class StagedWrites:
    """Which staged writes have finished. Each is looked up once, so a read sees all or none."""

    def __init__(self, table: Table, rows: Iterable[Row] = ()) -> None:
        self._table = table
        self._known: set[str] = set()
        self.finished: set[str] = set()
        self.look_up(rows)

    def look_up(self, rows: Iterable[Row]) -> None:
        """Learn about the writes that labelled `rows`, before asking about one of them."""
        named = {m for row in rows for label in (STAGED, DELETING) for m in markers_of(row, label)}
        markers = self._table.get(unknown := named - self._known)
        self._known |= unknown
        self.finished |= {
            m for m in unknown if m not in markers or markers[m].metadata.get("finished")
        }

    def is_removed(self, row: Row) -> bool:
        """Tell whether a finished write has deleted a row."""
        return not self.finished.isdisjoint(markers_of(row, DELETING))

    def is_visible(self, row: Row) -> bool:
        """Tell whether a row was written directly or by a finished write, and not removed."""
        arrived = STAMP in row.metadata or not self.finished.isdisjoint(markers_of(row, STAGED))
        return arrived and not self.is_removed(row)


class Change:
    """Records to write, as their rows, and the ids of records to remove.

    New and removed records always take effect together. Replacements go with them if all fits
    one batch. Otherwise they go a batch at a time, and repeating the call completes them.
    """

    def __init__(
        self, table: Table, put: Sequence[list[Row]], delete: Sequence[str], before: dict[str, Row]
    ) -> None:
        self._table, self._before = table, before
        self._new: list[Row] = []
        self._replaced: list[Row] = []
        self._deleted = [before[record_id] for record_id in delete if record_id in before]
        writes = StagedWrites(table, before.values())
        for head, *parts in put:
            old = before.get(head.id)
            self._new += parts  # Before their head, which another write may have made visible.
            if old and writes.is_removed(old):
                head.metadata = dict.fromkeys(old.metadata) | head.metadata
            is_live = old and layout.is_head(old) and writes.is_visible(old)
            (self._replaced if is_live else self._new).append(head)

    def send(self, revisions: RevisionWriter, size: int) -> None:
        """Make the change, counting it in `revisions`. The store's vectors have `size` numbers."""
        room = self._table.batch_size - len(revisions.partitions) - 1
        if len(self._new) + len(self._replaced) + len(self._deleted) <= room:
            self._send_at_once(revisions, size)
        else:
            self._send_staged(revisions, size, room)
        old = self._before.values()
        self._table.delete(part for row in old for part in layout.part_ids(row.id, row.metadata))

    def _send_at_once(self, revisions: RevisionWriter, size: int) -> None:
        rows = self._new + self._replaced
        tombstones = [layout.tombstone(row) for row in self._deleted]
        self._table.write(self._stamped(rows, revisions) + tombstones, size if rows else None)
        self._table.delete((row.id for row in tombstones), {"kind": TOMBSTONE})

    def _send_staged(self, revisions: RevisionWriter, size: int, room: int) -> None:
        table, marker = self._table, f"write-{layout.random_id()}"
        table.write([_marker_row(marker)], size)
        for row in self._new:
            row.metadata |= _label(STAGED, marker, self._before.get(row.id))
        deletions = [Row(row.id, _label(DELETING, marker, row)) for row in self._deleted]
        for rows, vector_size in ((self._new, size), (deletions, None)):
            for batch in batch_iterate(room, rows):
                table.write([*batch, _marker_row(marker)], vector_size)
        if table.get([marker])[marker].metadata.get("abandoned"):
            raise StoreError("The write stalled for so long that purge cleared it. Repeat it.")

        # A retry after a crash finds a stale caption through facts that are still there, and stale
        # facts through a message that is still unedited. So resources go first and the rest last.
        early = [row for row in self._replaced if row.metadata["kind"] == "resource"]
        late = [row for row in self._replaced if row.metadata["kind"] != "resource"]
        for number, batch in enumerate([*batch_iterate(room, early + late), []]):
            if number == len(early) // room:
                revisions.force_reload()  # Staged rows have no stamp to be found by.
                finish = _marker_row(marker, finished=True)
                table.write([*self._stamped(batch, revisions), finish], size)
            elif batch:
                table.write(self._stamped(batch, revisions), size)
        table.delete((row.id for row in deletions), {DELETING + marker: True})
        table.delete([marker])

    def _stamped(self, rows: list[Row], revisions: RevisionWriter) -> list[Row]:
        """Stamp a batch that takes effect without staging, and add the rows that count it."""
        revision_rows = revisions.advance()
        for head in filter(layout.is_head, rows):
            markers = markers_of(self._before.get(head.id, head), STAGED)
            head.metadata |= dict.fromkeys(STAGED + marker for marker in markers)
            head.metadata[STAMP] = revisions.stamp(head.metadata[PARTITION])
        return rows + revision_rows


def _marker_row(marker: str, **state: bool) -> Row:
    """Return a marker's row as of now. `state` may say that it is `finished` or `abandoned`."""
    return Row(marker, {"kind": PENDING, "since": time.time(), **state})


def _label(label: str, marker: str, stored: Row | None) -> Metadata:
    """Return the metadata that puts a label on a row, in place of surplus ones."""
    surplus = markers_of(stored, label)[_MOST_LABELS:] if stored else []
    return dict.fromkeys(label + other for other in surplus) | {label + marker: True}
