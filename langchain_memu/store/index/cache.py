"""The indexes held in memory: loaded on demand, kept true, and evicted by a budget."""

import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from langchain_memu.domain.records import Record
from langchain_memu.store.chroma.rows import Stored, matching
from langchain_memu.store.commit.records import RecordStore
from langchain_memu.store.commit.revisions import Revision, missed_stamps
from langchain_memu.store.index.index import Index

Shelves = tuple[str, ...]

_LOAD_ATTEMPTS = 3
_OVERSIZED_BYTES = 1024


@dataclass
class _Entry:
    index: Index | None
    """`None` notes that the shelves outgrew the budget, so they are not loaded again."""
    seen: dict[str, Revision]
    nbytes: int = 0


class IndexCache:
    """Hands out indexes that hold every acknowledged write, and routes writes through them."""

    def __init__(self, ledger: RecordStore, budget_bytes: int, *, has_other_writers: bool) -> None:
        self._ledger = ledger
        self._budget = budget_bytes
        self._must_check = has_other_writers
        self._entries: OrderedDict[Shelves, _Entry] = OrderedDict()
        self._used = 0
        self._guard = threading.Lock()
        self._locks: WeakValueDictionary[str, Any] = WeakValueDictionary()

    @contextmanager
    def locked(self, shelves: Iterable[str]) -> Iterator[None]:
        """Keep this process's other writers away from `shelves`."""
        with self._guard:
            locks = [self._locks.setdefault(s, threading.RLock()) for s in sorted(set(shelves))]
        with ExitStack() as held:
            for lock in locks:
                held.enter_context(lock)
            yield

    def get(self, shelves: Shelves) -> Index | None:
        """Return one index over `shelves`, or `None` if it would not fit the budget."""
        entry = self._find(shelves)
        # A commit updates only the index of a single shelf. One over several has to catch up.
        trusted = not self._must_check and len(shelves) == 1
        if entry and (trusted or entry.seen == self._ledger.revisions(shelves)):
            return entry.index
        with self.locked(shelves):
            entry = self._refreshed(shelves, self._find(shelves))
            self._keep(shelves, entry)
            return entry.index

    def commit(self, put: Sequence[Stored], delete: Sequence[Record], size: int) -> None:
        """Write to Chroma, then make the same change to the indexes. Lock their shelves first."""
        shelf_of = self._ledger.shelf_of
        try:
            clock = self._ledger.commit(put, delete, size)
            for shelf in clock.shelves:
                entry = self._find((shelf,))
                if entry is None or entry.index is None:
                    self._drop([shelf] if delete else [])  # It may fit the budget now.
                elif (seen := clock.after(shelf, entry.seen[shelf])) is None:
                    self._drop([shelf])
                else:
                    entry.index.apply(
                        [stored for stored in put if shelf_of(stored.record) == shelf],
                        [record.id for record in delete if shelf_of(record) == shelf],
                    )
                    entry.seen = {shelf: seen}
                    self._keep((shelf,), entry)
        except BaseException:
            # Chroma may have applied the write, or may yet do so from its log.
            self._must_check = True
            self._drop(map(shelf_of, (*(stored.record for stored in put), *delete)))
            raise

    def clear(self) -> None:
        """Drop every index."""
        with self._guard:
            self._entries.clear()
            self._used = 0

    def _refreshed(self, shelves: Shelves, entry: _Entry | None) -> _Entry:
        """Catch up with Chroma, going round again if it was written to meanwhile.

        A record that is rewritten during a round has lost the stamp that the round looks for.
        """
        for _ in range(_LOAD_ATTEMPTS):
            current = self._ledger.revisions(shelves)
            if entry and entry.seen == current:
                break
            missed = [entry and missed_stamps(entry.seen[s], current[s]) for s in shelves]
            if entry and None not in missed:
                stamps = [stamp for found in missed for stamp in found or ()]
                if stamps and entry.index is not None:
                    fresh = self._ledger.scan(matching(stamp=stamps), vectors=True)
                    entry.index.apply(list(fresh))
                entry = _Entry(entry.index, current)
            else:
                self._drop_entry(shelves)
                entry = _Entry(self._load(shelves), current)
        assert entry is not None
        return entry

    def _load(self, shelves: Shelves) -> Index | None:
        index = Index()
        for stored in self._ledger.scan(matching(shelf=list(shelves)), vectors=True):
            index.apply([stored])
            if index.nbytes > self._budget:
                return None
        return index

    def _find(self, shelves: Shelves) -> _Entry | None:
        with self._guard:
            if shelves in self._entries:
                self._entries.move_to_end(shelves)
            return self._entries.get(shelves)

    def _keep(self, shelves: Shelves, entry: _Entry) -> None:
        self._drop_entry(shelves)
        if entry.index is not None and entry.index.is_mostly_holes:
            return
        if entry.index is not None and entry.index.nbytes > self._budget:
            entry.index = None
        with self._guard:
            entry.nbytes = _OVERSIZED_BYTES if entry.index is None else entry.index.nbytes
            self._entries[shelves] = entry
            self._used += entry.nbytes
            while self._used > self._budget and len(self._entries) > 1:
                self._used -= self._entries.popitem(last=False)[1].nbytes

    def _drop(self, shelves: Iterable[str]) -> None:
        for shelf in shelves:
            self._drop_entry((shelf,))

    def _drop_entry(self, shelves: Shelves) -> None:
        with self._guard:
            if entry := self._entries.pop(shelves, None):
                self._used -= entry.nbytes
