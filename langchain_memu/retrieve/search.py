"""One look at the index: the best categories, items and resources for a query."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from langchain_memu.ranking.corpus import Scores
from langchain_memu.ranking.selection import best
from langchain_memu.retrieve.scoring import score
from langchain_memu.retrieve.stage import Run
from langchain_memu.retrieve.state import Found
from langchain_memu.store.index.view import Result, View, viewing

# Categories and resources are scored by their best item among this many.
_LEADING_ITEMS = 200


class Sizes(NamedTuple):
    """How many records of each layer to return."""

    categories: int = 0
    items: int = 0
    resources: int = 0


def search(run: Run, sizes: Sizes, members_of: Sequence[str] = ()) -> Found:
    """Rank the scope's items, and its categories and resources by the items that they hold.

    With `members_of`, every third item is the next best of those categories.
    """
    store, request, config = run.runtime.store, run.request, run.request.config
    vector, calibration = store.embedder.query(run.query), store.embedder.calibration
    now = request.as_of or run.runtime.now().astimezone(run.runtime.zone)
    index = store.cached_index(request.scope) or store.index_near(vector[None], request.scope)
    with viewing(index, request.scope, request.as_of) as view:
        if not view.visible.any():
            return Found(categories=[], items=[], resources=[], confidence=0.0)
        scored = score(view, run.query, vector, calibration, now, config.item)
        scores, floor = scored.scores, -np.inf if config.min_score is None else config.min_score
        eligible = view.visible & (scores >= floor)
        shown = rows = best(scores, eligible, max(_LEADING_ITEMS, 2 * sizes.items)).tolist()
        if members_of:
            members = best(scores, eligible & view.in_categories(members_of), len(rows))
            shown = _interleaved(rows, members.tolist())
        return Found(
            categories=_categories(view, scores, floor, sizes.categories),
            items=[
                view.item(row)
                | {"score": float(scores[row])}
                | ({"signals": scored.explain(row)} if config.explain else {})
                for row in islice(_distinct(view, shown), sizes.items)
            ],
            resources=_resources(view, scores, rows, sizes.resources),
            confidence=scored.relevance.confidence,
        )


def _distinct(view: View, rows: list[int]) -> Iterator[int]:
    """Skip a fact whose source ranks higher, and a source whose fact does."""
    said: set[str] = set()
    covered: set[str] = set()
    for row in rows:
        item = view.corpus.item(row)
        sources = {source for telling in view.mentions(row) for source in telling.sources}
        if item.id not in covered and said.isdisjoint(sources):
            said.add(item.id)
            covered |= sources
            yield row


def _interleaved(rows: list[int], others: list[int]) -> list[int]:
    members = iter(others)
    mixed: dict[int, None] = {}
    for place, row in enumerate(rows):
        mixed[row] = None
        if place % 2:
            mixed[next((member for member in members if member not in mixed), row)] = None
    return list(mixed)


def _categories(view: View, scores: Scores, floor: float, count: int) -> list[Result]:
    if not count:
        return []
    tops = {name: float(scores[rows].max()) for name, rows in view.category_rows.items()}
    names = sorted(tops, key=lambda name: -tops[name])[:count]
    return [view.category(name) | {"score": tops[name]} for name in names if tops[name] >= floor]


def _resources(view: View, scores: Scores, rows: list[int], count: int) -> list[Result]:
    leading: dict[str, int] = {}
    for row in rows:
        if len(leading) == count:
            break
        leading.setdefault(view.corpus.item(row).resource_id, row)
    return [view.resource(row) | {"score": float(scores[row])} for row in leading.values()]
