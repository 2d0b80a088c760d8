"""Which indexes stay in memory, within a budget of bytes."""

import random
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass

from langchain_memu.store.commit.journal import Revision
from langchain_memu.store.index.index import Index

Partitions = tuple[str, ...]

_OVERSIZED_BYTES = 1024
_IDLE_SECONDS = 60
# Each holds a file descriptor.
_MOST_SPILLED = 64


@dataclass
class Cached:
    """The index of some partitions."""

    index: Index | None
    """`None` means that the partitions outgrew the budget, so they are not loaded again."""
    seen: dict[str, Revision]
    """Empty in a store that no other process writes."""
    nbytes: int = 0
    used_at: float = 0
    has_spilled: bool = False


class Residents:
    """Indexes by their partitions. Over the budget, idle ones go first.

    If all are in use, dropping the least recent would drop the one that is needed next, every
    time. So their vectors move to temporary files, and only then is one dropped, at random.
    """

    def __init__(self, budget_bytes: int) -> None:
        self._budget = budget_bytes
        self._entries: OrderedDict[Partitions, Cached] = OrderedDict()
        self._joint: set[Partitions] = set()
        self._used = 0
        self._lock = threading.RLock()

    def find(self, partitions: Partitions) -> Cached | None:
        """Return an entry, and count it as used."""
        with self._lock:
            if entry := self._entries.get(partitions):
                self._entries.move_to_end(partitions)
                entry.used_at = time.monotonic()
            return entry

    def holding(self, partitions: set[str]) -> list[tuple[Partitions, Cached]]:
        """Return the entries that have any of the partitions."""
        with self._lock:
            joint = (key for key in self._joint if not partitions.isdisjoint(key))
            keys = (*((partition,) for partition in partitions), *joint)
            return [(key, self._entries[key]) for key in keys if key in self._entries]

    def keep(self, partitions: Partitions, entry: Cached) -> None:
        """Add or replace an entry."""
        with self._lock:
            self.drop(partitions)
            entry.nbytes, entry.used_at = 0, time.monotonic()
            self._entries[partitions] = entry
            if len(partitions) > 1:
                self._joint.add(partitions)
        self.resize(partitions, entry)

    def resize(self, partitions: Partitions, entry: Cached) -> None:
        """Take note of an entry's size, and make room for it."""
        if entry.index is not None and entry.index.is_mostly_deleted:
            self.drop(partitions)
            return
        if entry.index is not None and entry.index.nbytes > self._budget:
            entry.index = None
        self._count(partitions, entry)
        tried: set[Partitions] = set()
        while candidate := self._make_room(partitions, tried):
            key, large = candidate
            tried.add(key)
            # Outside our lock, and without waiting for its: other users' reads need both.
            if (index := large.index) and index.lock.acquire(blocking=False):
                try:
                    large.has_spilled |= index.spill_vectors()
                finally:
                    index.lock.release()
                self._count(key, large)

    def drop(self, partitions: Partitions) -> None:
        """Remove an entry, if it is there."""
        with self._lock:
            if entry := self._entries.pop(partitions, None):
                self._used -= entry.nbytes
                self._joint.discard(partitions)

    def clear(self) -> None:
        """Remove every entry."""
        with self._lock:
            for partitions in list(self._entries):
                self.drop(partitions)

    def _count(self, partitions: Partitions, entry: Cached) -> None:
        nbytes = index.nbytes if (index := entry.index) else _OVERSIZED_BYTES
        with self._lock:
            if self._entries.get(partitions) is entry:
                self._used += nbytes - entry.nbytes
                entry.nbytes = nbytes

    def _make_room(
        self, newest: Partitions, tried: set[Partitions]
    ) -> tuple[Partitions, Cached] | None:
        """Drop entries until the rest fit, or return one whose vectors should be moved first."""
        with self._lock:
            while self._used > self._budget and len(self._entries) > 1:
                others = [key for key in self._entries if key != newest]
                if time.monotonic() - self._entries[others[0]].used_at > _IDLE_SECONDS:
                    self.drop(others[0])
                    continue
                may_spill = sum(e.has_spilled for e in self._entries.values()) < _MOST_SPILLED
                left = [
                    (key, entry)
                    for key, entry in self._entries.items()
                    if entry.index and key not in tried and (may_spill or entry.has_spilled)
                ]
                if left:
                    return max(left, key=lambda found: found[1].nbytes)
                self.drop(random.choice(others))
            return None
