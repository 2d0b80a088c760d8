"""The memorize graph: store what was said, then let a model add facts a window at a time."""

from functools import partial

from langgraph.graph import END, START, StateGraph

from langchain_memu.graphs import Graph, compile_embeddable
from langchain_memu.memorize import extract, intake, reconcile, result, summaries, verbatim
from langchain_memu.memorize.state import Input, Output, State
from langchain_memu.runtime import Node, Runtime


def build_memorize_graph(runtime: Runtime) -> Graph:
    """Wire the nodes together."""
    graph = StateGraph(State, input_schema=Input, output_schema=Output)
    for node in (
        intake.read_input,
        verbatim.store_verbatim,
        extract.extract_facts,
        reconcile.reconcile_facts,
        summaries.update_summaries,
        result.build_result,
    ):
        graph.add_node(node.__name__, Node(runtime, partial(node, runtime)))

    def next_node(state: State) -> str:
        if extract.has_window_left(state):
            return "extract_facts"
        return "update_summaries" if runtime.extracts else "build_result"

    following = ["extract_facts", "update_summaries", "build_result"]
    graph.add_edge(START, "read_input")
    graph.add_edge("read_input", "store_verbatim")
    graph.add_conditional_edges("store_verbatim", next_node, following)
    graph.add_edge("extract_facts", "reconcile_facts")
    graph.add_conditional_edges("reconcile_facts", next_node, following[:2])
    graph.add_edge("update_summaries", "build_result")
    graph.add_edge("build_result", END)
    return compile_embeddable(graph, "memu_memorize")
