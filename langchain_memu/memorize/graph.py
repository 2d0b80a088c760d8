"""The graphs that write: `memorize` stores what was said, and both have a model add facts."""

from collections.abc import Callable
from functools import partial
from typing import Any

from langgraph.graph import END, START, StateGraph

from langchain_memu.domain.results import MemorizeResult
from langchain_memu.graphs import Graph, Node, Update, compile_embeddable
from langchain_memu.memorize import (
    extract,
    images,
    imported,
    reconcile,
    result,
    summaries,
    verbatim,
    windows,
)
from langchain_memu.memorize.state import Consolidated, ConsolidateInput, Input, Memorized, State
from langchain_memu.runtime import Runtime

Builder = StateGraph[Any, Any, Any, Any]
NodeFunction = Callable[[Runtime, State], Any]


def build_memorize_graph(runtime: Runtime, publish: Callable[[MemorizeResult], Update]) -> Graph:
    """Store the sources, then read them for facts."""
    graph: Builder = StateGraph(State, input_schema=Input, output_schema=Memorized)
    _add(graph, runtime, "describe_images", images.describe_images)
    _add(graph, runtime, "store_verbatim", verbatim.store_verbatim)
    _add(graph, runtime, "store_facts", imported.store_facts)
    finish = partial(result.build_result, publish)
    _add_reading(graph, runtime, windows.plan_windows, summaries.update_summaries, finish)

    def first(state: State) -> str:
        if "request" not in state:
            return "plan_windows"
        if any(source.holds_facts for source in state["request"].sources):
            return "store_facts"
        has_image = any(source.image for source in state["request"].sources)
        return "describe_images" if has_image else "store_verbatim"

    def after_storing(state: State) -> str:
        return "plan_windows" if runtime.extracts else "build_result"

    starts = ["describe_images", "store_verbatim", "store_facts", "plan_windows"]
    graph.add_conditional_edges(START, first, starts)
    graph.add_edge("store_facts", "build_result")
    graph.add_edge("describe_images", "store_verbatim")
    graph.add_conditional_edges("store_verbatim", after_storing, ["plan_windows", "build_result"])
    return compile_embeddable(graph, "memu_memorize")


def build_consolidate_graph(runtime: Runtime) -> Graph:
    """Read what a scope already holds."""
    graph: Builder = StateGraph(State, input_schema=ConsolidateInput, output_schema=Consolidated)
    plan, summarize = windows.plan_consolidation, summaries.update_all_summaries
    _add_reading(graph, runtime, plan, summarize, result.count_consolidated)
    graph.add_edge(START, "plan_windows")
    return compile_embeddable(graph, "memu_consolidate")


def _add_reading(
    graph: Builder,
    runtime: Runtime,
    plan: NodeFunction,
    summarize: NodeFunction,
    finish: NodeFunction,
) -> None:
    """Add the loop that reads a window at a time, from `plan_windows` to the end."""
    _add(graph, runtime, "plan_windows", plan)
    _add(graph, runtime, "extract_facts", extract.extract_facts)
    _add(graph, runtime, "reconcile_facts", reconcile.reconcile_facts)
    _add(graph, runtime, "update_summaries", summarize)
    _add(graph, runtime, "build_result", finish)

    def next_step(state: State) -> str:
        if state.get("reading"):
            return "reconcile_facts"
        if extract.has_window_left(state):
            return "extract_facts"
        state["progress"].close()
        return "update_summaries"

    for name in ("plan_windows", "extract_facts", "reconcile_facts"):
        ends = ["extract_facts", "reconcile_facts", "update_summaries"]
        graph.add_conditional_edges(name, next_step, ends)
    graph.add_edge("update_summaries", "build_result")
    graph.add_edge("build_result", END)


def _add(graph: Builder, runtime: Runtime, name: str, node: NodeFunction) -> None:
    graph.add_node(name, Node(runtime.chat, lambda state, _: node(runtime, state)))
