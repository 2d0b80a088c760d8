import copy
import json
import pickle
import warnings
from typing import TypedDict

import pytest
from IPython.core.formatters import DisplayFormatter
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

from langchain_memu.display import show_layers

ANA = {"user_id": "ana"}


@pytest.fixture
def context(service):
    service.memorize_sync("I keep bees.", user=ANA, conversation_id="garden")
    return service.retrieve_sync("bees", ANA)


async def test_every_way_to_retrieve_or_memorize_shows_itself(service):
    results = [
        service.memorize_sync("I keep bees.", user=ANA),
        await service.memorize("I keep bees.", user=ANA, conversation_id="c"),
        service.retrieve_sync("bees", ANA),
        await service.retrieve("bees", ANA),
    ]
    for result in results:
        shown, _ = DisplayFormatter().format(result)
        assert "<table" in shown["text/html"] and "I keep bees." in shown["text/html"]
        assert shown["text/plain"] == DisplayFormatter().format(dict(result))[0]["text/plain"]


def test_a_result_is_a_dict_to_code(context):
    plain = dict(context)
    assert context == plain == json.loads(json.dumps(context))
    assert repr(context) == repr(plain)
    for copied in (copy.copy(context), copy.deepcopy(context), pickle.loads(pickle.dumps(context))):
        assert type(copied) is dict and copied == plain
        assert show_layers(copied).markup == context._repr_html_()
    assert copy.deepcopy(context)["items"] is not context["items"]


def test_a_node_can_return_a_result_under_a_checkpointer(context, caplog):
    class State(TypedDict):
        context: dict
        items: list

    builder = StateGraph(State)
    builder.add_sequence([("nest", lambda _: {"context": context}), ("spread", lambda _: context)])
    builder.add_edge(START, "nest")
    thread = {"configurable": {"thread_id": "t"}}
    with SqliteSaver.from_conn_string(":memory:") as saver, warnings.catch_warnings(action="error"):
        graph = builder.compile(checkpointer=saver)
        graph.invoke({"items": []}, thread)
        saved = graph.get_state(thread).values
    assert saved == {"context": context, "items": context["items"]}
    assert type(saved["context"]) is dict
    assert not caplog.records


def test_a_result_that_was_reshaped_shows_as_any_dict(context):
    context["items"] = ["I keep bees."]
    assert DisplayFormatter().format(context)[0].keys() == {"text/plain"}
