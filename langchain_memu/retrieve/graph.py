"""The retrieve graph: route, recall a layer, stop early if that is enough, loop if not."""

from langgraph.graph import END, START, StateGraph

from langchain_memu.graphs import Graph, compile_embeddable
from langchain_memu.retrieve import recall, rounds, route, sufficiency
from langchain_memu.retrieve.stage import as_node
from langchain_memu.retrieve.state import Input, Output, State
from langchain_memu.runtime import Runtime


def build_retrieve_graph(runtime: Runtime) -> Graph:
    """Wire the stages together."""
    graph = StateGraph(State, input_schema=Input, output_schema=Output)
    for stage in (
        route.route_intention,
        recall.category_recall,
        sufficiency.category_sufficiency,
        recall.item_recall,
        sufficiency.item_sufficiency,
        recall.resource_recall,
        rounds.next_step,
        rounds.build_response,
    ):
        graph.add_node(stage.__name__, as_node(runtime, stage))

    def branch(source: str, key: str, *, yes: str, no: str) -> None:
        graph.add_conditional_edges(source, lambda state: yes if state[key] else no, [yes, no])

    graph.add_edge(START, "route_intention")
    branch("route_intention", "needs_retrieval", yes="category_recall", no="build_response")
    graph.add_edge("category_recall", "category_sufficiency")
    branch("category_sufficiency", "enough", yes="build_response", no="item_recall")
    graph.add_edge("item_recall", "item_sufficiency")
    branch("item_sufficiency", "enough", yes="build_response", no="resource_recall")
    branch("resource_recall", "again", yes="next_step", no="build_response")
    graph.add_edge("next_step", "category_recall")
    graph.add_edge("build_response", END)
    return compile_embeddable(graph, "memu_retrieve")
