"""Telling what other processes wrote to a shelf, at the cost of reading one row by id.

Chroma has no compare-and-set, so a single counter would lose concurrent writes. It does merge
metadata atomically. Each writer therefore keeps its own key in the shelf's revision row, bumps
it in the batch that carries the data, and stamps that data with the new count.
"""

from collections.abc import Iterable
from typing import NamedTuple

from langchain_memu.store.chroma.rows import CONTROL, Metadata, Row, token

# Chroma Cloud allows 32 keys a row. The margin is for writers that arrive together.
_MOST_WRITERS = 20
_MOST_STAMPS = 100
_PREFIX = "w."


class WriterRevision(NamedTuple):
    """How many batches one writer has sent, and the last that forces readers to reload."""

    run: str = ""
    """New whenever the writer's key is, so that a count which starts again is not mistaken."""
    sent: int = 0
    reload_at: int = 0


Revision = dict[str, WriterRevision]


def revision_id(shelf: str) -> str:
    """Return the id of a shelf's revision row."""
    return f"revision-{shelf}"


def read_revision(row: Row | None) -> Revision:
    """Read a revision row, which a shelf never written to does not have."""
    revision = {}
    for key, value in (row.metadata if row else {}).items():
        if key.startswith(_PREFIX):
            run, sent, reload_at = value.split(":")
            revision[key.removeprefix(_PREFIX)] = WriterRevision(run, int(sent), int(reload_at))
    return revision


class RevisionWriter:
    """One writer's counts on the shelves of one change. Readers of `shrinking` must reload."""

    def __init__(self, writer: str, found: dict[str, Revision], shrinking: Iterable[str]) -> None:
        self.writer = writer
        self.shelves = list(found)
        self._found = found
        self._ticks = {shelf: found[shelf].get(writer, WriterRevision(token())) for shelf in found}
        self._crowded = {
            shelf
            for shelf, revision in found.items()
            if writer not in revision and len(revision) >= _MOST_WRITERS
        }
        self._reloading = {*shrinking, *self._crowded}

    def force_reload(self) -> None:
        """Have readers of every shelf reload after the next batch."""
        self._reloading.update(self.shelves)

    def advance(self) -> list[Row]:
        """Count one more batch, and return the rows that say so."""
        rows = []
        for shelf, (run, sent, reload_at) in self._ticks.items():
            metadata: Metadata = {"kind": CONTROL}
            if shelf in self._crowded and not sent:
                others = list(self._found[shelf])[:_MOST_WRITERS]
                metadata |= dict.fromkeys(_PREFIX + other for other in others)
            tick = WriterRevision(
                run, sent + 1, sent + 1 if shelf in self._reloading else reload_at
            )
            self._ticks[shelf] = tick
            metadata[_PREFIX + self.writer] = ":".join(map(str, tick))
            rows.append(Row(revision_id(shelf), metadata))
        return rows

    def stamp(self, shelf: str) -> str:
        """Return the mark for a shelf's records in the batch just counted."""
        return _stamp(self._ticks[shelf].run, self._ticks[shelf].sent)

    def after(self, shelf: str, seen: Revision) -> Revision | None:
        """Return what an index has seen once it is given the change. `None`: it must reload."""
        # Making room wipes out the only trace of writes that the index may have missed.
        if shelf in self._crowded or seen.get(self.writer) != self._found[shelf].get(self.writer):
            return None
        return seen | {self.writer: self._ticks[shelf]}


def missed_stamps(seen: Revision, current: Revision) -> list[str] | None:
    """Return the stamps written since `seen`, or `None` if only a reload can catch up."""
    if any(tick.run != current.get(writer, WriterRevision()).run for writer, tick in seen.items()):
        return None
    stamps: list[str] = []
    for writer, tick in current.items():
        known = seen.get(writer, WriterRevision()).sent
        if tick.reload_at > known or not 0 <= tick.sent - known <= _MOST_STAMPS - len(stamps):
            return None
        stamps += [_stamp(tick.run, count) for count in range(known + 1, tick.sent + 1)]
    return stamps


def _stamp(run: str, count: int) -> str:
    return f"{run}:{count}"
