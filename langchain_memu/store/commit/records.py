"""Reading and writing records as Chroma rows. A read never sees part of a write."""

from collections.abc import Iterable, Iterator, Sequence

from langchain_memu.domain.errors import StoreError
from langchain_memu.domain.records import Record
from langchain_memu.store.chroma import rows as layout
from langchain_memu.store.chroma.rows import Metadata, Row, Stored
from langchain_memu.store.chroma.table import Table
from langchain_memu.store.commit.change import Change, StagedWrites
from langchain_memu.store.commit.revisions import (
    Revision,
    RevisionWriter,
    read_revisions,
    revision_id,
)

_READ_ATTEMPTS = 3


class RecordStore:
    """The records in Chroma, with no caching, locking or check of scope."""

    def __init__(self, table: Table, owner_field: str) -> None:
        self._table = table
        self._owner_field = owner_field
        self._writer = layout.random_id()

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

    def revisions(self, partitions: Sequence[str]) -> dict[str, Revision]:
        """Return the current revision of each partition."""
        return read_revisions(partitions, self._table.get(map(revision_id, partitions)))

    def commit(self, put: Sequence[Stored], delete: Sequence[Record], size: int) -> RevisionWriter:
        """Write `put` and remove `delete` as one `Change`. Lock their partitions first."""
        shrinking = set(map(self.partition_of, delete))
        partitions = shrinking | {self.partition_of(stored.record) for stored in put}
        encoded = {s.record.id: layout.encode(s, self.partition_of(s.record)) for s in put}
        deleted = list({record.id: None for record in delete if record.id not in encoded})
        before = self._table.get([*encoded, *deleted, *map(revision_id, partitions)])
        revisions = RevisionWriter(self._writer, read_revisions(partitions, before), shrinking)
        try:
            Change(self._table, list(encoded.values()), deleted, before).send(revisions, size)
        except BaseException:
            # The batch may still land, so its counts must not be used again.
            self._writer = layout.random_id()
            raise
        return revisions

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
