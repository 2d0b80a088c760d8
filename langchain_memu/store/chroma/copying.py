"""Copying a collection into new files."""

from chromadb.api.models.Collection import Collection
from langchain_core.utils.iter import batch_iterate

from langchain_memu.store.chroma.replacing import table_of
from langchain_memu.store.chroma.rows import TOMBSTONE, Row
from langchain_memu.store.chroma.table import Table

_INDEX_SLOTS = 100
_WRITES_BETWEEN_SAVES = 1000


def copy_rows(source: Collection, target: Collection, batch_size: int) -> None:
    """Copy every live row, leaving behind the deleted text in SQLite and in Chroma's log."""
    old, new = table_of(source, batch_size), table_of(target, batch_size)
    size = 0
    for page in old.pages(None, vectors=True):
        for batch in new.in_turns(page):
            if batch[0].vector is not None:
                new.write(batch, size := len(batch[0].vector))
    if size:
        overwrite_index_file(new, size)


def overwrite_index_file(table: Table, size: int) -> None:
    """Make Chroma fill and save its vector index.

    It starts that file as a dump of uninitialised memory, where forgotten text may still lie,
    and does so again at every opening until enough rows have been written for it to save.
    """
    padding = [Row(f"padding-{n}", {"kind": TOMBSTONE}) for n in range(_INDEX_SLOTS)]
    for batch in batch_iterate(table.batch_size, padding):
        table.write(batch, size)
    for _ in range(_WRITES_BETWEEN_SAVES // _INDEX_SLOTS):
        for batch in batch_iterate(table.batch_size, padding):
            table.write(batch, None)
    table.delete(row.id for row in padding)
