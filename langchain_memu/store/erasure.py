"""Clearing away what deleted records and interrupted writes leave behind."""

import time
from contextlib import nullcontext

from chromadb.api.models.Collection import Collection

from langchain_memu.store.rows import GONE, PART_MARK, PENDING, part_ids
from langchain_memu.store.table import Table, batches


def sweep(table: Table, *, idle_seconds: float) -> None:
    """Delete the rows that no record owns. A write younger than `idle_seconds` may yet finish."""
    table.delete(table.ids({"kind": GONE}), {"kind": GONE})
    for marker in table.get(table.ids({"kind": PENDING})).values():
        if marker.metadata["since"] <= time.time() - idle_seconds:
            staged = {"pending": marker.id}
            table.delete(table.ids(staged), staged)
            table.delete([marker.id])
    for batch in batches((i for i in table.ids(None) if PART_MARK in i), table.page_size):
        parts = table.get(batch).values()
        # Markers are read before heads, so that a write which finishes in between keeps its parts.
        markers = table.get(
            part.metadata["pending"] for part in parts if "pending" in part.metadata
        )
        heads = table.get(part.id.partition(PART_MARK)[0] for part in parts)
        owned = {i for head in heads.values() for i in part_ids(head.id, head.metadata)}
        table.delete(
            part.id
            for part in parts
            if part.id not in owned and part.metadata.get("pending") not in markers
        )


def copy_rows(source: Collection, target: Collection, batch_size: int) -> None:
    """Copy every row. The new files hold none of what SQLite and Chroma's log kept of the rest."""
    old, new = (Table(lambda _, c=c: nullcontext(c), batch_size) for c in (source, target))  # type: ignore[misc]
    for page in old.pages(None, vectors=True):
        if page and page[0].vector is not None:
            new.write(page, len(page[0].vector))
