"""What flows through the retrieve graph, and the wrapper that makes a function one of its nodes."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any, TypeVar

from langgraph.channels import UntrackedValue
from typing_extensions import TypedDict

from langchain_memu.domain.config import Method, RetrieveConfig
from langchain_memu.domain.requests import RetrieveRequest
from langchain_memu.domain.results import Layers, Result, RetrieveResult, TraceStep
from langchain_memu.graphs import Steps, Update, UsageTracker
from langchain_memu.retrieve.search import Search
from langchain_memu.runtime import Runtime

R = TypeVar("R", bound=Result)


@dataclass(frozen=True, kw_only=True)
class Round(Layers):
    """One query, and what the recall nodes have selected for it so far."""

    search: Search


@dataclass(frozen=True)
class Retrieval:
    """The state of one run. Each node returns a changed copy."""

    request: RetrieveRequest
    needs_retrieval: bool = True
    method: Method = "rag"
    rounds: tuple[Round, ...] = ()
    searched_items: bool = False
    enough: bool = False
    next_step_query: str | None = None
    trace: tuple[TraceStep, ...] = ()
    warnings: tuple[str, ...] = ()
    result: RetrieveResult | None = None

    @property
    def config(self) -> RetrieveConfig:
        """The settings of this run."""
        return self.request.options.config

    @property
    def search(self) -> Search:
        """The current round's search."""
        return self.rounds[-1].search

    @property
    def response(self) -> RetrieveResult:
        """The result, or what it would be if the run ended now, with the trace so far."""
        return replace(self.result or self.merge_rounds(), trace=self.trace, warnings=self.warnings)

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
            categories=_best_first(c for one in self.rounds for c in one.categories),
            items=_best_first(item for one in self.rounds for item in one.items),
            resources=_best_first(r for one in self.rounds for r in one.resources),
            searched_items=self.searched_items,
        )


def _best_first(results: Iterable[R]) -> list[R]:
    unique: dict[str, R] = {}
    for result in sorted(results, key=lambda result: -(result.score or 0)):
        unique.setdefault(result.id, result)
    return list(unique.values())


class State(TypedDict):
    """The graph's one channel. It refers to an index, so no checkpoint may hold it."""

    retrieval: Annotated[Retrieval, UntrackedValue]


Outcome = tuple[str, Retrieval]
"""What a node decided, in words for the trace, and the state after it."""
NodeFunction = Callable[[Runtime, Retrieval, UsageTracker], Outcome | Steps[Outcome]]


def run_traced(runtime: Runtime, node: NodeFunction, state: State) -> Steps[Update]:
    """Run a node, and add its time, model calls, decision and warnings to the state."""
    started, usage = time.perf_counter(), UsageTracker()
    outcome = node(runtime, state["retrieval"], usage)
    decision, after = outcome if isinstance(outcome, tuple) else (yield from outcome)
    step = TraceStep(
        name=node.__name__,
        round=max(len(after.rounds), 1),
        milliseconds=round(1000 * (time.perf_counter() - started), 3),
        model_calls=usage.calls,
        tokens=usage.tokens,
        decision=decision,
    )
    warnings = (*after.warnings, *usage.warnings)
    return {"retrieval": replace(after, trace=(*after.trace, step), warnings=warnings)}
