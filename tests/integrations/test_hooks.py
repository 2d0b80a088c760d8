import pytest

from langchain_memu import ConfigError
from langchain_memu.testing import ScriptedChatModel
from tests.support import ANA, BEN, stages, tasks, texts

SAID = ["I keep bees", "My sister is Mia", "Mia lives in Oslo"]


def stocked(make_service, **arguments):
    service = make_service(memorize_config={"extract": False}, **arguments)
    for text in SAID:
        service.memorize_sync(text, user=ANA)
    return service


async def test_a_ranker_reorders_more_candidates_than_are_returned(make_service):
    def longest_first(query, items):
        return sorted(items, key=lambda item: -len(item["summary"]))

    service = stocked(make_service, ranker=longest_first)
    context = await service.retrieve("bees", ANA, item={"top_k": 2})
    assert texts(context) == ["Mia lives in Oslo", "My sister is Mia"]
    assert context["items"][0]["score"] >= context["items"][1]["score"]


def test_a_ranker_can_drop_items_but_not_add_or_change_them(make_service):
    def ranker(query, items):
        assert sorted(texts(items)) == sorted(SAID)
        items[0]["summary"] = "changed"
        return [theirs, items[0], items[0]["id"]]

    service = stocked(make_service, ranker=ranker)
    (theirs,) = service.memorize_sync("I keep bees too", user=BEN)["items"]
    context = service.retrieve_sync("bees", ANA)
    assert texts(context) == ["I keep bees"]
    assert context["warnings"] == ["The ranker named 1 unknown items, which were left out."]


def test_a_judge_drives_the_rounds_with_no_model(make_service):
    def judge(query, context):
        assert query == "Where is my sister?"
        return "Oslo" in str(texts(context)) or "Mia lives"

    service = stocked(make_service, judge=judge)
    context = service.retrieve_sync("Where is my sister?", ANA, max_rounds=3, item={"top_k": 1})
    assert set(texts(context)) == set(SAID[1:])
    assert stages(context).count("next_step") == 1


@pytest.mark.parametrize(
    ("verdict", "asks_the_model"), [(True, False), (False, False), (None, True)]
)
def test_a_judge_replaces_the_models_unless_it_abstains(make_service, verdict, asks_the_model):
    llm = ScriptedChatModel({"sufficiency": {"sufficient": False}})
    service = stocked(make_service, llm=llm, judge=lambda query, context: verdict)
    context = service.retrieve_sync("bees", ANA, route_intention=False)
    assert ("sufficiency" in tasks(llm)) == asks_the_model
    assert ("resource_recall" in stages(context)) == (not verdict)


@pytest.mark.parametrize("name", ["ranker", "judge"])
def test_a_wrong_hook_is_refused_and_its_own_error_is_raised(make_service, name):
    async def coroutine(query, found):
        return found

    for hook in ("text", coroutine, lambda query, found: 0.7):
        with pytest.raises(ConfigError, match=name):
            stocked(make_service, **{name: hook}).retrieve_sync("bees", ANA)
    with pytest.raises(ZeroDivisionError):
        stocked(make_service, **{name: lambda query, found: 1 / 0}).retrieve_sync("bees", ANA)
