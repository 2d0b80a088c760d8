"""What every stage of the retrieve graph is given, and the trace that it leaves."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from langchain_memu.retrieve.state import Request, State
from langchain_memu.runtime import Node, Runtime, Steps, Update, UsageTracker


@dataclass(frozen=True)
class Run:
    """One stage's view of a retrieval."""

    runtime: Runtime
    request: Request
    state: State
    usage: UsageTracker

    @property
    def query(self) -> str:
        """What this round searches for."""
        return self.state["searched"][-1]


Outcome = tuple[str, Update]
"""What a stage decided, in words, and its update to the state."""
Stage = Callable[[Run], Outcome | Steps[Outcome]]


def as_node(runtime: Runtime, stage: Stage) -> Node:
    """Make a stage a node that adds its line to the trace."""

    def steps(state: State) -> Steps[Update]:
        started, usage = time.perf_counter(), UsageTracker()
        outcome = stage(Run(runtime, Request.of(runtime, state), state, usage))
        decision, update = outcome if isinstance(outcome, tuple) else (yield from outcome)
        line = {
            "name": stage.__name__,
            "round": update.get("round") or state["round"],
            "milliseconds": round(1000 * (time.perf_counter() - started), 3),
            "model_calls": usage.calls,
            "tokens": usage.tokens,
            "decision": decision,
        }
        return update | {"trace": [line], "warnings": usage.warnings}

    return Node(runtime, steps)
