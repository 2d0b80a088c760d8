"""The retrieve graph: route, recall a layer, stop early if that is enough, loop if not."""

from collections.abc import Callable

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph

from langchain_memu.graphs import Edge, Graph, compile_embeddable, run_of
from langchain_memu.retrieve import recall, rounds, route, sufficiency
from langchain_memu.retrieve.nodes import Context, Input, NodeFactory, State
from langchain_memu.retrieve.state import Retrieval

_RESULT_KEYS = [key for key in Context.__annotations__ if key not in ("trace", "warnings")]


def build_retrieve_graph(node: NodeFactory) -> Graph:
    """Wire the nodes together. Each names the keys of the result that it writes."""
    graph = StateGraph(State, input_schema=Input, output_schema=Context)

    def branch(source: str, test: Callable[[Retrieval], bool], *, yes: str, no: str) -> None:
        def choose(_: State, config: RunnableConfig) -> str:
            return yes if test(run_of(config).state) else no

        graph.add_conditional_edges(source, Edge(choose), [yes, no])

    def first(given: Input, config: RunnableConfig) -> str:
        wanted = node.start(given, config).config
        has_profile = wanted.profile and wanted.budget_tokens is not None
        return "profile_recall" if has_profile else "route_intention"

    graph.add_node(*node(recall.profile_recall, "profile"))
    graph.add_node(*node(route.route_intention, *_RESULT_KEYS))
    graph.add_node(*node(recall.category_recall, "categories"))
    graph.add_node(*node(sufficiency.category_sufficiency, "next_step_query"))
    graph.add_node(*node(recall.item_recall, "items"))
    graph.add_node(*node(sufficiency.item_sufficiency, "next_step_query"))
    graph.add_node(*node(recall.resource_recall, "resources"))
    graph.add_node(*node(rounds.next_step, "next_step_query"))
    graph.add_node(*node(rounds.build_response, "profile", "categories", "items", "resources"))

    end = "build_response"
    graph.add_conditional_edges(START, Edge(first), ["profile_recall", "route_intention"])
    graph.add_edge("profile_recall", "route_intention")
    branch("route_intention", lambda run: run.needs_retrieval, yes="category_recall", no=end)
    graph.add_edge("category_recall", "category_sufficiency")
    branch("category_sufficiency", lambda run: run.enough, yes=end, no="item_recall")
    graph.add_edge("item_recall", "item_sufficiency")
    branch("item_sufficiency", lambda run: run.enough, yes=end, no="resource_recall")
    branch("resource_recall", rounds.needs_another_round, yes="next_step", no=end)
    graph.add_edge("next_step", "category_recall")
    graph.add_edge(end, END)
    return compile_embeddable(graph, "memu_retrieve")
