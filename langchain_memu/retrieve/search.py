"""One round's search. Its query is embedded once, for the user's memory and all read beside it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from langchain_memu.domain.requests import RetrieveRequest
from langchain_memu.domain.results import CategoryResult, ItemResult, ResourceResult, Result
from langchain_memu.domain.scope import Filter
from langchain_memu.ranking.columns import Scores
from langchain_memu.retrieve.entries import index_of_entries
from langchain_memu.retrieve.index_search import IndexSearch
from langchain_memu.runtime import Runtime
from langchain_memu.store import Index

R = TypeVar("R", bound=Result)

_FEWEST_CANDIDATES = 100


class Search:
    """Searches each scope's own index, and merges by score.

    The best score in an index is its confidence, which does not depend on what else is stored.
    So a handbook that has nothing to say on a query ranks below the user's own match, and above it
    when it has.
    """

    __slots__ = ("_parts", "_request", "_runtime", "query")

    def __init__(self, runtime: Runtime, request: RetrieveRequest, query: str) -> None:
        self.query = query
        self._runtime, self._request = runtime, request
        self._parts: list[IndexSearch] = []

    def __repr__(self) -> str:
        return f"Search({self.query!r})"

    @property
    def confidence(self) -> float:
        """From 0 to 1: how well the best items match the query."""
        return max(part.confidence for part in self._searches())

    def categories(self, count: int) -> list[CategoryResult]:
        """Return the user's own categories with the best items."""
        return self._searches()[0].categories(count)

    def items(self, count: int, also_from: Sequence[str] = ()) -> list[ItemResult]:
        """Return the best items. With `also_from`, every third is the best of those categories."""
        return self._merged(lambda part: part.items(count, also_from))[:count]

    def items_within(self, budget_tokens: int) -> list[ItemResult]:
        """Return the items that the request is likeliest to need, until they exceed a budget."""
        return self._merged(lambda part: part.items_within(budget_tokens))

    def resources(self, count: int) -> list[ResourceResult]:
        """Return the resources with the best items, each with an excerpt around its best one."""
        return self._merged(lambda part: part.resources(count))[:count]

    def _merged(self, select: Callable[[IndexSearch], list[R]]) -> list[R]:
        own, *others = self._searches()
        # A shared scope may overlap the user's own, or another.
        beside = [
            replace(one, shared=part.is_shared or None)
            for part in others
            for one in select(part)
            if not (part.is_shared and self._is_own(one))
        ]
        return best_first([select(own), beside]) if others else select(own)

    def _is_own(self, result: Result) -> bool:
        return self._request.scope.admits(getattr(result, "scope", {}))

    def _searches(self) -> list[IndexSearch]:
        if not self._parts:
            runtime, request, options = self._runtime, self._request, self._request.options
            vector = runtime.store.embedder.query(self.query)
            search = partial(IndexSearch, runtime, request, self.query, vector)
            parts = [search(request.scope, self._index(request.scope, vector), "own")]
            parts += [search(s, self._index(s, vector), "shared") for s in options.shared]
            if options.config.store_entries:
                entries = index_of_entries(runtime.store, request.scope)
                parts.append(search(request.scope, entries, "entries"))
            self._parts = parts
        return self._parts

    def _index(self, scope: Filter, vector: Scores) -> Index:
        """Return the scope's index, or else one of the nearest items that the read may see."""
        runtime, store, options = self._runtime, self._runtime.store, self._request.options
        if (cached := store.cached_index(scope)) is not None:
            return cached
        viewing = partial(runtime.viewing, scope, as_of=options.as_of, filter=options.filter)
        with viewing(store.index_near(vector[None], scope)) as view:
            is_enough = view.visible.sum() >= max(_FEWEST_CANDIDATES, options.config.item.top_k)
            if is_enough or not (options.filter or view.expired):
                return view.index
        # Chroma knows nothing of the filter, so what passes it may lie beyond the nearest.
        with viewing() as view:
            ids = [view.corpus.item(row).id for row in np.flatnonzero(view.visible).tolist()]
        return store.index_among(vector, ids)


def best_first(lists: Iterable[Iterable[R]]) -> list[R]:
    """Join lists of results by score. One that is found twice keeps its higher score."""
    unique: dict[str, R] = {}
    for result in sorted((r for one in lists for r in one), key=lambda r: -(r.score or 0)):
        unique.setdefault(result.id, result)
    return list(unique.values())
