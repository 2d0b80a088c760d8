"""Complete lists of what a scope holds."""

import numpy as np

from langchain_memu.runtime import Runtime
from langchain_memu.store.view import Result, View, viewing


def list_items(runtime: Runtime, where: object) -> list[Result]:
    """Return every item, oldest first."""
    scope = runtime.scopes.for_reading(where)
    with viewing(runtime.store.index(scope), scope) as view:
        return [view.item(row) for row in _oldest_first(view)]


def list_categories(runtime: Runtime, where: object) -> list[Result]:
    """Return every category that has an item, by name."""
    scope = runtime.scopes.for_reading(where)
    with viewing(runtime.store.index(scope), scope) as view:
        counts = {name: len(rows) for name, rows in view.category_rows.items()}
        return [view.category(name) | {"item_count": count} for name, count in counts.items()]


def list_resources(runtime: Runtime, where: object) -> list[Result]:
    """Return every resource, oldest first."""
    scope = runtime.scopes.for_reading(where)
    with viewing(runtime.store.index(scope), scope) as view:
        first_rows: dict[str, int] = {}
        for row in _oldest_first(view):
            first_rows.setdefault(view.corpus.item(row).resource_id, row)
        return [view.resource(row) for row in first_rows.values()]


def _oldest_first(view: View) -> list[int]:
    def order(row: int) -> tuple[object, ...]:
        item = view.corpus.item(row)
        return item.said_at, arrival[item.resource_id], item.position, not item.is_verbatim, row

    rows = np.flatnonzero(view.visible).tolist()
    arrival = {view.corpus.item(row).resource_id: row for row in reversed(rows)}
    return sorted(rows, key=order)
