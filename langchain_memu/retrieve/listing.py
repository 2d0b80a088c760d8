"""Complete lists of what a scope holds."""

from dataclasses import replace

import numpy as np

from langchain_memu.domain.results import CategoryResult, ItemResult, ResourceResult
from langchain_memu.domain.scope import Filter
from langchain_memu.store import Store, Version, View, chronological_key, viewing


def list_items(store: Store, scope: Filter) -> list[ItemResult]:
    """Return every item, oldest first."""
    with viewing(store.index(scope), scope) as view:
        return [view.item(row) for row in _oldest_first(view)]


def history(store: Store, scope: Filter, item_id: str) -> list[ItemResult]:
    """Return the versions of a fact, oldest first. Any other item is its own history."""
    with viewing(store.index(scope), scope) as view:
        item = view.index.item(item_id)
        if item is None or not scope.admits(item.scope):
            return []
        claims = {item.claim, *view.index.facts.rivals(item.claim)}
        versions = [v for v in view.timeline.versions.values() if v.mentions[0].claim in claims]
        versions.sort(key=lambda version: chronological_key(version.mentions[0]))
        return [
            replace(
                view.item(view.index.rows[v.mentions[0].id]),
                superseded_at=chronological_key(v.successor)[0].isoformat()
                if v.successor
                else None,
            )
            for v in versions or [Version([item], None)]
        ]


def list_categories(store: Store, scope: Filter) -> list[CategoryResult]:
    """Return every category that has an item, by name."""
    with viewing(store.index(scope), scope) as view:
        members = view.category_rows.items()
        return [replace(view.category(name), item_count=len(rows)) for name, rows in members]


def list_resources(store: Store, scope: Filter) -> list[ResourceResult]:
    """Return every resource, oldest first."""
    with viewing(store.index(scope), scope) as view:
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
