"""Complete lists of what a scope holds."""

import numpy as np

from langchain_memu.runtime import Runtime
from langchain_memu.store.index.facts import Version, chronological_key
from langchain_memu.store.index.view import Result, View, viewing


def list_items(runtime: Runtime, where: object) -> list[Result]:
    """Return every item, oldest first."""
    scope = runtime.scopes.for_reading(where)
    with viewing(runtime.store.index(scope), scope) as view:
        return [view.item(row) for row in _oldest_first(view)]


def history(runtime: Runtime, item_id: object, where: object) -> list[Result]:
    """Return the versions of a fact, oldest first. Any other item is its own history."""
    scope = runtime.scopes.for_reading(where)
    with viewing(runtime.store.index(scope), scope) as view:
        item = view.index.item(str(item_id))
        if item is None or not scope.admits(item.scope):
            return []
        claims = {item.claim, *view.index.facts.rivals(item.claim)}
        versions = [v for v in view.timeline.versions.values() if v.mentions[0].claim in claims]
        versions.sort(key=lambda version: chronological_key(version.mentions[0]))
        return [
            view.item(view.index.rows[version.mentions[0].id])
            | {
                "superseded_at": version.successor
                and chronological_key(version.successor)[0].isoformat()
            }
            for version in versions or [Version([item], None)]
        ]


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
