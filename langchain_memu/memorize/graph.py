"""The memorize graph: store what was said, then let a model add facts a window at a time."""

from functools import partial

from langgraph.graph import END, START, StateGraph

from langchain_memu.graphs import Graph, compile_embeddable
from langchain_memu.memorize import extract, intake, reconcile, result, summaries, verbatim, windows
from langchain_memu.memorize.state import Input, Output, State
from langchain_memu.runtime import Node, Runtime


def build_memorize_graph(runtime: Runtime) -> Graph:
    """Wire the nodes together."""
    graph = StateGraph(State, input_schema=Input, output_schema=Output)
    for node in (
        intake.read_input,
        verbatim.store_verbatim,
        windows.plan_windows,
        extract.extract_facts,
        reconcile.reconcile_facts,
        summaries.update_summaries,
        result.build_result,
    ):
        graph.add_node(node.__name__, Node(runtime, partial(node, runtime)))

    def after_storing(state: State) -> str:
        return "plan_windows" if runtime.extracts else "build_result"

    def first(state: State) -> str:
        return "read_input" if "arguments" in state else "plan_windows"

    def next_window(state: State) -> str:
        return "extract_facts" if extract.has_window_left(state) else "update_summaries"

    graph.add_conditional_edges(START, first, ["read_input", "plan_windows"])
    graph.add_edge("read_input", "store_verbatim")
    graph.add_conditional_edges("store_verbatim", after_storing, ["plan_windows", "build_result"])
    for node_name in ("plan_windows", "reconcile_facts"):
        graph.add_conditional_edges(node_name, next_window, ["extract_facts", "update_summaries"])
    graph.add_edge("extract_facts", "reconcile_facts")
    graph.add_edge("update_summaries", "build_result")
    graph.add_edge("build_result", END)
    return compile_embeddable(graph, "memu_memorize")
