"""The retrieve graph: route, recall a layer, stop early if that is enough, loop if not."""

from collections.abc import Callable

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph

from langchain_memu.graphs import Edge, Graph, compile_embeddable, run_of
from langchain_memu.retrieve import recall, rounds, route, sufficiency
from langchain_memu.retrieve.nodes import (
    RESULT_KEYS,
    Context,
    Input,
    NodeFactory,
    NodeFunction,
    State,
)
from langchain_memu.retrieve.state import Retrieval

_FOLLOW_UP = "next_step_query"


def build_retrieve_graph(node: NodeFactory) -> Graph:
    """Wire the nodes together. Each names the keys of the result that it writes."""
    graph = StateGraph(State, input_schema=Input, output_schema=Context)

    def branch(
        function: NodeFunction, *writes: str, test: Callable[[Retrieval], bool], yes: str, no: str
    ) -> None:
        def choose(_: object, config: RunnableConfig) -> str:
            return yes if test(run_of(config).state) else no

        graph.add_node(*node(function, *writes, edge=Edge(choose)), destinations=(yes, no))

    def first(given: Input, config: RunnableConfig) -> str:
        wanted = node.start(given, config).config
        has_profile = wanted.profile and wanted.budget_tokens is not None
        return "profile_recall" if has_profile else "route_intention"

    end = "build_response"
    graph.add_node(*node(recall.profile_recall, "profile"))
    branch(
        route.route_intention,
        *RESULT_KEYS,
        test=lambda run: run.needs_retrieval,
        yes="category_recall",
        no=end,
    )
    graph.add_node(*node(recall.category_recall, "categories"))
    branch(sufficiency.category_sufficiency, _FOLLOW_UP, test=_is_enough, yes=end, no="item_recall")
    graph.add_node(*node(recall.item_recall, "items"))
    branch(sufficiency.item_sufficiency, _FOLLOW_UP, test=_is_enough, yes=end, no="resource_recall")
    branch(
        recall.resource_recall,
        "resources",
        test=rounds.needs_another_round,
        yes="next_step",
        no=end,
    )
    graph.add_node(*node(rounds.next_step, _FOLLOW_UP))
    graph.add_node(*node(rounds.build_response, "profile", "categories", "items", "resources"))

    graph.add_conditional_edges(START, Edge(first), ["profile_recall", "route_intention"])
    graph.add_edge("profile_recall", "route_intention")
    graph.add_edge("category_recall", "category_sufficiency")
    graph.add_edge("item_recall", "item_sufficiency")
    graph.add_edge("next_step", "category_recall")
    graph.add_edge(end, END)
    return compile_embeddable(graph, "memu_retrieve")


def _is_enough(run: Retrieval) -> bool:
    return run.enough
