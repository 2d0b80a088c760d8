"""Making a typed function a node whose input and updates are the plain JSON that hosts see."""

import operator
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any, NotRequired

from langchain_core.runnables import RunnableConfig
from pydantic import with_config
from typing_extensions import TypedDict

from langchain_memu.domain.requests import RetrieveRequest
from langchain_memu.domain.results import RetrieveResult, TraceStep
from langchain_memu.graphs import Edge, Node, Steps, Update, UsageTracker, is_watched, run_of
from langchain_memu.retrieve.state import Outcome, Retrieval
from langchain_memu.runtime import Runtime

NodeFunction = Callable[[Runtime, Retrieval, UsageTracker], Outcome | Steps[Outcome]]


class Input(TypedDict):
    """The arguments of `retrieve`."""

    queries: Any
    where: Any
    retrieve_options: NotRequired[dict[str, Any]]


@with_config(extra="allow")
class Context(TypedDict):
    """What was recalled, best first."""

    needs_retrieval: bool
    original_query: str
    rewritten_query: str
    next_step_query: str | None
    profile: list[dict[str, Any]]
    categories: list[dict[str, Any]]
    items: list[dict[str, Any]]
    resources: list[dict[str, Any]]
    trace: Annotated[list[dict[str, Any]], operator.add]
    warnings: Annotated[list[str], operator.add]


RESULT_KEYS = [key for key in Context.__annotations__ if key not in ("trace", "warnings")]


class State(Input, Context):
    """What streams and traces show. The nodes themselves read and return a `Retrieval`."""


@dataclass(frozen=True)
class NodeFactory:
    """Wraps each function so that it is traced, and its part of the result is published."""

    runtime: Runtime
    parse: Callable[[Input, RunnableConfig], RetrieveRequest]
    """Used once in a run that was not started with a typed request."""
    publish: Callable[[RetrieveResult, Iterable[str]], Update]

    def start(self, given: Input, config: RunnableConfig) -> Retrieval:
        """Return the first state of a run."""
        run = run_of(config)
        request = run.state.request if run.state else self.parse(given, config)
        state = run.state = Retrieval(request.redacted(self.runtime.redactor))
        return state

    def __call__(
        self, function: NodeFunction, *writes: str, edge: Edge | None = None
    ) -> tuple[str, Node]:
        """Return the name and the node."""

        def steps(_: State, config: RunnableConfig) -> Steps[Update]:
            started, usage, run = time.perf_counter(), UsageTracker(), run_of(config)
            outcome = function(self.runtime, run.state, usage)
            decision, after = outcome if isinstance(outcome, tuple) else (yield from outcome)
            step = TraceStep(
                name=function.__name__,
                round=max(len(after.rounds), 1),
                milliseconds=round(1000 * (time.perf_counter() - started), 3),
                model_calls=usage.calls,
                tokens=usage.tokens,
                decision=decision,
            )
            if usage.warnings:
                after = replace(after, warnings=(*after.warnings, *usage.warnings))
            run.state = after
            after.trace.append(step)
            if is_watched(config):
                return self._update(after, writes, [step], usage.warnings)
            if after.response is None:
                return {}  # The last node then gives the whole output, which is much quicker.
            return self._update(after, RESULT_KEYS, after.trace, after.warnings)

        return function.__name__, Node(self.runtime.chat, steps, edge)

    def _update(
        self, run: Retrieval, keys: Iterable[str], trace: list[TraceStep], warnings: Iterable[str]
    ) -> Update:
        added = {"trace": [vars(step) for step in trace], "warnings": list(warnings)}
        return self.publish(run.result, keys) | added
