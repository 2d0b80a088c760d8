"""Lists of what a scope holds. Only the page that is asked for is built."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from langchain_memu.domain.filters import Condition
from langchain_memu.domain.results import ItemResult, Result
from langchain_memu.domain.scope import Filter
from langchain_memu.runtime import Runtime
from langchain_memu.store import Version, View, chronological_key


class Page(NamedTuple):
    """A part of a list, and the length of the whole."""

    results: Sequence[Result]
    total: int


def list_items(runtime: Runtime, scope: Filter, filter: Condition | None, page: slice) -> Page:
    """List the items, oldest first."""
    with runtime.viewing(scope, filter=filter) as view:
        rows = view.index.order.items(view.visible)
        return Page([view.item(row) for row in rows[page].tolist()], len(rows))


def history(runtime: Runtime, scope: Filter, item_id: str) -> list[ItemResult]:
    """Return the versions of an item, oldest first, each after the texts that edits replaced."""
    with runtime.viewing(scope) as view:
        named = (view.index.item(item_id), *view.index.with_edits([item_id]))
        item = next((one for one in named if one and scope.admits(one.scope)), None)
        if item is None or item.id in view.expired:
            return []
        claims = {item.claim, *view.index.facts.rivals(item.claim)}
        versions = [v for v in view.timeline.versions.values() if v.mentions[0].claim in claims]
        versions.sort(key=lambda version: chronological_key(version.mentions[0]))
        return [one for v in versions or [Version([item], None)] for one in _texts_of(view, v)]


def _texts_of(view: View, version: Version) -> Iterator[ItemResult]:
    item = view.item(row := view.index.rows[version.mentions[0].id])
    yield from view.earlier_texts(row)
    until = chronological_key(version.successor)[0].date() if version.successor else None
    yield replace(item, superseded_at=until.isoformat() if until else None)


def list_categories(runtime: Runtime, scope: Filter, filter: Condition | None, page: slice) -> Page:
    """List the categories that have an item, by name."""
    with runtime.viewing(scope, filter=filter) as view:
        members = list(view.category_rows.items())
        found = [replace(view.category(name), item_count=len(rows)) for name, rows in members[page]]
        return Page(found, len(members))


def list_resources(runtime: Runtime, scope: Filter, filter: Condition | None, page: slice) -> Page:
    """List the resources, oldest first."""
    with runtime.viewing(scope, filter=filter) as view:
        rows = view.index.order.resources(view.visible)
        return Page([view.resource(row) for row in rows[page].tolist()], len(rows))
