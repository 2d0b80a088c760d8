import json
from itertools import count

import pytest
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.graph import START, StateGraph
from pydantic import BaseModel

from langchain_memu import ConfigError, InputError, deep_retrieve
from langchain_memu.testing import HashingEmbeddings, ScriptedChatModel
from tests.support import ANA, stages, tasks, texts

NOTES = ["I keep bees on the roof", "My sister lives in Oslo", "I row every morning"]
ROUTE, END = ["route_intention"], ["build_response"]
CATEGORIES = ["category_recall", "category_sufficiency"]
ITEMS = ["item_recall", "item_sufficiency"]
ROUND = [*CATEGORIES, *ITEMS, "resource_recall"]
ENOUGH = {"sufficient": True}


def missing(query=None):
    return {"sufficient": False, "next_step_query": query}


@pytest.fixture
def scripted(make_service):
    def make(notes=NOTES, **script):
        llm = ScriptedChatModel({"route": {"needs_retrieval": True}} | script)
        service = make_service(llm=llm)
        writer = make_service()
        writer.store = service.store
        writer.memorize_sync(notes, user=ANA)
        return service, llm

    return make


@pytest.fixture
def stocked(service):
    service.memorize_sync(NOTES, user=ANA)
    return service


def test_the_graph_has_the_documented_nodes_and_edges(service):
    edges = {(e.source, e.target, e.conditional) for e in service.graph.get_graph().edges}
    assert edges == {
        ("__start__", "profile_recall", True),
        ("__start__", "route_intention", True),
        ("profile_recall", "route_intention", False),
        ("route_intention", "category_recall", True),
        ("route_intention", "build_response", True),
        ("category_recall", "category_sufficiency", False),
        ("category_sufficiency", "item_recall", True),
        ("category_sufficiency", "build_response", True),
        ("item_recall", "item_sufficiency", False),
        ("item_sufficiency", "resource_recall", True),
        ("item_sufficiency", "build_response", True),
        ("resource_recall", "next_step", True),
        ("resource_recall", "build_response", True),
        ("next_step", "category_recall", False),
        ("build_response", "__end__", False),
    }


def test_no_memory_needed_goes_straight_to_the_end(scripted):
    service, llm = scripted(route={"needs_retrieval": False})
    context = service.retrieve_sync("What is 2 + 2?", ANA)
    assert (stages(context), tasks(llm)) == (ROUTE + END, ["route"])
    assert (context["needs_retrieval"], context["items"]) == (False, [])


def test_enough_summaries_stop_before_items(scripted):
    service, llm = scripted(sufficiency=ENOUGH)
    context = service.retrieve_sync("Tell me about me", ANA)
    assert (stages(context), tasks(llm)) == (ROUTE + CATEGORIES + END, ["route", "sufficiency"])
    assert context["categories"]
    assert context["items"] == context["resources"] == []


def test_enough_items_stop_before_resources(scripted):
    service, llm = scripted(sufficiency=[missing("hives"), ENOUGH])
    context = service.retrieve_sync("bees", ANA, max_rounds=3)
    assert stages(context) == ROUTE + CATEGORIES + ITEMS + END
    assert tasks(llm) == ["route", "sufficiency", "sufficiency"]
    assert (context["resources"], context["next_step_query"]) == ([], None)
    assert [stage["model_calls"] for stage in context["trace"]] == [1, 0, 1, 0, 1, 0]
    assert all(bool(stage["tokens"]) == bool(stage["model_calls"]) for stage in context["trace"])


def test_with_no_round_left_the_follow_up_is_returned(scripted):
    service, _ = scripted(sufficiency=missing("sister"))
    context = service.retrieve_sync("bees", ANA)
    assert stages(context) == ROUTE + ROUND + END
    assert context["next_step_query"] == "sister"
    assert "bees" in context["resources"][0]["excerpt"]
    assert json.loads(json.dumps(context)) == context


def test_a_follow_up_starts_another_round_and_the_rounds_merge(scripted):
    service, llm = scripted(sufficiency=[missing(), missing("sister Oslo"), ENOUGH])
    context = service.retrieve_sync("bees", ANA, max_rounds=3, item={"top_k": 1})
    assert stages(context) == [*ROUTE, *ROUND, "next_step", *CATEGORIES, *ITEMS, *END]
    assert [stage["round"] for stage in context["trace"]] == [1] * 6 + [2] * 6
    assert sorted(texts(context)) == sorted(NOTES[:2])
    assert "bees" in llm.calls[-1].data["context"]
    assert (context["rewritten_query"], context["next_step_query"]) == ("bees", None)


def test_the_loop_ends_against_a_model_that_is_never_satisfied(scripted):
    numbers = count(1)
    service, _ = scripted(
        [f"topic{n}" for n in range(30)], sufficiency=lambda _: missing(f"topic{next(numbers)}")
    )
    chain = RunnableLambda(
        lambda q: service.retrieve_sync(q, ANA, max_rounds=10, item={"top_k": 1})
    )
    (context,) = chain.batch(["topic0"], {"recursion_limit": 5})
    assert stages(context).count("item_recall") == len(set(texts(context))) == 10
    assert context["next_step_query"]


@pytest.mark.parametrize(
    ("follow_ups", "rounds"), [(["Bees?"], 1), (["one", "two", "three", "four"], 2)]
)
def test_the_loop_ends_on_a_repeated_query_or_nothing_new(scripted, follow_ups, rounds):
    service, _ = scripted(sufficiency=[missing(query) for query in follow_ups])
    context = service.retrieve_sync("bees", ANA, max_rounds=9, category={"enabled": False})
    assert stages(context).count("item_recall") == rounds


async def test_deep_retrieve_never_stops_at_summaries(scripted):
    service, _ = scripted(sufficiency=ENOUGH)
    assert texts(await deep_retrieve(service, "bees", ANA))[0] == NOTES[0]


def test_with_both_checks_off_rag_makes_no_model_call(scripted):
    service, llm = scripted()
    context = service.retrieve_sync("hello", ANA, route_intention=False, sufficiency_check=False)
    assert (stages(context), llm.calls) == (ROUTE + ROUND + END, [])


def test_the_model_rewrites_the_last_turn_from_the_earlier_ones(scripted):
    service, llm = scripted(
        route={"needs_retrieval": True, "rewritten_query": "Where does my sister live?"}
    )
    turns = [("user", "I miss my sister"), ("assistant", "Visit!"), ("user", "Where is she?")]
    context = service.retrieve_sync(turns, ANA, sufficiency_check=False)
    assert llm.calls[0].data["earlier_turns"][0]["text"] == "I miss my sister"
    assert (context["original_query"], texts(context)[0]) == ("Where is she?", NOTES[1])


@pytest.mark.parametrize("failure", [TimeoutError("slow"), "no idea", '{"other": 1}'])
def test_a_failing_model_gives_the_result_of_no_model_and_warnings(scripted, stocked, failure):
    service, llm = scripted(route=failure, rank=failure, sufficiency=failure)
    context, plain = (
        service.retrieve_sync("bees", ANA, method="llm"),
        stocked.retrieve_sync("bees", ANA),
    )
    assert (context["items"], stages(context)) == (plain["items"], stages(plain))
    assert len(context["warnings"]) == len(llm.calls) >= 5


@pytest.mark.parametrize(
    "text", ["Hi!", "thanks a lot", "Hello, thank you 🙂", "你好", "好的，谢谢！"]
)
def test_without_a_model_bare_pleasantries_skip_memory(stocked, text):
    assert stages(stocked.retrieve_sync(text, ANA)) == ROUTE + END


@pytest.mark.parametrize("text", ["Hi, where do I live?", "history", "你好，我住哪里", "yes", "?"])
def test_without_a_model_everything_else_is_searched(stocked, text):
    assert stocked.retrieve_sync(text, ANA)["items"]


def test_without_a_model_only_a_confident_match_skips_resources(stocked):
    assert stages(stocked.retrieve_sync(NOTES[0], ANA)) == ROUTE + CATEGORIES + ITEMS + END
    assert stages(stocked.retrieve_sync("tax deadline", ANA)) == ROUTE + ROUND + END


@pytest.mark.parametrize(
    ("last", "borrows"),
    [
        ("Where is she?", True),
        ("Why?", True),
        ("她在哪", True),
        ("When do I row?", False),
        ("Any rowing?", False),
        ("Is there a day I row?", False),
    ],
)
def test_without_a_model_a_follow_up_borrows_earlier_turns(stocked, last, borrows):
    context = stocked.retrieve_sync(["I miss my sister", ("ai", "Oh."), last], ANA)
    assert texts(context)[0] == NOTES[1 if borrows else 2]
    assert (context["rewritten_query"] != last) == borrows


def test_a_disabled_layer_is_empty(stocked):
    context = stocked.retrieve_sync("bees", ANA, item={"enabled": False}, category={"top_k": 1})
    assert [len(context[layer]) for layer in ("categories", "items", "resources")] == [1, 0, 1]


def test_an_empty_memory_costs_only_the_routing_call(scripted):
    service, llm = scripted()
    context = service.retrieve_sync("bees", {"user_id": "new"}, method="llm")
    assert (context["items"], context["warnings"], tasks(llm)) == ([], [], ["route"])


@pytest.mark.parametrize("queries", ["", "  ", [], None, [("assistant", "Hi")]])
def test_a_query_needs_user_text(service, queries):
    with pytest.raises(InputError):
        service.retrieve_sync(queries, ANA)


def test_an_unknown_option_is_refused(service):
    with pytest.raises(ConfigError, match="top_k"):
        service.retrieve_sync("bees", ANA, top_k=3)


@pytest.mark.parametrize("method", ["rag", "llm", "hybrid", "auto"])
def test_a_round_embeds_its_query_once(scripted, monkeypatch, method):
    service, _ = scripted(
        route={"needs_retrieval": True, "kind": "reasoning"},
        rank={"results": [1]},
        sufficiency=missing("sister"),
    )
    embedded, embed = [], HashingEmbeddings.embed_query
    service.retrieve_sync("warm up", ANA)
    monkeypatch.setattr(
        HashingEmbeddings,
        "embed_query",
        lambda self, text: embedded.append(text) or embed(self, text),
    )
    service.retrieve_sync("hives", ANA, method=method, max_rounds=2)
    assert embedded == ["hives", "sister"]


def test_what_is_forgotten_between_two_nodes_is_not_recalled(scripted):
    def forget_bees(_):
        service.forget_sync(
            ANA, [i["id"] for i in service.list_items(ANA) if "bees" in i["summary"]]
        )
        return missing()

    service, _ = scripted(sufficiency=forget_bees)
    context = service.retrieve_sync("bees", ANA)
    assert sorted(texts(context)) == sorted(NOTES[1:])
    assert "bees" not in str(context["resources"])


@pytest.mark.parametrize("mode", ["updates", "values", "tasks"])
def test_the_public_graph_streams_plain_json(stocked, mode):
    given = {"queries": "bees", "where": ANA}
    events = list(stocked.graph.stream(given, stream_mode=mode))
    assert NOTES[0] in json.dumps(events)


def test_the_graph_runs_in_a_host_whose_state_is_a_model(stocked):
    class Host(BaseModel):
        queries: str
        where: dict
        items: list = []

    host = StateGraph(Host).add_node("memory", stocked.graph).add_edge(START, "memory").compile()
    assert texts(host.invoke({"queries": "bees", "where": ANA}))[0] == NOTES[0]


async def test_callbacks_see_each_conditional_edge(stocked):
    expected = ["first", "choose", "choose", "choose"]
    collector = RunCollectorCallbackHandler()
    stocked.retrieve_sync(NOTES[0], ANA, config={"callbacks": [collector]})
    await stocked.retrieve(NOTES[0], ANA, config={"callbacks": [collector]})
    runs = collector.traced_runs
    edges = [[edge.name for node in run.child_runs for edge in node.child_runs] for run in runs]
    assert edges == [expected, expected]


@pytest.mark.parametrize("query", ["bees", "Thanks!"])
@pytest.mark.parametrize("options", [{}, {"budget_tokens": 200}, {"max_rounds": 3}])
def test_a_run_gives_the_same_whether_or_not_it_is_watched(scripted, query, options):
    service, _ = scripted(route="not JSON", sufficiency=missing("Oslo"))
    given = {"queries": query, "where": ANA, "retrieve_options": options}
    traced = {"callbacks": [RunCollectorCallbackHandler()]}
    results = [
        service.retrieve_sync(query, ANA, **options),
        service.retrieve_sync(query, ANA, config=traced, **options),
        service.graph.invoke(given),
    ]
    for result in results:
        result["trace"] = [step | {"milliseconds": 0} for step in result["trace"]]
    assert results[0]["warnings"]
    assert len({json.dumps(result) for result in results}) == 1


async def test_a_host_that_streams_subgraphs_sees_each_update_of_a_direct_call(stocked):
    async def recall(_):
        await stocked.retrieve("bees", ANA)

    def recall_sync(_):
        stocked.retrieve_sync("bees", ANA)

    options = {"stream_mode": "updates", "subgraphs": True}
    blocking, awaiting = (
        StateGraph(dict).add_node("recall", node).add_edge(START, "recall").compile()
        for node in (recall_sync, recall)
    )
    for events in (
        list(blocking.stream({}, **options)),
        [event async for event in awaiting.astream({}, **options)],
    ):
        updates = {name: update for _, event in events for name, update in event.items()}
        assert texts(updates["item_recall"])[0] == NOTES[0]
