"""Ranking pairs by a weighted sum of similarity, recency, quality and custom factors."""

import math
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langchain_memu.domain.errors import InputError, shown
from langchain_memu.domain.records import Pair
from langchain_memu.domain.scope import Filter
from langchain_memu.runtime import Runtime
from langchain_memu.smart_filter import repository
from langchain_memu.smart_filter.access import Reader
from langchain_memu.smart_filter.options import Factor, PairQuery
from langchain_memu.store import Matches

Result = dict[str, Any]
Numbers = NDArray[np.float64]

_DAY_SECONDS = 86_400


def find(runtime: Runtime, scope: Filter, search: PairQuery) -> list[Result]:
    """Return the best pairs that a scope may see. Of equal scores, the newer comes first."""
    reader, store, now = Reader.of(runtime.scopes, scope), runtime.store, runtime.now()
    if (query := runtime.redactor.text(search.query)) is None:
        return []
    best: dict[str, tuple[tuple[float, float, str], Result]] = {}
    for found in repository.matches(store, reader, store.embedder.query(query)):
        for pair, result in _best_of(_eligible(found, search), search, reader, now):
            order = (-result["composite_score"], -pair.created_at.timestamp(), pair.id)
            best[pair.id] = order, result
        best = dict(sorted(best.items(), key=lambda entry: entry[1][0])[: search.limit])
    return [result for _, result in best.values()]


def time_scores(created_at: Numbers, now: datetime, decay_days: float) -> Numbers:
    """Return `exp(-age_days / decay_days)`. A date in the future counts as now."""
    age_days = np.maximum(now.timestamp() - created_at, 0) / _DAY_SECONDS
    with np.errstate(over="ignore", under="ignore"):
        return np.exp(-age_days / decay_days)


def _eligible(found: Matches, search: PairQuery) -> Matches:
    is_reviewed = ~np.isnan(found.quality)
    keep = np.where(
        is_reviewed, found.quality >= search.min_quality_score, search.include_unverified
    )
    if search.min_similarity:
        # The cosine of a text with itself may round to just under 1.
        keep &= found.cosine >= min(search.min_similarity, 1 - 1e-6)
    return Matches(
        found.pairs[keep], found.cosine[keep], found.created_at[keep], found.quality[keep]
    )


def _best_of(
    found: Matches, search: PairQuery, reader: Reader, now: datetime
) -> Iterable[tuple[Pair, Result]]:
    terms = {
        "similarity": np.clip(found.cosine, 0, 1),
        "time": time_scores(found.created_at, now, search.time_decay_days),
        "quality": np.nan_to_num(found.quality),
    }

    def record(row: int) -> Result:
        return reader.describe(found.pairs[row]) | {
            "similarity_score": float(terms["similarity"][row]),
            "time_score": float(terms["time"][row]),
        }

    for name, (factor, _) in search.factors.items():
        terms[name] = np.array([_value(name, factor, record(n)) for n in range(len(found.pairs))])
    weights = search.weights
    scores = np.sum([weights[name] * values for name, values in terms.items()], axis=0)
    for row in _top(scores, found, search.limit):
        breakdown = {
            "time_factor" if name == "time" else name: float(values[row])
            for name, values in terms.items()
        }
        scored = {
            "composite_score": float(scores[row]),
            "score_breakdown": breakdown | {"weights": dict(weights)},
        }
        yield found.pairs[row], record(row) | scored


def _top(scores: Numbers, found: Matches, limit: int) -> list[int]:
    lowest = np.partition(scores, -limit)[-limit] if len(scores) > limit else -np.inf
    rows = np.flatnonzero(scores >= lowest)
    ids = [pair.id for pair in found.pairs[rows]]
    top: list[int] = rows[np.lexsort((ids, -found.created_at[rows], -scores[rows]))].tolist()
    return top[:limit]


def _value(name: str, factor: Factor, record: Result) -> float:
    value: object = factor(record)
    with suppress(OverflowError):  # An integer may be too large for a float.
        if isinstance(value, Real | np.bool_) and math.isfinite(value):
            return float(value)
    raise InputError(
        f"The factor {name!r} returned {shown(value)}. Make it return a number from 0 to 1."
    )
