"""Detecting what other processes wrote to a partition, at the cost of reading one row by id.

Chroma has no compare-and-set, so a single counter would lose concurrent writes. It does merge
metadata atomically. Each writer therefore keeps its own key in the partition's revision row, bumps
it in the batch that carries the data, and stamps that data with the new count.
"""

from collections.abc import Iterable
from typing import NamedTuple

from langchain_memu.store.chroma.rows import CONTROL, Metadata, Row, random_id

# Chroma Cloud allows 32 keys a row. The margin is for writers that arrive together.
_MOST_WRITERS = 20
_MOST_STAMPS = 100
_PREFIX = "w."


class WriterRevision(NamedTuple):
    """How many batches one writer has sent, and the last that forces readers to reload."""

    run: str = ""
    """A random token, renewed with the writer's key, so that a restarted count is told apart."""
    sent: int = 0
    reload_at: int = 0


Revision = dict[str, WriterRevision]


def revision_id(partition: str) -> str:
    """Return the id of a partition's revision row."""
    return f"revision-{partition}"


def read_revisions(partitions: Iterable[str], rows: dict[str, Row]) -> dict[str, Revision]:
    """Read each partition's revision from `rows`. One that was never written to has no row."""
    revisions: dict[str, Revision] = {partition: {} for partition in partitions}
    for partition, revision in revisions.items():
        row = rows.get(revision_id(partition))
        for key, value in (row.metadata if row else {}).items():
            if key.startswith(_PREFIX):
                run, sent, reload_at = value.split(":")
                revision[key.removeprefix(_PREFIX)] = WriterRevision(run, int(sent), int(reload_at))
    return revisions


class RevisionWriter:
    """Counts the batches of one change. Readers of the `shrinking` partitions must reload."""

    def __init__(self, writer: str, found: dict[str, Revision], shrinking: Iterable[str]) -> None:
        self._writer = writer
        self.partitions = list(found)
        self._found = found
        self._own = {p: found[p].get(writer, WriterRevision(random_id())) for p in found}
        self._crowded = {
            partition
            for partition, revision in found.items()
            if writer not in revision and len(revision) >= _MOST_WRITERS
        }
        self._reloading = {*shrinking, *self._crowded}

    def force_reload(self) -> None:
        """Have readers of every partition reload after the next batch."""
        self._reloading.update(self.partitions)

    def advance(self) -> list[Row]:
        """Count one more batch, and return the rows that say so."""
        rows = []
        for partition, (run, sent, reload_at) in self._own.items():
            metadata: Metadata = {"kind": CONTROL}
            if partition in self._crowded and not sent:
                others = list(self._found[partition])[:_MOST_WRITERS]
                metadata |= dict.fromkeys(_PREFIX + other for other in others)
            reload_at = sent + 1 if partition in self._reloading else reload_at
            own = self._own[partition] = WriterRevision(run, sent + 1, reload_at)
            metadata[_PREFIX + self._writer] = ":".join(map(str, own))
            rows.append(Row(revision_id(partition), metadata))
        return rows

    def stamp(self, partition: str) -> str:
        """Return the stamp for a partition's records in the batch just counted."""
        return _stamp(self._own[partition].run, self._own[partition].sent)

    def after(self, partition: str, seen: Revision) -> Revision | None:
        """Return an index's revision once it has the change, or `None` if it must reload."""
        # Evicting other writers' keys erases the only trace of writes that the index missed.
        before = self._found[partition].get(self._writer)
        if partition in self._crowded or seen.get(self._writer) != before:
            return None
        return seen | {self._writer: self._own[partition]}


def missed_stamps(seen: Revision, current: Revision) -> list[str] | None:
    """Return the stamps written since `seen`, or `None` if only a reload can catch up."""
    if any(old.run != current.get(writer, WriterRevision()).run for writer, old in seen.items()):
        return None
    stamps: list[str] = []
    for writer, latest in current.items():
        known = seen.get(writer, WriterRevision()).sent
        if latest.reload_at > known or not 0 <= latest.sent - known <= _MOST_STAMPS - len(stamps):
            return None
        stamps += [_stamp(latest.run, count) for count in range(known + 1, latest.sent + 1)]
    return stamps


def _stamp(run: str, count: int) -> str:
    return f"{run}:{count}"
