"""Records on top of rows: reads that see only whole writes, and writes that are whole."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence

from pydantic import ValidationError

from langchain_memu.errors import StoreError, explain
from langchain_memu.records import Record
from langchain_memu.store import revisions
from langchain_memu.store.revisions import Revision, Tick
from langchain_memu.store.rows import (
    GONE,
    PENDING,
    Metadata,
    Row,
    Stored,
    decode,
    encode,
    is_head,
    part_ids,
    tombstone,
)
from langchain_memu.store.table import Table, batches

_READ_ATTEMPTS = 3


class Ledger:
    """Reads and writes records. A *shelf* is a set of them that is indexed together."""

    def __init__(self, table: Table, shelf_of: Callable[[Record], str]) -> None:
        self.table = table
        self.shelf_of = shelf_of
        self._writer = _token()

    def get(self, ids: Iterable[str], *, vectors: bool = False) -> list[Stored]:
        """Return those of the records that exist."""
        return self._assemble(self.table.get(ids, vectors=vectors).values(), vectors, {})

    def scan(self, where: Metadata | None, *, vectors: bool = False) -> Iterator[Stored]:
        """Yield the matching records."""
        unfinished: dict[str, bool] = {}
        for page in self.table.pages(where, vectors=vectors):
            yield from self._assemble(page, vectors, unfinished)

    def revisions(self, shelves: Sequence[str]) -> dict[str, Revision]:
        """Return how far each shelf has been written."""
        rows = self.table.get(map(revisions.revision_id, shelves))
        return {s: revisions.read_revision(rows.get(revisions.revision_id(s))) for s in shelves}

    def commit(
        self, put: Sequence[Stored], delete: Sequence[Record], size: int
    ) -> dict[str, tuple[str, Tick, Tick]]:
        """Write `put` and remove `delete`. The caller holds the locks of their shelves.

        A change that fits one batch is atomic. In a larger one, the new records appear together
        with the first batch of the rest, which then follows in the order given.

        Returns this writer's name for each shelf, with its ticks before and after.
        """
        shelves = {self.shelf_of(record) for record in (*(s.record for s in put), *delete)}
        encoded = [encode(stored, self.shelf_of(stored.record)) for stored in put]
        kept = {rows[0].id for rows in encoded}
        doomed = [record.id for record in delete if record.id not in kept]
        before = self.table.get([*kept, *doomed, *map(revisions.revision_id, shelves)])
        clocks = {s: revisions.read_revision(before.get(revisions.revision_id(s))) for s in shelves}
        writer = self._writer
        started = {shelf: clock.get(writer, Tick()) for shelf, clock in clocks.items()}

        hidden = self._unfinished(before.values(), {})
        live = {i for i, row in before.items() if is_head(row) and i not in hidden}
        new = [row for rows in encoded for row in rows if row.id not in live]
        changed = [rows[0] for rows in encoded if rows[0].id in live]
        changed += [tombstone(before[record_id]) for record_id in doomed if record_id in before]
        try:
            self._write(new, changed, clocks, {self.shelf_of(r) for r in delete}, size)
        except BaseException:
            # The batch may still land, so its counts must not be used again.
            self._writer = _token()
            raise
        self.table.delete(
            part for row in before.values() for part in part_ids(row.id, row.metadata)
        )
        self.table.delete(doomed, {"kind": GONE})
        return {shelf: (writer, started[shelf], clocks[shelf][writer]) for shelf in shelves}

    def _write(
        self,
        new: list[Row],
        changed: list[Row],
        clocks: dict[str, Revision],
        shrinking: set[str],
        size: int,
    ) -> None:
        writer = self._writer
        room = self.table.batch_size - len(clocks) - 1

        def mark(rows: list[Row]) -> list[Row]:
            for row in rows:
                if shelf := row.metadata.get("shelf"):
                    count = clocks[shelf].get(writer, Tick()).sent + 1
                    row.metadata["stamp"] = revisions.stamp(shelf, writer, count)
            return rows

        finish: list[Row] = []
        if new and len(new) + len(changed) > room:
            # Rows that name a pending marker are invisible for as long as it stands.
            marker = Row(f"pending-{_token()}", {"kind": PENDING, "since": time.time()})
            for row in mark(new):
                row.metadata["pending"] = marker.id
            for batch in batches([marker, *new], self.table.batch_size):
                self.table.write(batch, size)
            new, finish = [], [Row(marker.id, {"kind": GONE})]
        for number, batch in enumerate(list(batches(new + changed, room)) or [[]]):
            only_hides = not finish and all(row.metadata["kind"] == GONE for row in batch)
            rows = mark(batch) + ([] if number else finish)
            rows += [
                revisions.advance(shelf, clock, writer, deletes=shelf in shrinking)
                for shelf, clock in clocks.items()
            ]
            self.table.write(rows, None if only_hides else size)
        self.table.delete(row.id for row in finish)

    def _unfinished(self, rows: Iterable[Row], verdicts: dict[str, bool]) -> set[str]:
        """Return the ids of rows whose write never finished, remembering each marker's state."""
        marked = {row.id: row.metadata["pending"] for row in rows if "pending" in row.metadata}
        unknown = set(marked.values()) - verdicts.keys()
        markers = self.table.get(unknown)
        for name in unknown:
            verdicts[name] = name in markers and markers[name].metadata["kind"] == PENDING
        return {row_id for row_id, name in marked.items() if verdicts[name]}

    def _assemble(
        self, rows: Iterable[Row], vectors: bool, verdicts: dict[str, bool]
    ) -> list[Stored]:
        records: list[Stored] = []
        for _ in range(_READ_ATTEMPTS):
            heads = [row for row in rows if is_head(row)]
            hidden = self._unfinished(heads, verdicts)
            wanted = [(h, part_ids(h.id, h.metadata)) for h in heads if h.id not in hidden]
            parts = self.table.get((i for _, ids in wanted for i in ids), vectors=vectors)
            # A part is missing if another writer replaced the record between the two reads.
            torn = {head.id for head, ids in wanted if not all(i in parts for i in ids)}
            records += [
                _decode(h, [parts[i] for i in ids]) for h, ids in wanted if h.id not in torn
            ]
            if not torn:
                return records
            rows = self.table.get(torn, vectors=vectors).values()
        raise StoreError(f"Record {min(torn)} is incomplete. Restore the store from a backup.")


def _decode(head: Row, parts: list[Row]) -> Stored:
    try:
        return decode(head, parts)
    except ValidationError as error:
        raise StoreError(
            f"Record {head.id} is damaged ({explain(error)}). Restore the store from a backup."
        ) from None


def _token() -> str:
    return uuid.uuid4().hex[:12]
