"""Records on top of rows: reads that see only whole writes, and writes that are whole."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from pydantic import ValidationError

from langchain_memu.domain.errors import StoreError, explain
from langchain_memu.domain.records import Record
from langchain_memu.store.chroma.rows import (
    Metadata,
    Row,
    Stored,
    decode,
    encode,
    is_head,
    part_ids,
    token,
)
from langchain_memu.store.chroma.table import Table
from langchain_memu.store.commit.change import Change
from langchain_memu.store.commit.revisions import (
    Revision,
    RevisionWriter,
    read_revision,
    revision_id,
)
from langchain_memu.store.commit.staging import Outcomes

_READ_ATTEMPTS = 3


class RecordStore:
    """Reads and writes records. A *shelf* is a set of them that is indexed together."""

    def __init__(self, table: Table, shelf_of: Callable[[Record], str]) -> None:
        self.table = table
        self.shelf_of = shelf_of
        self._writer = token()

    def get(self, ids: Iterable[str], *, vectors: bool = False) -> list[Stored]:
        """Return those of the records that exist."""
        rows = self.table.get(ids, vectors=vectors).values()
        return self._assemble(rows, vectors, Outcomes(self.table))

    def scan(self, where: Metadata | None, *, vectors: bool = False) -> Iterator[Stored]:
        """Yield the matching records."""
        outcomes, done = Outcomes(self.table), set[str]()
        pages = self.table.pages(where, vectors=vectors)
        while True:
            finished = len(outcomes.finished)
            for page in pages:
                done.update(row.id for row in page)
                yield from self._assemble(page, vectors, outcomes)
            if len(outcomes.finished) == finished:
                return
            # A large write that has finished may have been only half there when rows were listed.
            pages = self.table.other_pages(where, done, vectors=vectors)

    def revisions(self, shelves: Sequence[str]) -> dict[str, Revision]:
        """Return how far each shelf has been written."""
        return _revisions(shelves, self.table.get(map(revision_id, shelves)))

    def commit(self, put: Sequence[Stored], delete: Sequence[Record], size: int) -> RevisionWriter:
        """Write `put` and remove `delete` as one `Change`. The caller has locked their shelves."""
        shrinking = set(map(self.shelf_of, delete))
        shelves = shrinking | {self.shelf_of(stored.record) for stored in put}
        encoded = {s.record.id: encode(s, self.shelf_of(s.record)) for s in put}
        doomed = list({record.id: None for record in delete if record.id not in encoded})
        before = self.table.get([*encoded, *doomed, *map(revision_id, shelves)])
        clock = RevisionWriter(self._writer, _revisions(shelves, before), shrinking)
        try:
            Change(self.table, list(encoded.values()), doomed, before).send(clock, size)
        except BaseException:
            # The batch may still land, so its counts must not be used again.
            self._writer = token()
            raise
        return clock

    def _assemble(self, rows: Iterable[Row], vectors: bool, outcomes: Outcomes) -> list[Stored]:
        records: list[Stored] = []
        for _ in range(_READ_ATTEMPTS):
            outcomes.look_up(heads := list(filter(is_head, rows)))
            wanted = [(h, part_ids(h.id, h.metadata)) for h in heads if outcomes.is_visible(h)]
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


def _revisions(shelves: Iterable[str], rows: dict[str, Row]) -> dict[str, Revision]:
    return {shelf: read_revision(rows.get(revision_id(shelf))) for shelf in shelves}
