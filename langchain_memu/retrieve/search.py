"""One look at the index: the best categories, items and resources for a query."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from langchain_memu.models.calibration import Calibration
from langchain_memu.ranking import signals
from langchain_memu.ranking.corpus import Scores
from langchain_memu.ranking.cues import Query
from langchain_memu.ranking.evidence import Evidence, gather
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
    calibration = store.embedder.calibration
    index = store.cached_index(request.scope) or store.index_near(vector, request.scope)
    with viewing(index, request.scope, request.as_of) as view:
        if not view.visible.any():
            return Found(categories=[], items=[], resources=[], confidence=0.0)
        corpus, config = view.corpus, request.config
        now = request.as_of or run.runtime.now().astimezone(run.runtime.zone)
        query, cosines, evidence = read_evidence(view, run.query, vector, calibration, now)
        ranked = relevance(corpus, view.visible, query, evidence)
        scores = cosines if config.item.ranking == "similarity" else ranked.scores
        if config.item.ranking == "salience":
            age = ((now.timestamp() - corpus.said_at.values) / _DAY_SECONDS).astype(np.float32)
            scores = signals.salience(
                scores, np.ones_like(age), age, config.item.recency_decay_days
            )
        floor = -np.inf if config.min_score is None else config.min_score
        eligible = view.visible & (scores >= floor)
        rows = best(scores, eligible, max(_LEADING_ITEMS, sizes.items)).tolist()

        def item(row: int) -> Result:
            result = view.item(row) | {"score": float(scores[row])}
            if config.explain:
                is_cosine = config.item.ranking == "similarity"
                parts = {"cosine": result["score"]} if is_cosine else ranked.explain(row)
                if config.item.ranking == "salience":
                    parts["salience"] = result["score"] - sum(parts.values())
                result["signals"] = parts
            return result

        members = (
            best(scores, eligible & view.in_categories(members_of), len(rows)).tolist()
            if members_of
            else []
        )
        return Found(
            categories=_categories(view, scores, floor, sizes.categories),
            items=[item(row) for row in _interleaved(rows, members)[: sizes.items]],
            resources=_resources(view, scores, rows, sizes.resources),
            confidence=ranked.confidence,
        )


def read_evidence(
    view: View, text: str, vector: Scores, calibration: Calibration, now: datetime
) -> tuple[Query, Scores, Evidence]:
    """Read a query, and return it with each row's cosine and signals."""
    query = Query.read(text, view.speakers(), now.date())
    cosines = signals.cosines(view.corpus, vector)
    similarity = calibration.similarity(cosines)
    evidence = gather(view.corpus, view.visible, query, similarity, reads_cjk=calibration.reads_cjk)
    return query, cosines, evidence


def _interleaved(rows: list[int], others: list[int]) -> list[int]:
    if not others:
        return rows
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
