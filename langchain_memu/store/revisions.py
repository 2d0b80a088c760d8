"""Telling what other processes wrote to a shelf, at the cost of reading one row by id.

Chroma has no compare-and-set, so a single counter would lose concurrent writes. It does merge
metadata atomically. Each writer therefore keeps its own key in the shelf's revision row, bumps
it in the batch that carries the data, and stamps that data with the new count.
"""

from typing import NamedTuple

from langchain_memu.store.rows import CONTROL, Metadata, Row

# Chroma Cloud allows 32 keys a row. The margin is for writers that arrive together.
_MOST_WRITERS = 20
_MOST_STAMPS = 100
_PREFIX = "w."


class Tick(NamedTuple):
    """How many batches one writer has sent, and the last that forces readers to reload."""

    sent: int = 0
    reload_at: int = 0


Revision = dict[str, Tick]


def revision_id(shelf: str) -> str:
    """Return the id of a shelf's revision row."""
    return f"revision-{shelf}"


def read_revision(row: Row | None) -> Revision:
    """Read a revision row, which a shelf never written to does not have."""
    return {
        key.removeprefix(_PREFIX): Tick(*map(int, value.split(":")))
        for key, value in (row.metadata if row else {}).items()
        if key.startswith(_PREFIX)
    }


def advance(shelf: str, revision: Revision, writer: str, *, deletes: bool) -> Row:
    """Count one more batch in `revision`, and return the row that says so."""
    metadata: Metadata = {"kind": CONTROL}
    if crowded := writer not in revision and len(revision) >= _MOST_WRITERS:
        metadata |= dict.fromkeys(_PREFIX + other for other in list(revision)[:_MOST_WRITERS])
        revision.clear()
    count, reload_at = revision.get(writer, Tick())
    tick = revision[writer] = Tick(count + 1, count + 1 if deletes or crowded else reload_at)
    metadata[_PREFIX + writer] = f"{tick.sent}:{tick.reload_at}"
    return Row(revision_id(shelf), metadata)


def stamp(shelf: str, writer: str, count: int) -> str:
    """Return the mark on the records of one batch."""
    return f"{shelf[:12]}:{writer}:{count}"


def missed_stamps(shelf: str, seen: Revision, current: Revision) -> list[str] | None:
    """Return the stamps written since `seen`, or `None` if only a reload can catch up."""
    if seen.keys() - current.keys():
        return None
    stamps: list[str] = []
    for writer, tick in current.items():
        known = seen.get(writer, Tick()).sent
        if tick.reload_at > known or not 0 <= tick.sent - known <= _MOST_STAMPS - len(stamps):
            return None
        stamps += [stamp(shelf, writer, count) for count in range(known + 1, tick.sent + 1)]
    return stamps
