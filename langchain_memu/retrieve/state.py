"""The typed state of a retrieval, which each node takes and returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_memu.domain.config import Method, RetrieveConfig
from langchain_memu.domain.requests import RetrieveRequest
from langchain_memu.domain.results import ItemResult, Layers, RetrieveResult, TraceStep
from langchain_memu.retrieve.search import Search, best_first
from langchain_memu.runtime import Runtime


@dataclass(frozen=True, kw_only=True)
class Round(Layers):
    """One query, and what the recall nodes have selected for it so far."""

    search: Search


@dataclass(frozen=True)
class Retrieval:
    """The state of one run. Each node returns a changed copy."""

    request: RetrieveRequest
    has_profile: bool = False
    profile: Sequence[ItemResult] = ()
    needs_retrieval: bool = True
    method: Method = "rag"
    rounds: tuple[Round, ...] = ()
    searched_items: bool = False
    enough: bool = False
    next_step_query: str | None = None
    warnings: tuple[str, ...] = ()
    response: RetrieveResult | None = None
    trace: list[TraceStep] = field(default_factory=list)
    """The steps so far. Every copy of a run's state has the same list."""

    @property
    def config(self) -> RetrieveConfig:
        """The settings of this run."""
        return self.request.options.config

    @property
    def search(self) -> Search:
        """The current round's search."""
        return self.rounds[-1].search

    @property
    def result(self) -> RetrieveResult:
        """The response, or what it would be if the run ended now."""
        return self.response or self.merge_rounds()

    def with_round(self, runtime: Runtime, query: str) -> "Retrieval":
        """Begin a round on `query`."""
        started = Round(search=Search(runtime, self.request, query))
        return replace(self, rounds=(*self.rounds, started), next_step_query=None)

    def with_found(self, **layer: Any) -> "Retrieval":
        """Record what the current round found in a layer."""
        return replace(self, rounds=(*self.rounds[:-1], replace(self.rounds[-1], **layer)))

    def merge_rounds(self) -> RetrieveResult:
        """Join the rounds' records, best first. One found twice keeps its higher score."""
        return RetrieveResult(
            needs_retrieval=self.needs_retrieval,
            original_query=self.request.query,
            rewritten_query=self.rounds[0].search.query if self.rounds else self.request.query,
            next_step_query=self.next_step_query,
            profile=self.profile,
            categories=best_first([one.categories for one in self.rounds]),
            items=best_first([one.items for one in self.rounds]),
            resources=best_first([one.resources for one in self.rounds]),
            searched_items=self.searched_items,
            warnings=self.warnings,
        )


Outcome = tuple[str, Retrieval]
"""What a node decided, in words for the trace, and the state after it."""
