"""The memorize graph: store what was said, then let a model add facts a window at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

from langgraph.graph import END, START, StateGraph

from langchain_memu.domain.results import MemorizeResult
from langchain_memu.graphs import Graph, Node, Update, compile_embeddable
from langchain_memu.memorize import extract, images, reconcile, result, summaries, verbatim, windows
from langchain_memu.memorize.state import Input, Memorized, State
from langchain_memu.runtime import Runtime


def build_memorize_graph(runtime: Runtime, publish: Callable[[MemorizeResult], Update]) -> Graph:
    """Wire the nodes together."""
    graph = StateGraph(State, input_schema=Input, output_schema=Memorized)

    def add(name: str, node: Callable[[Runtime, State], Any]) -> None:
        graph.add_node(name, Node(runtime.chat, lambda state, _: node(runtime, state)))

    for node in (
        images.describe_images,
        verbatim.store_verbatim,
        windows.plan_windows,
        extract.extract_facts,
        reconcile.reconcile_facts,
        summaries.update_summaries,
    ):
        add(node.__name__, node)
    add("build_result", partial(result.build_result, publish))

    def after_storing(state: State) -> str:
        return "plan_windows" if runtime.extracts else "build_result"

    def first(state: State) -> str:
        if "request" not in state:
            return "plan_windows"
        has_image = any(source.image for source in state["request"].sources)
        return "describe_images" if has_image else "store_verbatim"

    def next_window(state: State) -> str:
        return "extract_facts" if extract.has_window_left(state) else "update_summaries"

    graph.add_conditional_edges(START, first, ["describe_images", "store_verbatim", "plan_windows"])
    graph.add_edge("describe_images", "store_verbatim")
    graph.add_conditional_edges("store_verbatim", after_storing, ["plan_windows", "build_result"])
    for node_name in ("plan_windows", "reconcile_facts"):
        graph.add_conditional_edges(node_name, next_window, ["extract_facts", "update_summaries"])
    graph.add_edge("extract_facts", "reconcile_facts")
    graph.add_edge("update_summaries", "build_result")
    graph.add_edge("build_result", END)
    return compile_embeddable(graph, "memu_memorize")
