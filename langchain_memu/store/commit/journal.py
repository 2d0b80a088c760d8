"""How the processes that share a Chroma server learn what the others have changed.

Chroma has no compare-and-set, so writers cannot share a counter. Each has a row of its own for a
partition, counts its batches there, and stamps the records of a batch with the count. What a stamp
cannot lead to, such as a deleted record, is listed in a notice that has the stamp. Every batch also
replaces the partition's revision row, and a reader that finds that unchanged looks no further.

All of this travels in the batch that carries the data, and is deleted after `RETENTION_SECONDS`.
"""

import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from langchain_core.utils.iter import batch_iterate

from langchain_memu.store.chroma.rows import CONTROL, STAMP, Metadata, Row, random_id
from langchain_memu.store.chroma.table import Table

RETENTION_SECONDS = 24 * 3600

_JOURNAL = "journal"
_NOTICES = "/notices"
# Chroma Cloud takes 4,096 bytes a metadata value.
_IDS_A_NOTICE = 120
_BATCHES_BETWEEN_PRUNING = 256
_MOST_MISSED_BATCHES = 10_000


@dataclass
class Revision:
    """How far a reader has followed one partition."""

    latest: str | None
    """The value of the revision row, or `None` if that no longer shows the reader to be current."""
    counts: dict[str, int]
    """By run: one writer's unbroken series of batches."""
    checked_at: float

    def missed_by(self, seen: "Revision") -> list[str] | None:
        """Return the stamps written since `seen`, or `None` if only a reload can catch up."""
        # Half of the retention is the margin for clocks that disagree.
        if self.checked_at - seen.checked_at > RETENTION_SECONDS / 2:
            return None
        missed = {run: range(seen.counts.get(run, 0), count) for run, count in self.counts.items()}
        if sum(map(len, missed.values())) > _MOST_MISSED_BATCHES:
            return None
        return [_stamp(run, count + 1) for run, counts in missed.items() for count in counts]


class Journal:
    """Reads the journals of partitions, and starts this process's entries in them."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._writer = random_id()

    def latest(self, partitions: Sequence[str]) -> dict[str, str]:
        """Return for each partition a value that every write changes. It takes one read by id."""
        rows = self._table.get(map(_revision_id, partitions))
        found = {partition: rows.get(_revision_id(partition)) for partition in partitions}
        return {p: row.metadata.get("latest", "") if row else "" for p, row in found.items()}

    def revisions(self, latest: dict[str, str]) -> dict[str, Revision]:
        """Return where each partition stands, given what `latest` has just returned."""
        now = time.time()
        revisions = {partition: Revision(value, {}, now) for partition, value in latest.items()}
        for row in self._rows(list(latest)):
            revisions[row.metadata[_JOURNAL]].counts[row.metadata["run"]] = row.metadata["count"]
        return revisions

    def own_row_ids(self, partitions: Iterable[str]) -> list[str]:
        """Return the ids of the rows that `begin` needs."""
        return [f"writer-{partition}-{self._writer}" for partition in partitions]

    def begin(self, partitions: Collection[str], found: dict[str, Row]) -> "Entries":
        """Start counting the batches of one change. `found` has those of our rows that exist."""
        counters = {}
        for partition, row_id in zip(partitions, self.own_row_ids(partitions), strict=True):
            own = found[row_id].metadata if row_id in found else {}
            count = own.get("count", 0)
            counters[partition] = _Counter(row_id, own.get("run") or random_id(), count, count)
        due = [p for p, own in counters.items() if own.count % _BATCHES_BETWEEN_PRUNING == 0]
        if due:
            prune(self._table, self._rows([*due, *(partition + _NOTICES for partition in due)]))
        return Entries(counters)

    def abandon_runs(self) -> None:
        """Start afresh after a failure. The batch may still land, so its counts are used up."""
        self._writer = random_id()

    def _rows(self, journals: list[str]) -> list[Row]:
        return [row for page in self._table.pages({_JOURNAL: {"$in": journals}}) for row in page]


@dataclass
class _Counter:
    row_id: str
    run: str
    before: int
    count: int


class Entries:
    """The journal rows of one change. In a store that no other process writes, there are none."""

    def __init__(self, counters: dict[str, _Counter] | None = None) -> None:
        self._counters = counters or {}

    @property
    def rows_a_batch(self) -> int:
        """How many rows `advance` returns."""
        return 2 * len(self._counters)

    def next_stamp(self, partition: str) -> str:
        """Return the stamp for a partition's records in the next batch that is counted."""
        own = self._counters.get(partition)
        return _stamp(own.run, own.count + 1) if own else ""

    def notices(self, records: Collection[tuple[str, str]]) -> list[Row]:
        """Return rows that send readers of the next batch to records, given as id and partition."""
        rows = []
        for partition in self._counters:
            stamp = self.next_stamp(partition)
            ids = (record_id for record_id, one in records if one == partition)
            for some in batch_iterate(_IDS_A_NOTICE, ids):
                about = {STAMP: stamp, "ids": " ".join(some)}
                rows.append(_row(f"notice-{random_id()}", partition + _NOTICES, about))
        return rows

    def advance(self) -> list[Row]:
        """Count one more batch, and return the rows that say so."""
        rows = []
        for partition, own in self._counters.items():
            latest = self.next_stamp(partition)
            own.count += 1
            rows.append(_row(own.row_id, partition, {"run": own.run, "count": own.count}))
            rows.append(Row(_revision_id(partition), {"kind": CONTROL, "latest": latest}))
        return rows

    def added_to(self, seen: Revision, partition: str) -> Revision:
        """Return a reader's revision once it has applied this change itself."""
        own = self._counters[partition]
        is_next = seen.counts.get(own.run, 0) == own.before
        counts = seen.counts | {own.run: own.count} if is_next else seen.counts
        # Our value in the revision row may have replaced one that the reader never saw.
        return replace(seen, latest=None, counts=counts)


def noticed_ids(row: Row) -> list[str]:
    """Return the ids that a row lists, if it is a notice."""
    listed: str = row.metadata.get("ids", "")
    return listed.split()


def prune(table: Table, rows: Iterable[Row]) -> None:
    """Delete the journal rows among `rows` that no reader can still need."""
    cutoff = time.time() - RETENTION_SECONDS
    old = (row.id for row in rows if _JOURNAL in row.metadata and row.metadata["since"] < cutoff)
    table.delete(old, {"since": {"$lt": cutoff}})


def _row(row_id: str, journal: str, about: Metadata) -> Row:
    return Row(row_id, {"kind": CONTROL, _JOURNAL: journal, "since": time.time(), **about})


def _revision_id(partition: str) -> str:
    return f"revision-{partition}"


def _stamp(run: str, count: int) -> str:
    return f"{run}:{count}"
