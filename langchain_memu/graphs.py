"""Compiling our graphs so that they behave the same alone and inside a host's run."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph

Graph = CompiledStateGraph[Any, Any, Any, Any]

# Our loops bound themselves. A host's limit, 25 under `batch`, would cut a long one short.
_STEPS = 10**9


def compile_embeddable(builder: StateGraph[Any, Any, Any, Any], name: str) -> Graph:
    """Compile with no checkpoints, so that nothing is carried over or copied into a host's."""
    graph = builder.compile(checkpointer=False, name=name)
    graph.__class__ = _Embeddable
    return graph


class _Embeddable(Graph):
    def stream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Iterator[Any]:
        options.pop("durability", None)
        return super().stream(input, _own(config), **options)

    def astream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        options.pop("durability", None)
        return super().astream(input, _own(config), **options)


def _own(config: RunnableConfig | None) -> RunnableConfig:
    # Under a host's durability="sync", LangGraph waits for a checkpoint that we never write.
    configurable = {**(config or {}).get("configurable", {}), "__pregel_durability": "exit"}
    return {**(config or {}), "configurable": configurable, "recursion_limit": _STEPS}
