"""Clearing away what deleted records and interrupted writes leave behind."""

import time

from langchain_memu.store.chroma import rows as layout
from langchain_memu.store.chroma.rows import PART_MARK, PENDING, STAMP, TOMBSTONE, Row
from langchain_memu.store.chroma.table import Table
from langchain_memu.store.commit import journal
from langchain_memu.store.commit.staging import (
    DOOMED,
    STAGED,
    StagedWrites,
    delete_labelled,
    marker_of,
)


def sweep(table: Table, *, idle_seconds: float) -> None:
    """Delete the rows that no record owns. A write active within `idle_seconds` is spared."""
    table.delete(table.ids({"kind": TOMBSTONE}), {"kind": TOMBSTONE})
    cutoff = time.time() - idle_seconds
    markers = table.get(table.ids({"kind": PENDING})).values()
    idle = [marker for marker in markers if marker.metadata["since"] <= cutoff]
    abandoned = {marker.id for marker in idle if not marker.metadata.get("finished")}
    for batch in table.in_turns(abandoned):
        table.write([Row(marker, {"abandoned": True}) for marker in batch], None)
    parts: list[str] = []
    for page in table.pages(None):
        heads = list(filter(layout.is_head, page))
        writes = StagedWrites(table, heads)
        delete_labelled(table, filter(writes.is_removed, heads), DOOMED)
        unfinished = (row for row in heads if marker_of(row, STAGED) in abandoned)
        delete_labelled(table, (row for row in unfinished if not writes.is_visible(row)), STAGED)
        delete_labelled(table, filter(layout.is_remnant, page), STAMP)
        journal.prune(table, page)
        parts += [row.id for row in page if PART_MARK in row.id]
    for ids in table.in_turns(parts):
        _delete_unowned(table, ids, cutoff)
    table.delete(marker.id for marker in idle if marker.id not in abandoned)


def _delete_unowned(table: Table, part_ids: list[str], cutoff: float) -> None:
    """Delete the parts that have no head, and that no write active after `cutoff` has staged."""
    parts = table.get(part_ids).values()
    # Markers are read before heads, so that a write which finishes in between keeps its parts.
    markers = table.get(marker for part in parts if (marker := marker_of(part, STAGED)))
    running = {marker.id for marker in markers.values() if marker.metadata["since"] > cutoff}
    unclaimed = [part.id for part in parts if marker_of(part, STAGED) not in running]
    heads = table.get(part.partition(PART_MARK)[0] for part in unclaimed)
    owned = {i for head in heads.values() for i in layout.part_ids(head.id, head.metadata)}
    table.delete(part for part in unclaimed if part not in owned)
