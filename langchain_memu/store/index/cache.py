"""The indexes held in memory: loaded on demand, kept up to date, and evicted by a budget."""

import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from langchain_memu.domain.records import Record
from langchain_memu.store.chroma.rows import PARTITION, STAMP, Stored, where_clause
from langchain_memu.store.commit.records import RecordStore
from langchain_memu.store.commit.revisions import Revision, missed_stamps
from langchain_memu.store.index.index import Index

Partitions = tuple[str, ...]

_LOAD_ATTEMPTS = 3
_OVERSIZED_BYTES = 1024


@dataclass
class _Cached:
    index: Index | None
    """`None` means that the partitions outgrew the budget, so they are not loaded again."""
    seen: dict[str, Revision]
    nbytes: int = 0


class IndexCache:
    """A write-through cache of indexes, each of which holds every acknowledged write."""

    def __init__(self, records: RecordStore, budget_bytes: int, *, is_remote: bool) -> None:
        self._records = records
        self._budget = budget_bytes
        self._must_check = is_remote
        self._entries: OrderedDict[Partitions, _Cached] = OrderedDict()
        self._used = 0
        self._guard = threading.Lock()
        self._locks: WeakValueDictionary[str, Any] = WeakValueDictionary()

    @contextmanager
    def locked(self, partitions: Iterable[str]) -> Iterator[None]:
        """Keep this process's other writers away from `partitions`."""
        with self._guard:
            locks = [self._locks.setdefault(p, threading.RLock()) for p in sorted(set(partitions))]
        with ExitStack() as held:
            for lock in locks:
                held.enter_context(lock)
            yield

    def get(self, partitions: Partitions) -> Index | None:
        """Return one index over `partitions`, or `None` if it would not fit the budget."""
        entry = self._find(partitions)
        # A commit updates only the index of a single partition. One over several must catch up.
        trusted = not self._must_check and len(partitions) == 1
        if entry and (trusted or entry.seen == self._records.revisions(partitions)):
            return entry.index
        with self.locked(partitions):
            entry = self._refreshed(partitions, self._find(partitions))
            self._keep(partitions, entry)
            return entry.index

    def commit(self, put: Sequence[Stored], delete: Sequence[Record], size: int) -> None:
        """Write to Chroma, then make the same change to the indexes. Lock the partitions first."""
        partition_of = self._records.partition_of
        try:
            revisions = self._records.commit(put, delete, size)
            for partition in revisions.partitions:
                entry = self._find((partition,))
                if entry is None or entry.index is None:
                    self._drop([partition] if delete else [])  # It may fit the budget now.
                elif (seen := revisions.after(partition, entry.seen[partition])) is None:
                    self._drop([partition])
                else:
                    entry.index.apply(
                        [stored for stored in put if partition_of(stored.record) == partition],
                        [record.id for record in delete if partition_of(record) == partition],
                    )
                    entry.seen = {partition: seen}
                    self._keep((partition,), entry)
        except BaseException:
            # Chroma may have applied the write, or may yet do so from its log.
            self._must_check = True
            self._drop(map(partition_of, (*(stored.record for stored in put), *delete)))
            raise

    def clear(self) -> None:
        """Drop every index."""
        with self._guard:
            self._entries.clear()
            self._used = 0

    def _refreshed(self, partitions: Partitions, entry: _Cached | None) -> _Cached:
        """Catch up with Chroma, and again if it was written to meanwhile.

        A record that is rewritten during an attempt loses the stamp that the attempt looks for.
        """
        for _ in range(_LOAD_ATTEMPTS):
            current = self._records.revisions(partitions)
            if entry and entry.seen == current:
                break
            missed = [entry and missed_stamps(entry.seen[p], current[p]) for p in partitions]
            if entry and None not in missed:
                stamps = [stamp for found in missed for stamp in found or ()]
                if stamps and entry.index is not None:
                    fresh = self._records.scan(where_clause({STAMP: stamps}), vectors=True)
                    entry.index.apply(list(fresh))
                entry = _Cached(entry.index, current)
            else:
                self._drop_entry(partitions)
                entry = _Cached(self._load(partitions), current)
        assert entry is not None
        return entry

    def _load(self, partitions: Partitions) -> Index | None:
        index = Index()
        for stored in self._records.scan(where_clause({PARTITION: list(partitions)}), vectors=True):
            index.apply([stored])
            if index.nbytes > self._budget:
                return None
        return index

    def _find(self, partitions: Partitions) -> _Cached | None:
        with self._guard:
            if partitions in self._entries:
                self._entries.move_to_end(partitions)
            return self._entries.get(partitions)

    def _keep(self, partitions: Partitions, entry: _Cached) -> None:
        self._drop_entry(partitions)
        if entry.index is not None and entry.index.is_mostly_deleted:
            return
        if entry.index is not None and entry.index.nbytes > self._budget:
            entry.index = None
        with self._guard:
            entry.nbytes = _OVERSIZED_BYTES if entry.index is None else entry.index.nbytes
            self._entries[partitions] = entry
            self._used += entry.nbytes
            while self._used > self._budget and len(self._entries) > 1:
                self._used -= self._entries.popitem(last=False)[1].nbytes

    def _drop(self, partitions: Iterable[str]) -> None:
        for partition in partitions:
            self._drop_entry((partition,))

    def _drop_entry(self, partitions: Partitions) -> None:
        with self._guard:
            if entry := self._entries.pop(partitions, None):
                self._used -= entry.nbytes
