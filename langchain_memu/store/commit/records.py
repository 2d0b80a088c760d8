"""Reading and writing records as Chroma rows. A read never sees part of a write."""

from collections.abc import Iterable, Iterator, Sequence

from langchain_core.utils.iter import batch_iterate

from langchain_memu.domain.errors import StoreError
from langchain_memu.domain.records import Record
from langchain_memu.store.chroma import rows as layout
from langchain_memu.store.chroma.rows import STAMP, Metadata, Row, Stored
from langchain_memu.store.chroma.table import Table
from langchain_memu.store.commit.change import Change
from langchain_memu.store.commit.journal import Entries, Journal, noticed_ids
from langchain_memu.store.commit.staging import StagedWrites

_STAMPS_A_REQUEST = 100
_READ_ATTEMPTS = 3


class RecordStore:
    """The records in Chroma, with no caching, locking or check of scope."""

    def __init__(self, table: Table, owner_field: str, *, is_shared: bool) -> None:
        self._table = table
        self._owner_field = owner_field
        self.journal = Journal(table) if is_shared else None
        """There is none if no other process can write."""

    def partition_of(self, record: Record) -> str:
        """Return the partition that a record belongs to in this store."""
        return record.partition(self._owner_field)

    def get(self, ids: Iterable[str], *, vectors: bool = False) -> list[Stored]:
        """Return those of the records that exist."""
        rows = self._table.get(ids, vectors=vectors).values()
        return self._assemble(rows, vectors, StagedWrites(self._table))

    def scan(self, where: Metadata | None, *, vectors: bool = False) -> Iterator[Stored]:
        """Yield the matching records."""
        writes, done = StagedWrites(self._table), set[str]()
        pages = self._table.pages(where, vectors=vectors)
        while True:
            finished = len(writes.finished)
            for page in pages:
                done.update(row.id for row in page)
                yield from self._assemble(page, vectors, writes)
            if len(writes.finished) == finished:
                return
            # A large write that has finished may have been only half there when rows were listed.
            pages = self._table.other_pages(where, done, vectors=vectors)

    def changes(self, stamps: list[str], *, vectors: bool) -> tuple[list[Stored], set[str]]:
        """Return the records that some batches wrote, and the ids that their notices list."""
        rows: dict[str, Row] = {}
        for some in batch_iterate(_STAMPS_A_REQUEST, stamps):
            for page in self._table.pages(layout.where_clause({STAMP: some}), vectors=vectors):
                rows |= {row.id: row for row in page}
        # In the order written, which breaks ties in ranking as it does for the writer.
        noticed = [record_id for row in rows.values() for record_id in noticed_ids(row)]
        rows |= self._table.get((one for one in noticed if one not in rows), vectors=vectors)
        return self._assemble(rows.values(), vectors, StagedWrites(self._table)), set(noticed)

    def commit(
        self, put: Sequence[Stored], delete: Sequence[Record], size: int
    ) -> tuple[list[Stored], Entries]:
        """Make one `Change`, and return what it wrote. Lock its partitions first."""
        put, journal = list({stored.record.id: stored for stored in put}.values()), self.journal
        records = [*(stored.record for stored in put), *delete]
        partitions = sorted(set(map(self.partition_of, records)))
        own_rows = journal.own_row_ids(partitions) if journal else []
        before = self._table.get([*(record.id for record in records), *own_rows])
        entries = journal.begin(partitions, before) if journal else Entries()
        change = Change(self._table, self.partition_of, put, delete, before)
        try:
            change.send(entries, size)
        except BaseException:
            if journal:
                journal.abandon_runs()
            raise
        return change.written, entries

    def _assemble(self, rows: Iterable[Row], vectors: bool, writes: StagedWrites) -> list[Stored]:
        records: list[Stored] = []
        for _ in range(_READ_ATTEMPTS):
            writes.look_up(heads := list(filter(layout.is_head, rows)))
            wanted = [(h, layout.part_ids(h.id, h.metadata)) for h in heads if writes.is_visible(h)]
            parts = self._table.get((i for _, ids in wanted for i in ids), vectors=vectors)
            # A part is missing if another writer replaced the record between the two reads.
            torn = {head.id for head, ids in wanted if not all(i in parts for i in ids)}
            records += [
                layout.decode(h, [parts[i] for i in ids]) for h, ids in wanted if h.id not in torn
            ]
            if not torn:
                return records
            rows = self._table.get(torn, vectors=vectors).values()
        raise StoreError(f"Record {min(torn)} is incomplete. Restore the store from a backup.")
