"""A search of one index: its rows are scored once, and each layer is read off that."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from langchain_memu.domain.requests import RetrieveRequest
from langchain_memu.domain.results import CategoryResult, ItemResult, ResourceResult
from langchain_memu.domain.scope import Filter
from langchain_memu.ranking.columns import Mask, Scores
from langchain_memu.ranking.signals import best
from langchain_memu.retrieve.profile import Profile
from langchain_memu.retrieve.scoring import Scored, score
from langchain_memu.retrieve.selection import select
from langchain_memu.runtime import Runtime
from langchain_memu.store import Index, View

# Items are deduplicated, and resources found, among at least this many of the best rows.
_LEADING_ROWS = 200
_OTHERS_ROWS = 20


class _Snapshot(NamedTuple):
    view: View
    scored: Scored
    eligible: Mask
    """The visible rows that reach `min_score`."""


class IndexSearch:
    """Scores every item in a scope on first use. Categories and resources rank by their items."""

    def __init__(
        self,
        runtime: Runtime,
        request: RetrieveRequest,
        query: str,
        vector: Scores,
        scope: Filter,
        index: Index,
        source: Literal["own", "shared", "entries"],
    ) -> None:
        self._runtime, self._request, self._query, self._vector = runtime, request, query, vector
        self._scope, self._index, self._source = scope, index, source
        self.is_shared = source == "shared"
        min_score = request.options.config.min_score
        self._floor = -np.inf if min_score is None else min_score
        self._snapshot: _Snapshot | None = None

    @property
    def confidence(self) -> float:
        """From 0 to 1: how well the best items match the query."""
        with self._scored() as (_, scored, _):
            return scored.confidence

    def categories(self, count: int) -> list[CategoryResult]:
        """Return the categories with the best items."""
        with self._scored() as (view, scored, _):
            # In a budget, a topic made of quotes would only repeat items, without their dates.
            config = self._request.options.config
            quoting = config.budget_tokens is None or not config.item.enabled
            members = view.category_rows if quoting or view.index.summaries else {}
            tops = {name: float(scored.scores[rows].max()) for name, rows in members.items()}
            names = sorted(tops, key=lambda name: -tops[name])[:count]
            found = (view.category(n, quoting=quoting) for n in names if tops[n] >= self._floor)
            return [c.with_score(tops[c.name]) for c in found if c.summary]

    def items(self, count: int, also_from: Sequence[str] = ()) -> list[ItemResult]:
        """Return the best items. With `also_from`, every third is the best of those categories."""
        config = self._request.options.config
        with self._scored() as (view, scored, eligible):
            describe: Callable[..., ItemResult] = view.item
            if config.budget_tokens is not None:
                profile = Profile(view)
                describe = self._describing(profile)
                eligible = eligible & ~profile.in_thread(self._request)
            rows = best(scored.scores, eligible, max(_LEADING_ROWS, 2 * count)).tolist()
            if also_from and rows:
                members = best(scored.scores, eligible & view.in_categories(also_from), len(rows))
                rows = _interleaved(rows, members.tolist())
            return [
                describe(
                    row,
                    score=float(scored.scores[row]),
                    signals=scored.explain(row) if config.explain else None,
                )
                for row in islice(_without_restatements(view, rows), count)
            ]

    def items_within(self, budget_tokens: int) -> list[ItemResult]:
        """Return the items that the request is likeliest to need, until they exceed a budget."""
        explain = self._request.options.config.explain
        with self._scored() as (view, scored, eligible):
            if not eligible.any():
                return []
            profile = Profile(view)
            if self._source != "own":
                # What others have said of themselves is needed only if it matches.
                matches = best(scored.scores, eligible, _OTHERS_ROWS)
                eligible = np.zeros_like(eligible)
                eligible[matches] = True
            selection = select(view, scored, eligible, self._query, self._now().date())
            best_first = selection.within(
                budget_tokens, profile.in_thread(self._request), explain=explain
            )
            chosen = {choice.row: choice for choice in best_first}
            return [
                self._describing(profile)(**vars(chosen[row]))
                for row in _without_restatements(view, list(chosen))
            ]

    def resources(self, count: int) -> list[ResourceResult]:
        """Return the resources with the best items, each with an excerpt around its best one."""
        if self._source == "entries":
            return []
        leading_rows = max(_LEADING_ROWS, 2 * self._request.options.config.item.top_k)
        with self._scored() as (view, scored, eligible):
            first: dict[str, int] = {}
            for row in best(scored.scores, eligible, leading_rows).tolist():
                if len(first) == count:
                    break
                first.setdefault(view.corpus.item(row).resource_id, row)
            return [view.resource(r).with_score(float(scored.scores[r])) for r in first.values()]

    def _describing(self, profile: Profile) -> Callable[..., ItemResult]:
        """Only the user's own memory can hold their instructions, or be pinned for them."""
        return partial(profile.describe, is_own_memory=self._source == "own")

    def _now(self) -> datetime:
        return self._request.options.as_of or self._runtime.now().astimezone(self._runtime.zone)

    @contextmanager
    def _scored(self) -> Iterator[_Snapshot]:
        """Lock the index and give its scores. They are computed again only after a write."""
        runtime, index, options = self._runtime, self._index, self._request.options
        with index.lock:
            if self._snapshot is None or not self._snapshot.view.is_current:
                view = View(index, self._scope, runtime.expiry(), options.as_of, options.filter)
                calibration, config = runtime.store.embedder.calibration, options.config.item
                scored = score(view, self._query, self._vector, calibration, self._now(), config)
                eligible = view.visible & (scored.scores >= self._floor)
                self._snapshot = _Snapshot(view, scored, eligible)
            yield self._snapshot


def _without_restatements(view: View, rows: list[int]) -> Iterator[int]:
    """Skip a fact whose source message ranks higher, and a message whose fact does."""
    shown: set[str] = set()
    covered: set[str] = set()
    for row in rows:
        item = view.corpus.item(row)
        sources = {source for mention in view.mentions(row) for source in mention.sources}
        if item.id not in covered and shown.isdisjoint(sources):
            shown.add(item.id)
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
