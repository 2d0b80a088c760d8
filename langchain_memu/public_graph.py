"""`service.graph`: the retrieve graph with the arguments and the result of `retrieve` as state."""

from functools import partial
from typing import Any, NotRequired

from langgraph.graph import StateGraph
from typing_extensions import TypedDict

from langchain_memu.dicts import Context, context_dict
from langchain_memu.engine import Engine
from langchain_memu.graphs import Graph, Steps, Update
from langchain_memu.retrieve.graph import build_retrieve_graph
from langchain_memu.retrieve.state import NodeFunction, Retrieval, State, run_traced
from langchain_memu.runtime import Runtime


class Input(TypedDict):
    """The arguments of `retrieve`."""

    queries: Any
    where: Any
    retrieve_options: NotRequired[dict[str, Any]]


class _State(Input, Context, State):
    pass


def build_public_graph(engine: Engine) -> Graph:
    """Compile the engine's nodes so that they read and write plain dicts."""
    builder = StateGraph(_State, input_schema=Input, output_schema=Context)
    graph = build_retrieve_graph(engine.runtime, builder, partial(_run_node, engine))
    graph.stream_channels = [name for name in graph.stream_channels_list if name != "retrieval"]
    return graph


def _run_node(engine: Engine, runtime: Runtime, node: NodeFunction, state: _State) -> Steps[Update]:
    if (before := state.get("retrieval")) is None:
        scope = engine.scopes.for_reading(state.get("where"))
        options = state.get("retrieve_options") or {}
        before = Retrieval(engine.parse_retrieve(scope, state.get("queries"), options))
    update = yield from run_traced(runtime, node, {"retrieval": before})
    context = context_dict(update["retrieval"].response)
    added = {
        "trace": context["trace"][-1:],
        "warnings": context["warnings"][len(before.warnings) :],
    }
    return update | context | added
