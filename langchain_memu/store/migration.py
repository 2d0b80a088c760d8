"""Bringing a store of an older format up to `FORMAT`, when it is opened.

The store is first marked with the new format, so that no older release opens it half changed.
The steps run next, and only then is it marked as migrated. After a kill, the next opening starts
again, and several workers may start at once: so a step must be safe to repeat, and use no model.
"""

from collections.abc import Callable

from langchain_memu.store.chroma.connection import Connection
from langchain_memu.store.chroma.directory import FORMAT
from langchain_memu.store.chroma.rows import STAMP, Row, is_head
from langchain_memu.store.chroma.table import Table
from langchain_memu.store.commit.records import RecordStore
from langchain_memu.store.commit.staging import KEPT, finished_among

# Format 1 put a token in the names of these keys: a write's marker, or a writer's id.
_STAGED, _DOOMED, _WRITER = "staged.", "doomed.", "w."


def _remove_tokens_from_keys(table: Table) -> None:
    """Settle each row that a large write labelled, and drop the writers' counters."""
    for page in table.pages(None):
        rows = [row for row in page if _keys(row, _STAGED, _DOOMED, _WRITER)]
        labels = (key for row in rows for key in _keys(row, _STAGED, _DOOMED))
        finished = finished_among(table, {key.partition(".")[2] for key in labels})
        cleared, dead = [], dict[str, list[str]]()
        for row in rows:
            keys = _keys(row, _STAGED, _DOOMED, _WRITER)
            if is_head(row) and not _was_visible(row, finished):
                dead.setdefault(keys[0], []).append(row.id)
            else:
                kept = {KEPT: True} if is_head(row) else {}
                cleared.append(Row(row.id, dict.fromkeys(keys) | kept))
        for key, ids in dead.items():
            table.delete(ids, {key: True})  # Not if a worker that is ahead has written it anew.
        for batch in table.in_turns(cleared):
            table.write(batch, None)


def _keys(row: Row, *prefixes: str) -> list[str]:
    return [key for key in row.metadata if key.startswith(prefixes)]


def _was_visible(row: Row, finished: set[str]) -> bool:
    def has_finished(label: str) -> bool:
        return any(key.removeprefix(label) in finished for key in _keys(row, label))

    return (STAMP in row.metadata or has_finished(_STAGED)) and not has_finished(_DOOMED)


def _label_entries(table: Table) -> None:
    """Let the LangGraph store's entries be found by any label of their namespace."""
    records = RecordStore(table, owner_field="", is_shared=False)  # A scan needs neither.
    entries = (entry for entry, _ in records.scan({"kind": "entry"}))
    for batch in table.in_turns(Row(entry.id, entry.searchable_metadata()) for entry in entries):
        table.write(batch, None)


_STEPS: dict[int, list[Callable[[Table], None]]] = {2: [_remove_tokens_from_keys, _label_entries]}
"""For each format, what turns rows of the format before it into its own.

A new field of a record has a default, and needs no step.
"""


def migrate(connection: Connection, table: Table) -> None:
    """Upgrade the store, or finish an upgrade that was interrupted. A current one is left as is."""
    found = connection.rows_format
    connection.mark_format(rows_format=found)
    for version, steps in _STEPS.items():
        for step in steps if version > found else ():
            step(table)
    connection.mark_format(rows_format=FORMAT)
