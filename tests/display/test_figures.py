import re
from itertools import pairwise
from xml.etree import ElementTree

import pytest

from langchain_memu import InputError, SmartMemoryManager, display
from langchain_memu.display import (
    show_comparison,
    show_graph,
    show_history,
    show_layers,
    show_scores,
    show_timeline,
)
from langchain_memu.evaluation import compute_metrics
from langchain_memu.ranking.relevance import WEIGHTS
from langchain_memu.ranking.usefulness import weights
from langchain_memu.testing import ScriptedChatModel
from tests.support import ROOT
from tests.support.facts import fact_model, facts

ANA = {"user_id": "ana"}
ACCENT, BLUE, ORANGE = "#0969da", "#0072b2", "#e69f00"


def shapes(figure, tag, **wanted):
    found = ElementTree.fromstring(figure.markup).findall(f"{{*}}{tag}")
    return [s for s in found if all(s.get(k.replace("_", "-")) == v for k, v in wanted.items())]


def texts(figure):
    return [shape.text for shape in shapes(figure, "text")]


def spans(figure, **wanted):
    bars = shapes(figure, "rect", **wanted)
    return [(float(bar.get("x")), float(bar.get("x")) + float(bar.get("width"))) for bar in bars]


def lengths(figure, **wanted):
    return [end - start for start, end in spans(figure, **wanted)]


def item(score, **signals):
    fields = {"summary": "text", "memory_type": "profile", "said_at": "2025-01-01"}
    return fields | {"score": score, "signals": signals}


@pytest.fixture
def two_rounds(make_service):
    verdicts = [{"sufficient": False, "next_step_query": "cello"}] * 2 + [{"sufficient": True}]
    llm = ScriptedChatModel({"route": {"needs_retrieval": True}, "sufficiency": verdicts})
    service = make_service(llm=llm, memorize_config={"extract": False})
    service.memorize_sync(["I keep bees.", "I play cello."], user=ANA, conversation_id="hobbies")
    return service.retrieve_sync("bees", ANA, max_rounds=2, explain=True)


def test_the_drawn_graph_is_the_compiled_one(service):
    figure, real = show_graph(), service.graph.get_graph()
    assert set(re.findall(r"(\w+) → (\w+)", str(figure))) == {(e[0], e[1]) for e in real.edges}
    assert len(shapes(figure, "polyline", fill="none")) == len(real.edges)
    assert set(real.nodes) - set(texts(figure)) == {"__start__", "__end__"}


def test_the_manuals_picture_of_the_graph_is_current(tmp_path):
    show_graph().save(tmp_path / "graph.svg")
    committed = (ROOT / "docs/graph.svg").read_text()
    assert (tmp_path / "graph.svg").read_text() == committed, "Run `make notebooks`."


def test_the_graph_marks_only_the_path_taken(service):
    figure = show_graph(service.retrieve_sync("Thanks!", ANA))
    assert len(shapes(figure, "polyline", fill="none", stroke=ACCENT)) == 3
    assert texts(figure).count("skipped") == 7


def test_the_graph_goes_through_the_profile_with_a_budget(service):
    figure = show_graph(service.retrieve_sync("Thanks!", ANA, budget_tokens=200))
    assert len(shapes(figure, "polyline", fill="none", stroke=ACCENT)) == 4
    assert texts(figure).count("skipped") == 6


def test_the_graph_counts_visits_over_rounds(two_rounds):
    assert {"item_recall ×2", "resource_recall", "not enough → enough"} <= set(
        texts(show_graph(two_rounds))
    )


def test_timelines_share_a_scale_and_mark_model_calls(two_rounds):
    def lasting(milliseconds):
        return {"trace": [line | {"milliseconds": milliseconds} for line in two_rounds["trace"]]}

    figure = show_timeline({"slow": lasting(30), "trace": lasting(10)})
    bars, count = spans(figure, height="14"), len(two_rounds["trace"])
    assert all(a[1] == pytest.approx(b[0], abs=0.02) for a, b in pairwise(bars[:count]))
    slow, fast = lengths(figure, height="14")[::count]
    assert slow == pytest.approx(3 * fast, abs=0.05)
    assert len(spans(figure, height="14", fill=ORANGE)) == 2 * 4
    assert "Round 2" in texts(show_timeline(two_rounds))


def test_gains_stack_right_of_zero_and_penalties_left():
    figure = show_scores({"items": [item(0.5, meaning=0.4, keywords=0.2, by_assistant=-0.1)]})
    meaning, keywords, penalty = spans(figure, height="16")
    assert (penalty[1], meaning[1]) == pytest.approx((meaning[0], keywords[0]), abs=0.02)
    widths = lengths(figure, height="16")
    assert [width / widths[2] for width in widths] == pytest.approx([4, 2, 1], abs=0.01)
    [pointer] = shapes(figure, "path")
    assert float(pointer.get("d")[1:].split(",")[0]) == pytest.approx(
        meaning[0] + 5 * widths[2], abs=0.1
    )


@pytest.mark.parametrize("signal", ["baseline", "facts", "repeated", "salience"])
def test_changes_made_after_the_weighted_sum_are_drawn_as_adjustments(signal):
    figure = show_scores({"items": [item(0.3, meaning=0.5, **{signal: -0.2})]})
    assert "meaning +0.500, adjustments -0.200" in str(figure)


def test_every_signal_belongs_to_a_family():
    figure = show_scores({"items": [item(0.01 * len(WEIGHTS), **dict.fromkeys(WEIGHTS, 0.01))]})
    named = re.findall(r"(\w[\w ]*) \+", str(figure))
    assert named == ["meaning", "keywords", "nearby turns", "wording", "dates", "speaker"]


def test_every_signal_of_a_budget_belongs_to_a_family():
    signals = dict.fromkeys([*weights(), "profile", "baseline"], 0.01)
    figure = show_scores({"items": [item(0.01 * len(signals), **signals) | {"quote": "text"}]})
    assert re.findall(r"(\w[\w ]*) \+", str(figure)) == [
        "match",
        "lasting statement",
        "subject",
        "time and change",
        "wording",
        "profile",
        "adjustments",
    ]


def test_the_scores_of_a_budget_cover_the_profile(service):
    service.remember_sync("Be brief", user=ANA, memory_type="instruction")
    service.memorize_sync("The bees swarmed over the fence.", user=ANA)
    context = service.retrieve_sync(
        "Where did the bees swarm?", ANA, budget_tokens=300, explain=True
    )
    figure, found = show_scores(context), context["profile"] + context["items"]
    assert "instruction: Be brief" in texts(figure) and "bees swarmed" in str(figure)
    lines = str(figure).splitlines()[2::2]
    sums = [sum(map(float, re.findall(r"[+-]\d\.\d+", line))) for line in lines]
    assert sums == pytest.approx([each["score"] for each in found], abs=0.005)


def test_a_profile_beside_items_of_another_ranking_has_a_colour_of_its_own():
    entry = item(0.06, profile=0.06) | {"quote": "text", "kind": "instruction"}
    other = item(0.01 * len(WEIGHTS), **dict.fromkeys(WEIGHTS, 0.01))
    keys = shapes(show_scores({"profile": [entry], "items": [other]}), "rect", height="11")
    assert len({key.get("fill") for key in keys}) == len(keys) == 7


@pytest.mark.parametrize("method", ["rag", "llm"])
def test_the_parts_drawn_add_up_to_the_score(make_service, method):
    service = make_service(
        llm=ScriptedChatModel({"rank": {"results": ["2", "1"]}}), memorize_config={"extract": False}
    )
    service.memorize_sync([("user", "I keep bees."), ("assistant", "Bees are fun.")], user=ANA)
    context = service.retrieve_sync("bees", ANA, method=method, explain=True)
    lines = str(show_scores(context)).splitlines()[2::2]
    sums = [sum(map(float, re.findall(r"[+-]\d\.\d+", line))) for line in lines]
    assert len(sums) == 2
    assert sums == pytest.approx([found["score"] for found in context["items"]], abs=0.005)


async def test_the_smart_filter_shows_weighted_factors(service):
    manager = SmartMemoryManager(service)
    pair = await manager.add_conversation(
        "行李丢了", "请到服务台", user_id="ana", agent_name="desk"
    )
    await manager.review(pair, user_id="ana", quality_score=0.8)
    found = await manager.get_smart_filtered_memories(
        "行李丢了", "ana", factors={"clicks": (lambda _: 0.5, 1)}
    )
    figure = show_scores(found)
    assert "行李丢了 → 请到服务台" in texts(figure)
    assert "similarity +0.250, time +0.100, quality +0.120, clicks +0.250" in str(figure)


def test_a_history_tells_the_current_version_from_the_old(make_service):
    service = make_service(llm=fact_model())
    service.memorize_sync("[home is Porto]", user=ANA, at="2024-01-10")
    [fact] = facts(service.memorize_sync("[home is 杭州]", user=ANA, at="2024-06-10")["items"])
    figure = show_history(service.history(fact["id"], ANA))
    old, new = str(figure).splitlines()[2:]
    assert "2024-01-10 home is Porto (superseded 2024-06-10" in old
    assert "2024-06-10 home is 杭州 (current" in new
    assert [dot.get("fill") == ACCENT for dot in shapes(figure, "circle")] == [False, True]


def test_a_comparison_draws_means_intervals_and_gaps():
    def summary(mean):
        return {"count": 8, "recall@5": {"mean": mean, "low": mean - 0.1, "high": mean + 0.1}}

    first = {"overall": summary(0.8), "by_type": {"时间": summary(0.5)}}
    figure = show_comparison({"a": first, "b": {"overall": summary(0.2)}})
    [long, _], [short] = (lengths(figure, height="14", fill=fill) for fill in (BLUE, ORANGE))
    assert long == pytest.approx(4 * short)
    assert {"时间", "0.800 (0.70–0.90)", "not measured"} <= set(texts(figure))


def test_unjudged_answers_are_compared_by_f1():
    result = {"sample_id": "s", "question_id": "q", "question_type": "fact", "question": "Who?"}
    scores = {"a": compute_metrics([result | {"ground_truth": "Ana Lee", "prediction": "Ana"}])}
    assert {"f1", "0.667", "answerable", "fact"} <= set(texts(show_comparison(scores)))
    with pytest.raises(InputError, match="Use f1"):
        show_comparison(scores, "judge_score")


def test_layers_show_scores_sources_and_the_path(two_rounds):
    figure = show_layers(two_rounds | {"warnings": ["The model was slow."]})
    score = f"{two_rounds['items'][0]['score']:.3f}"
    for wanted in (
        score,
        "from hobbies",
        "next_step: search for: cello",
        "Resources (1)",
        "slow.",
    ):
        assert wanted in figure.markup and wanted in str(figure)


def test_layers_show_the_profile_with_its_kinds_and_pins(service):
    service.remember_sync("Be brief", user=ANA, memory_type="instruction", pinned=True)
    greeting = service.retrieve_sync("Hello", ANA, budget_tokens=200)
    for result in (greeting, {"profile": service.profile(ANA)}):
        assert "Profile (1)" in str(show_layers(result))
        assert "instruction: Be brief (pinned" in str(show_layers(result))
    assert "Be brief" in greeting._repr_html_() and "No memory" not in greeting._repr_html_()


def test_layers_show_a_quote_before_the_text_that_it_is_from():
    cut = item(1) | {"summary": "Hi! I keep bees.", "quote": "I keep bees."}
    first, second = str(show_layers({"items": [cut, item(1) | {"quote": "text"}]})).splitlines()[1:]
    assert "profile: I keep bees. (" in first and "quoted from: Hi! I keep bees." in first
    assert "quoted from" not in second


def test_long_layers_and_texts_are_cut_and_say_so():
    figure = show_layers({"items": [item(1) | {"summary": "long " * 10_000}] * 60})
    assert "Items (first 50 of 60)" in figure.markup and "…" in figure.markup
    assert len(figure.markup) < 100_000


def test_empty_results_say_so(service):
    nothing = service.retrieve_sync("bees", ANA)
    assert "No records" in str(show_layers(nothing))
    assert "No memory is needed" in str(show_layers(service.retrieve_sync("Hello", ANA)))
    assert "Nothing was found." in texts(show_scores(nothing)) and texts(show_scores([]))
    assert "0 versions" in texts(show_history([]))


@pytest.mark.parametrize("name", display.__all__)
@pytest.mark.parametrize("given", [3, "text", {}, [{}], {"trace": []}, {"items": [1]}, {"a": {}}])
def test_the_wrong_input_is_told_what_to_pass(name, given):
    with pytest.raises(InputError, match=f"{name} takes"):
        getattr(display, name)(given)


def test_scores_without_signals_name_the_option(service):
    service.memorize_sync("I keep bees.", user=ANA)
    with pytest.raises(InputError, match="explain=True"):
        show_scores(service.retrieve_sync("bees", ANA))


def test_saving_to_a_missing_folder_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match="writable path"):
        show_graph().save(tmp_path / "missing/graph.svg")
