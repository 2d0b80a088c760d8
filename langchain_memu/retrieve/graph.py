"""The retrieve graph: route, recall a layer, stop early if that is enough, loop if not."""

from collections.abc import Callable
from functools import partial
from typing import Any

from langgraph.graph import END, START, StateGraph

from langchain_memu.graphs import Graph, Node, Steps, Update, compile_embeddable
from langchain_memu.retrieve import recall, rounds, route, sufficiency
from langchain_memu.retrieve.state import NodeFunction, Retrieval, State, run_traced
from langchain_memu.runtime import Runtime


def build_retrieve_graph(
    runtime: Runtime,
    graph: StateGraph[Any, Any, Any, Any] | None = None,
    run_node: Callable[[Runtime, NodeFunction, Any], Steps[Update]] = run_traced,
) -> Graph:
    """Wire the nodes together. `service.graph` passes its own schemas and node wrapper."""
    graph = graph or StateGraph(State)
    for node in (
        route.route_intention,
        recall.category_recall,
        sufficiency.category_sufficiency,
        recall.item_recall,
        sufficiency.item_sufficiency,
        recall.resource_recall,
        rounds.next_step,
        rounds.build_response,
    ):
        graph.add_node(node.__name__, Node(runtime.chat, partial(run_node, runtime, node)))

    def branch(source: str, test: Callable[[Retrieval], bool], *, yes: str, no: str) -> None:
        graph.add_conditional_edges(
            source, lambda state: yes if test(state["retrieval"]) else no, [yes, no]
        )

    end = "build_response"
    graph.add_edge(START, "route_intention")
    branch("route_intention", lambda run: run.needs_retrieval, yes="category_recall", no=end)
    graph.add_edge("category_recall", "category_sufficiency")
    branch("category_sufficiency", lambda run: run.enough, yes=end, no="item_recall")
    graph.add_edge("item_recall", "item_sufficiency")
    branch("item_sufficiency", lambda run: run.enough, yes=end, no="resource_recall")
    branch("resource_recall", rounds.needs_another_round, yes="next_step", no=end)
    graph.add_edge("next_step", "category_recall")
    graph.add_edge(end, END)
    return compile_embeddable(graph, "memu_retrieve")
