"""The memorize graph: store what was said, then let a model add facts a window at a time."""

from functools import partial

from langgraph.graph import END, START, StateGraph

from langchain_memu.graphs import Graph, Node, compile_embeddable
from langchain_memu.memorize import extract, images, reconcile, result, summaries, verbatim, windows
from langchain_memu.memorize.state import Input, Output, State
from langchain_memu.runtime import Runtime


def build_memorize_graph(runtime: Runtime) -> Graph:
    """Wire the nodes together."""
    graph = StateGraph(State, input_schema=Input, output_schema=Output)
    for node in (
        images.describe_images,
        verbatim.store_verbatim,
        windows.plan_windows,
        extract.extract_facts,
        reconcile.reconcile_facts,
        summaries.update_summaries,
        result.build_result,
    ):
        graph.add_node(node.__name__, Node(runtime.chat, partial(node, runtime)))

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
