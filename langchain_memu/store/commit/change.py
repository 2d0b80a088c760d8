"""One change to the store, sent so that a crash at any request leaves no part of it visible."""

from collections.abc import Sequence

from langchain_memu.domain.errors import StoreError
from langchain_memu.store.chroma.rows import GONE, STAMP, Row, is_head, part_ids, tombstone
from langchain_memu.store.chroma.table import Table, batches
from langchain_memu.store.commit.revisions import RevisionWriter
from langchain_memu.store.commit.staging import (
    DOOMED,
    STAGED,
    Outcomes,
    labelled,
    marker_row,
    markers_of,
    new_marker,
)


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
        self._doomed = [before[record_id] for record_id in delete if record_id in before]
        outcomes = Outcomes(table)
        outcomes.look_up(before.values())
        for head, *parts in put:
            old = before.get(head.id)
            self._new += parts  # Before their head, which another write may have made visible.
            if old and outcomes.is_removed(old):
                head.metadata = dict.fromkeys(old.metadata) | head.metadata
            is_live = old and is_head(old) and outcomes.is_visible(old)
            (self._replaced if is_live else self._new).append(head)

    def send(self, clock: RevisionWriter, size: int) -> None:
        """Make the change, counting it on `clock`. The store's vectors have `size` numbers."""
        room = self._table.batch_size - len(clock.shelves) - 1
        if len(self._new) + len(self._replaced) + len(self._doomed) <= room:
            self._send_whole(clock, size)
        else:
            self._send_staged(clock, size, room)
        old = self._before.values()
        self._table.delete(part for row in old for part in part_ids(row.id, row.metadata))

    def _send_whole(self, clock: RevisionWriter, size: int) -> None:
        rows, hiding = self._new + self._replaced, [tombstone(row) for row in self._doomed]
        self._table.write(self._counted(rows, clock) + hiding, size if rows else None)
        self._table.delete((row.id for row in hiding), {"kind": GONE})

    def _send_staged(self, clock: RevisionWriter, size: int, room: int) -> None:
        table, marker = self._table, new_marker()
        table.write([marker_row(marker)], size)
        for row in self._new:
            row.metadata |= labelled(STAGED, marker, self._before.get(row.id))
        dooms = [Row(row.id, labelled(DOOMED, marker, row)) for row in self._doomed]
        for rows, vector_size in ((self._new, size), (dooms, None)):
            for batch in batches(rows, room):
                table.write([*batch, marker_row(marker)], vector_size)
        if table.get([marker])[marker].metadata.get("abandoned"):
            raise StoreError("The write stalled for so long that purge cleared it. Repeat it.")

        # A repeated call finds a stale caption through facts that are still there, and stale
        # facts through a message that is still unedited. So resources go first and the rest last.
        early = [row for row in self._replaced if row.metadata["kind"] == "resource"]
        late = [row for row in self._replaced if row.metadata["kind"] != "resource"]
        for number, batch in enumerate([*batches(early + late, room), []]):
            if number == len(early) // room:
                clock.force_reload()  # Staged rows have no stamp to be found by.
                finish = marker_row(marker, finished=True)
                table.write([*self._counted(batch, clock), finish], size)
            elif batch:
                table.write(self._counted(batch, clock), size)
        table.delete((row.id for row in dooms), {DOOMED + marker: True})
        table.delete([marker])

    def _counted(self, rows: list[Row], clock: RevisionWriter) -> list[Row]:
        """Return a batch of rows that take effect directly, with the revisions that count it."""
        revisions = clock.advance()
        for head in filter(is_head, rows):
            stagers = markers_of(self._before.get(head.id, head), STAGED)
            head.metadata |= dict.fromkeys(STAGED + marker for marker in stagers)
            head.metadata[STAMP] = clock.stamp(head.metadata["shelf"])
        return rows + revisions
