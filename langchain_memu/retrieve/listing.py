"""Lists of what a scope holds. Only the page that is asked for is built."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from langchain_memu.domain.filters import Condition
from langchain_memu.domain.records import Item
from langchain_memu.domain.results import ItemResult, Result
from langchain_memu.domain.scope import Filter
from langchain_memu.domain.text import word_matcher
from langchain_memu.ranking.columns import Mask, Rows
from langchain_memu.runtime import Runtime
from langchain_memu.store import Version, View, chronological_key

R_co = TypeVar("R_co", bound=Result, covariant=True)


class Page(NamedTuple, Generic[R_co]):
    """A part of a list, and the length of the whole."""

    results: Sequence[R_co]
    total: int


@dataclass(frozen=True)
class ListRequest:
    """Which items to list, or to list the categories or resources of."""

    scope: Filter
    filter: Condition | None
    page: slice
    search: str = ""
    resource_id: str | None = None
    pinned: bool | None = None
    newest_first: bool = False
    with_pins: bool = False

    def matching(self, view: View) -> Mask:
        """Return which of the view's rows meet the conditions that a filter cannot state."""
        mask = view.visible.copy()
        if self.resource_id is not None:
            said = (item_id for _, item_id, _ in view.corpus.thread(self.resource_id))
            rows = view.rows_of([*said, *view.index.facts.find("resource", self.resource_id)])
            mask &= np.isin(np.arange(len(mask)), rows)
        if self.pinned is not None:
            mask &= view.pinned == self.pinned
        if self.search.strip():
            has_words, rows = word_matcher(self.search), np.flatnonzero(mask).tolist()
            mask[rows] = [has_words(view.corpus.item(row).text) for row in rows]
        return mask

    def part_of(self, oldest_first: Rows) -> list[int]:
        """Return the rows of the page."""
        rows: list[int] = oldest_first[:: -1 if self.newest_first else 1][self.page].tolist()
        return rows


def list_items(runtime: Runtime, request: ListRequest) -> Page[Result]:
    """List the items by time."""
    with runtime.viewing(request.scope, filter=request.filter) as view:
        rows = view.index.order.items(request.matching(view))
        describe = _described if request.with_pins else View.item
        return Page([describe(view, row) for row in request.part_of(rows)], len(rows))


def history(runtime: Runtime, scope: Filter, item_id: str) -> list[ItemResult]:
    """Return the versions of an item, oldest first, each after the texts that edits replaced."""
    with runtime.viewing(scope) as view:
        if (item := _named(view, scope, item_id)) is None:
            return []
        claims = {item.claim, *view.index.facts.rivals(item.claim)}
        versions = [v for v in view.timeline.versions.values() if v.mentions[0].claim in claims]
        versions.sort(key=lambda version: chronological_key(version.mentions[0]))
        return [one for v in versions or [Version([item], None)] for one in _texts_of(view, v)]


def sources(runtime: Runtime, scope: Filter, item_id: str) -> list[ItemResult]:
    """Return the messages and passages behind each mention of a fact, oldest first."""
    with runtime.viewing(scope) as view:
        if (item := _named(view, scope, item_id)) is None:
            return []
        first = view.timeline.stands_for.get(item.id, item.id)
        ids = {one for fact in view.mentions(view.index.rows[first]) for one in fact.sources}
        rows = [row for row in view.rows_of(ids) if view.visible[row]]
        rows.sort(key=lambda row: (view.corpus.item(row).said_at, view.corpus.item(row).position))
        return [_described(view, row) for row in rows]


def _named(view: View, scope: Filter, item_id: str) -> Item | None:
    """Return the item that has this id, or has an earlier text with it."""
    named = (view.index.item(item_id), *view.index.with_edits([item_id]))
    item = next((one for one in named if one and scope.admits(one.scope)), None)
    return None if item is None or item.id in view.expired else item


def _described(view: View, row: int) -> ItemResult:
    return view.item(row, pinned=any(mention.pinned for mention in view.mentions(row)) or None)


def _texts_of(view: View, version: Version) -> Iterator[ItemResult]:
    item = _described(view, row := view.index.rows[version.mentions[0].id])
    yield from view.earlier_texts(row)
    until = chronological_key(version.successor)[0].date() if version.successor else None
    yield replace(item, superseded_at=until.isoformat() if until else None)


def list_categories(runtime: Runtime, request: ListRequest) -> Page[Result]:
    """List the categories that have an item, by name."""
    with runtime.viewing(request.scope, filter=request.filter) as view:
        mask = request.matching(view)
        counts = {name: int(mask[rows].sum()) for name, rows in view.category_rows.items()}
        names = [name for name, count in counts.items() if count]
        found = [replace(view.category(n), item_count=counts[n]) for n in names[request.page]]
        return Page(found, len(names))


def list_resources(runtime: Runtime, request: ListRequest) -> Page[Result]:
    """List the resources by the time of their first item."""
    with runtime.viewing(request.scope, filter=request.filter) as view:
        rows = view.index.order.resources(request.matching(view))
        return Page([view.resource(row) for row in request.part_of(rows)], len(rows))
