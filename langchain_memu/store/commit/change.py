"""Writing one change, so that a crash at any request leaves no part of it visible.

A small change is one batch, which is atomic in Chroma. A larger one is staged in small batches,
because embedded Chroma stops every other thread for as long as a batch takes.
"""

from collections.abc import Callable, Sequence

from langchain_core.utils.iter import batch_iterate

from langchain_memu.domain.errors import StoreError
from langchain_memu.domain.records import Record
from langchain_memu.store.chroma import rows as layout
from langchain_memu.store.chroma.rows import STAMP, TOMBSTONE, Revised, Row, Stored
from langchain_memu.store.chroma.table import Table
from langchain_memu.store.commit import staging
from langchain_memu.store.commit.journal import Entries
from langchain_memu.store.commit.staging import DOOMED, KEPT, STAGED, StagedWrites

_MOST_ROWS_AT_ONCE = 128
_DELETE_ATTEMPTS = 3


class Change:
    """Records to write and to remove, given their rows as they were `before`.

    New and removed records always take effect together. Replacements cannot be staged, so they go
    in the last batch. If Chroma takes none that large, repeating a stopped call completes them.
    """

    def __init__(
        self,
        table: Table,
        partition_of: Callable[[Record], str],
        put: Sequence[Stored],
        delete: Sequence[Record],
        before: dict[str, Row],
    ) -> None:
        self._table = table
        self._partitions = {r.id: partition_of(r) for r in (*delete, *(s.record for s in put))}
        self._resources = {record.id for record, _ in put if record.kind == "resource"}
        self._new: list[Row] = []
        self._replaced: list[Row] = []
        self._revised: dict[str, list[str]] = {}
        """The ids of revised records, and of their new parts."""
        self.written: list[Stored] = []
        """What is put, less the revisions of records that are gone."""
        writes = StagedWrites(table, before.values())
        for stored in put:
            old = before.get(stored.record.id)
            self._add(stored, old, is_live=bool(old and writes.is_visible(old)))
        kept = {stored.record.id for stored in self.written}
        gone = dict.fromkeys(record.id for record in delete if record.id not in kept)
        self._deleted = [before[record_id] for record_id in gone if record_id in before]
        self._old_parts = [
            part
            for row in before.values()
            if row.id in kept or row.id in gone
            for part in layout.part_ids(row.id, row.metadata)
        ]
        # A record that moves is, for the readers of its old partition, removed.
        self._leaving = [(r.id, partition_of(r)) for r in delete if r.id in before]

    def _add(self, stored: Stored, old: Row | None, *, is_live: bool) -> None:
        if isinstance(stored, Revised) and not is_live:
            return
        head, *parts = layout.encode(stored, self._partitions[stored.record.id])
        self.written.append(stored)
        self._new += parts  # Before their head, which another write may have made visible.
        if old and not is_live:
            head.metadata = dict.fromkeys(old.metadata) | head.metadata
        if isinstance(stored, Revised):
            # Chroma merges this key back in, unless another process has deleted the record since.
            del head.metadata["kind"]
            self._revised[head.id] = [part.id for part in parts]
        (self._replaced if is_live else self._new).append(head)

    def send(self, entries: Entries, size: int) -> None:
        """Make the change, and count it in `entries`. The store's vectors have `size` numbers."""
        rows = len(self._new) + len(self._replaced) + len(self._deleted)
        notices = entries.notices(self._leaving)
        room = self._table.batch_size - entries.rows_a_batch - 1
        is_small = rows - len(self._replaced) <= _MOST_ROWS_AT_ONCE
        if is_small and rows + len(notices) <= room:
            self._send_at_once(entries, notices, size)
        else:
            self._send_staged(entries, size, room)
        self._table.delete(self._old_parts)
        if entries.rows_a_batch:
            self._clear_remnants()

    def _clear_remnants(self) -> None:
        """Delete what was written of the records that were deleted during their revision."""
        found = self._table.get(self._revised)
        staging.delete_labelled(self._table, filter(layout.is_remnant, found.values()), STAMP)
        lost = (i for i in self._revised if i not in found or not layout.is_head(found[i]))
        self._table.delete(part for record_id in lost for part in self._revised[record_id])

    def _send_at_once(self, entries: Entries, notices: list[Row], size: int) -> None:
        rows = self._stamped(self._new + self._replaced, entries) + notices
        tombstones = [layout.tombstone(row) for row in self._deleted]
        if rows or tombstones:
            self._table.write(rows + tombstones, size if rows else None)
        self._table.delete((row.id for row in tombstones), {"kind": TOMBSTONE})

    def _send_staged(self, entries: Entries, size: int, room: int) -> None:
        table, marker = self._table, staging.new_marker()
        is_shared = entries.rows_a_batch > 0
        table.write([staging.marker_row(marker)], size)
        doomed = [Row(row.id, {}) for row in self._deleted]
        self._stage(marker, self._new, STAGED, size, is_shared=is_shared)
        self._stage(marker, doomed, DOOMED, None, is_shared=is_shared)

        # A retry after a crash finds a stale caption through facts that are still there, and stale
        # facts through a message that is still unedited. So resources go first and the rest last.
        early = [row for row in self._replaced if row.id in self._resources]
        late = [row for row in self._replaced if row.id not in self._resources]
        heads = [row.id for row in self._new if layout.PART_MARK not in row.id]
        for number, batch in enumerate([*batch_iterate(room, early + late), []]):
            if number == len(early) // room:
                added = [(record_id, self._partitions[record_id]) for record_id in heads]
                self._announce(entries, added + self._leaving, size)
                if table.get([marker])[marker].metadata.get("abandoned"):
                    raise StoreError("The write stalled so long that purge cleared it. Repeat it.")
                finish = staging.marker_row(marker, finished=True)
                table.write([*self._stamped(batch, entries), finish], size)
            elif batch:
                table.write(self._stamped(batch, entries), size)
        if is_shared:
            self._delete(doomed)
            self._keep(marker, heads, entries, size)
        else:
            table.delete(row.id for row in doomed)
        table.delete([marker])

    def _stage(
        self, marker: str, rows: list[Row], key: str, size: int | None, *, is_shared: bool
    ) -> None:
        for number, batch in enumerate(self._table.in_turns(rows, spare_rows=1)):
            # Another process may have made the same change since, and that must stand.
            now = self._table.get(row.id for row in batch if is_shared)
            writes = StagedWrites(self._table, now.values())
            for row in batch:
                old = now.get(row.id)
                row.metadata[key] = staging.label(marker, number)
                if old and key == STAGED and writes.is_visible(old):
                    row.metadata[KEPT] = True
                elif old and key == DOOMED and writes.is_removed(old):
                    row.metadata[DOOMED] = old.metadata[DOOMED]
            self._table.write([*batch, staging.marker_row(marker)], size)

    def _announce(self, entries: Entries, records: list[tuple[str, str]], size: int) -> None:
        for batch in self._table.in_turns(entries.notices(records)):
            self._table.write(batch, size)

    def _delete(self, doomed: list[Row]) -> None:
        """Delete labelled rows, also those that another process has labelled too."""
        for _ in range(_DELETE_ATTEMPTS):
            for batch in self._table.in_turns(doomed):
                staging.delete_labelled(self._table, batch, DOOMED)
            left = self._table.get(row.id for row in doomed).values()
            doomed = [row for row in left if DOOMED in row.metadata]

    def _keep(self, marker: str, heads: list[str], entries: Entries, size: int) -> None:
        """Make staged records independent of labels that another process may replace."""
        taken = []
        for batch in self._table.in_turns(heads):
            self._table.write([Row(record_id, {KEPT: True}) for record_id in batch], None)
            for row in self._table.get(batch).values():
                if staging.marker_of(row, STAGED) != marker:
                    taken.append((row.id, self._partitions[row.id]))
        if taken:
            self._announce(entries, taken, size)
            self._table.write(entries.advance(), size)

    def _stamped(self, rows: list[Row], entries: Entries) -> list[Row]:
        """Stamp a batch that takes effect without staging, and add the rows that count it."""
        for row in rows:
            if layout.PART_MARK not in row.id:
                row.metadata[STAMP] = entries.next_stamp(self._partitions[row.id])
        return rows + entries.advance()
