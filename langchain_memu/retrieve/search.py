"""One look at the index: the best categories, items and resources for a query."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from langchain_memu.ranking import signals
from langchain_memu.ranking.corpus import Scores
from langchain_memu.ranking.relevance import relevance
from langchain_memu.ranking.selection import best
from langchain_memu.retrieve.stage import Run
from langchain_memu.retrieve.state import Found
from langchain_memu.store.view import Result, View, viewing

# Categories and resources are scored by their best item among this many.
_LEADING_ITEMS = 200
_DAY_SECONDS = 86_400


class Sizes(NamedTuple):
    """How many records of each layer to return."""

    categories: int = 0
    items: int = 0
    resources: int = 0


def search(run: Run, sizes: Sizes, members_of: Sequence[str] = ()) -> Found:
    """Rank the scope's items, and its categories and resources by the items that they hold.

    With `members_of`, every third item is the next best of those categories.
    """
    store, request = run.runtime.store, run.request
    vector = store.embedder.query(run.query)
    index = store.cached_index(request.scope) or store.index_near(vector, request.scope)
    with viewing(index, request.scope, request.as_of) as view:
        if not view.visible.any():
            return Found(categories=[], items=[], resources=[], confidence=0.0)
        ranked = relevance(view.corpus, view.visible, run.query, vector)
        scores = _by_ranking(run, view, ranked.scores, ranked.cosines)
        rows = best(scores, view.visible, max(_LEADING_ITEMS, sizes.items)).tolist()
        shown = _with_members(view, scores, rows, members_of)[: sizes.items]
        return Found(
            categories=_categories(view, scores, sizes.categories),
            items=[view.item(row) | {"score": float(scores[row])} for row in shown],
            resources=_resources(view, scores, rows, sizes.resources),
            confidence=float(ranked.cosines[rows[0]]),
        )


def _by_ranking(run: Run, view: View, scores: Scores, cosines: Scores) -> Scores:
    config = run.request.config.item
    if config.ranking == "similarity":
        return cosines
    if config.ranking == "salience":
        now = (run.request.as_of or run.runtime.now()).timestamp()
        age = (now - view.corpus.said_at.values) / _DAY_SECONDS
        odds = np.exp(np.minimum(scores - scores[view.visible].max(), 0))
        return signals.salience(
            odds, np.ones_like(odds), age.astype("f"), config.recency_decay_days
        )
    return scores


def _with_members(view: View, scores: Scores, rows: list[int], names: Sequence[str]) -> list[int]:
    if not names:
        return rows
    members = iter(best(scores, view.in_categories(names), len(rows)).tolist())
    mixed: dict[int, None] = {}
    for place, row in enumerate(rows):
        mixed[row] = None
        if place % 2:
            mixed[next((member for member in members if member not in mixed), row)] = None
    return list(mixed)


def _categories(view: View, scores: Scores, count: int) -> list[Result]:
    if not count:
        return []
    tops = {name: float(scores[rows].max()) for name, rows in view.category_rows.items()}
    names = sorted(tops, key=lambda name: -tops[name])[:count]
    return [view.category(name) | {"score": tops[name]} for name in names]


def _resources(view: View, scores: Scores, rows: list[int], count: int) -> list[Result]:
    leading: dict[str, int] = {}
    for row in rows:
        if len(leading) == count:
            break
        leading.setdefault(view.corpus.item(row).resource_id, row)
    return [view.resource(row) | {"score": float(scores[row])} for row in leading.values()]
