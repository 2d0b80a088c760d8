"""A migration step that lets entries be found by any label of their namespace."""

from langchain_core.utils.iter import batch_iterate

from langchain_memu.store.chroma.rows import Row
from langchain_memu.store.chroma.table import Table
from langchain_memu.store.commit.records import RecordStore


def add_entry_labels(table: Table) -> None:
    """Give each entry of the LangGraph store the metadata that it would be written with now."""
    entries = RecordStore(table, owner_field="").scan({"kind": "entry"})  # A scan needs no owner.
    rows = (Row(entry.id, entry.searchable_metadata()) for entry, _ in entries)
    for batch in batch_iterate(table.batch_size, rows):
        table.write(batch, None)
