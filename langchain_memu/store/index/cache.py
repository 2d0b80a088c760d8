"""The indexes held in memory: loaded on demand, and kept up to date with every write."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from weakref import WeakValueDictionary

from langchain_core.utils.iter import batch_iterate

from langchain_memu.domain.records import Record
from langchain_memu.store.chroma.rows import PARTITION, Stored, where_clause
from langchain_memu.store.commit.journal import Journal, Revision
from langchain_memu.store.commit.records import RecordStore
from langchain_memu.store.index.index import Index
from langchain_memu.store.index.residents import Cached, Partitions, Residents

_LOAD_ATTEMPTS = 3
_RECORDS_A_STEP = 2000


class IndexCache:
    """A write-through cache of indexes, each of which holds every acknowledged write."""

    def __init__(self, records: RecordStore, budget_bytes: int) -> None:
        self._records = records
        self._budget = budget_bytes
        self._residents = Residents(budget_bytes)
        self._unsure: frozenset[str] = frozenset()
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
        journal, entry = self._records.journal, self._residents.find(partitions)
        if entry and (journal is None or _is_current(entry, journal.latest(partitions))):
            return entry.index
        # Those who wait here for one load then find its result.
        with self.locked(partitions):
            entry, is_sure = self._residents.find(partitions), self._unsure.isdisjoint(partitions)
            if journal:
                entry = self._caught_up(journal, partitions, entry)
            entry = entry or Cached(self._load(partitions), {})
            if is_sure:
                self._residents.keep(partitions, entry)
            return entry.index

    def commit(self, put: Sequence[Stored], delete: Sequence[Record], size: int) -> None:
        """Write to Chroma, then make the same change to the indexes. Lock the partitions first."""
        partition_of, unsure = self._records.partition_of, self._unsure
        changed = set(map(partition_of, (*(stored.record for stored in put), *delete)))
        try:
            written, entries = self._records.commit(put, delete, size)
            for partitions, entry in self._residents.holding(changed):
                removed = [record.id for record in delete if partition_of(record) in partitions]
                if entry.index is None:
                    if removed:  # It may fit the budget now.
                        self._residents.drop(partitions)
                # On a server, an index of several partitions catches up by the journal.
                elif len(partitions) == 1 or not entry.seen:
                    own = [s for s in written if partition_of(s.record) in partitions]
                    entry.index.apply(own, removed)
                    entry.seen = {p: entries.added_to(seen, p) for p, seen in entry.seen.items()}
                    self._residents.resize(partitions, entry)
        except BaseException:
            with self._guard:
                # Embedded Chroma may yet apply the write from its log, as late as the next one.
                self._unsure = self._unsure.union(() if self._records.journal else changed)
            for partitions, _ in self._residents.holding(changed):
                self._residents.drop(partitions)
            raise
        with self._guard:
            self._unsure = frozenset() if self._unsure is unsure and written else self._unsure

    def clear(self) -> None:
        """Drop every index, once Chroma's log holds nothing more to apply."""
        self._unsure = frozenset()
        self._residents.clear()

    def _caught_up(self, journal: Journal, partitions: Partitions, entry: Cached | None) -> Cached:
        """Apply other processes' changes, and again if they wrote meanwhile.

        A record that is rewritten during an attempt loses the stamp that the attempt looks for.
        """
        for _ in range(_LOAD_ATTEMPTS):
            latest = journal.latest(partitions)
            if entry and _is_current(entry, latest):
                break
            current = journal.revisions(latest)
            stamps = _missed(entry.seen, current) if entry else None
            if entry is None or stamps is None or not self._apply(entry, partitions, stamps):
                self._residents.drop(partitions)
                entry = Cached(self._load(partitions), current)
            entry.seen = current
            if stamps == []:
                break
        assert entry is not None
        return entry

    def _apply(self, entry: Cached, partitions: Partitions, stamps: list[str]) -> bool:
        """Make the changes of some batches. `False` if the partitions are to be loaded instead."""
        found, noticed = self._records.changes(stamps, vectors=entry.index is not None)
        found = [s for s in found if self._records.partition_of(s.record) in partitions]
        removed = noticed - {stored.record.id for stored in found}
        if entry.index is None:
            return not removed
        entry.index.apply(found, removed)
        return True

    def _load(self, partitions: Partitions) -> Index | None:
        index = Index()
        records = self._records.scan(where_clause({PARTITION: list(partitions)}), vectors=True)
        for some in batch_iterate(_RECORDS_A_STEP, records):
            index.apply(some)
            if index.nbytes > self._budget:
                return None
        return index


def _is_current(entry: Cached, latest: dict[str, str]) -> bool:
    seen = entry.seen
    if any(seen[partition].latest != value for partition, value in latest.items()):
        return False
    for revision in seen.values():
        revision.checked_at = time.time()
    return True


def _missed(seen: dict[str, Revision], current: dict[str, Revision]) -> list[str] | None:
    missed = [revision.missed_by(seen[partition]) for partition, revision in current.items()]
    return None if None in missed else [stamp for stamps in missed for stamp in stamps or ()]
