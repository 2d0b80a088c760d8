"""Complete lists of what a scope holds."""

from collections.abc import Iterator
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
    """Return the versions of an item, oldest first, each after the texts that edits replaced."""
    with viewing(store.index(scope), scope) as view:
        named = (view.index.item(item_id), *view.index.with_edits([item_id]))
        item = next((one for one in named if one and scope.admits(one.scope)), None)
        if item is None:
            return []
        claims = {item.claim, *view.index.facts.rivals(item.claim)}
        versions = [v for v in view.timeline.versions.values() if v.mentions[0].claim in claims]
        versions.sort(key=lambda version: chronological_key(version.mentions[0]))
        return [one for v in versions or [Version([item], None)] for one in _texts_of(view, v)]


def _texts_of(view: View, version: Version) -> Iterator[ItemResult]:
    item = view.item(view.index.rows[version.mentions[0].id])
    for edit in version.mentions[0].edits:
        day = edit.replaced_at.date().isoformat()
        yield replace(item, id=edit.id, summary=edit.text, outdated=True, superseded_at=day)
    until = chronological_key(version.successor)[0].date() if version.successor else None
    yield replace(item, superseded_at=until.isoformat() if until else None)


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
