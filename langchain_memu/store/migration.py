"""Bringing a store of an older format up to `FORMAT`, when it is opened.

The store is first marked with the new format, so that no older release opens it half changed.
The steps run next, and only then is it marked as migrated. After a kill, the next opening starts
again, and several workers may start at once: so a step must be safe to repeat, and use no model.
"""

from collections.abc import Callable

from langchain_memu.store.chroma.connection import Connection
from langchain_memu.store.chroma.directory import FORMAT
from langchain_memu.store.chroma.table import Table

_STEPS: dict[int, list[Callable[[Table], None]]] = {
    # Format 2 adds `Item.pinned`, `Item.remembered` and the type "instruction". The fields have
    # defaults, so no row needs rewriting.
    2: [],
}
"""For each format, what turns rows of the format before it into its own."""


def migrate(connection: Connection, table: Table) -> None:
    """Upgrade the store, or finish an upgrade that was interrupted. A current one is left as is."""
    found = connection.rows_format
    connection.mark_format(rows_format=found)
    for version, steps in _STEPS.items():
        for step in steps if version > found else ():
            step(table)
    connection.mark_format(rows_format=FORMAT)
