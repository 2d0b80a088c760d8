"""Clearing away what deleted records and interrupted writes leave behind."""

import time

from langchain_core.utils.iter import batch_iterate

from langchain_memu.store.chroma.rows import PART_MARK, PENDING, TOMBSTONE, Row, is_head, part_ids
from langchain_memu.store.chroma.table import Table
from langchain_memu.store.commit.change import DELETING, STAGED, StagedWrites, markers_of


def sweep(table: Table, *, idle_seconds: float) -> None:
    """Delete the rows that no record owns. A write active within `idle_seconds` is spared."""
    table.delete(table.ids({"kind": TOMBSTONE}), {"kind": TOMBSTONE})
    cutoff = time.time() - idle_seconds
    for marker in table.get(table.ids({"kind": PENDING})).values():
        is_idle = marker.metadata["since"] <= cutoff
        if marker.metadata.get("finished"):
            deleting = {DELETING + marker.id: True}
            table.delete(table.ids(deleting), deleting)
            table.delete([marker.id] if is_idle else [])
        elif is_idle:
            table.write([Row(marker.id, {"abandoned": True})], None)
            _delete_staged(table, marker.id, cutoff)
    for batch in batch_iterate(table.page_size, (i for i in table.ids(None) if PART_MARK in i)):
        # Markers are read before heads, so that a write which finishes in between keeps its parts.
        parts = _unclaimed(table, list(table.get(batch).values()), cutoff)
        heads = table.get(part.id.partition(PART_MARK)[0] for part in parts)
        owned = {i for head in heads.values() for i in part_ids(head.id, head.metadata)}
        table.delete(part.id for part in parts if part.id not in owned)


def _delete_staged(table: Table, marker: str, cutoff: float) -> None:
    """Delete the records of an abandoned write, except those that another has also written."""
    staged = {STAGED + marker: True}
    for batch in batch_iterate(table.page_size, table.ids(staged)):
        heads = _unclaimed(table, list(filter(is_head, table.get(batch).values())), cutoff)
        writes = StagedWrites(table, heads)
        table.delete((head.id for head in heads if not writes.is_visible(head)), staged)


def _unclaimed(table: Table, rows: list[Row], cutoff: float) -> list[Row]:
    """Return the rows that no write which was active after `cutoff` has staged."""
    markers = table.get(marker for row in rows for marker in markers_of(row, STAGED))
    running = {marker.id for marker in markers.values() if marker.metadata["since"] > cutoff}
    return [row for row in rows if running.isdisjoint(markers_of(row, STAGED))]
