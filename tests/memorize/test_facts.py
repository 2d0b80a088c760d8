import threading
from functools import partial
from itertools import permutations

import pytest

from langchain_memu import ConfigError, ModelError, format_context
from tests.support import ANA, BEN, tasks, texts
from tests.support.facts import current, everything, extract, facts, one_fact, reconcile, summarize

QUIET = {"route_intention": False, "sufficiency_check": False}
HOMES = [("2024-01-10", "Porto"), ("2024-06-10", "Oslo"), ("2024-12-10", "Rome")]


@pytest.fixture
def make(with_model):
    return partial(with_model, settings={"retrieve_config": QUIET})


def test_a_fact_has_its_type_sources_and_categories(make):
    service, _ = make()
    message = {"role": "user", "id": "m1", "name": "Ana", "content": "[home is Porto]"}
    result = service.memorize_sync(message, user=ANA)
    said, fact = result["items"]
    assert (fact["memory_type"], fact["message_ids"], fact["categories"]) == (
        "profile",
        ["m1"],
        ["goals"],
    )
    assert (fact["speaker"], fact["resource_id"]) == ("Ana", said["resource_id"])
    assert result["resource"]["caption"].startswith("Written: home is Porto")
    assert result["warnings"] == []


@pytest.mark.parametrize("order", list(permutations(HOMES)))
def test_the_latest_fact_is_current_in_any_order_of_arrival(make, order):
    service, _ = make()
    for at, city in order:
        service.memorize_sync(f"I moved. [home is {city}]", user=ANA, at=at)
    (fact,) = facts(service.list_items(ANA))
    history = service.history(fact["id"], ANA)
    assert texts(history) == [f"home is {city}" for _, city in HOMES]
    assert [version["superseded_at"] for version in history] == ["2024-06-10", "2024-12-10", None]
    assert service.history(history[0]["id"], ANA) == history
    assert service.history(fact["id"], BEN) == []
    (goals,) = (c for c in service.list_categories(ANA) if c["name"] == "goals")
    assert goals["summary"] == "Written: home is Rome (2024-12-10)"

    march = service.retrieve_sync("home", ANA, as_of="2024-03-01")
    assert [("Porto" in item["summary"], item["outdated"]) for item in march["items"]] == [
        (True, False)
    ]
    assert "Oslo" not in str(march)
    assert "Rome" not in str(march)


def test_a_superseded_message_is_marked_and_a_fact_does_not_share_the_top_with_its_source(make):
    service, _ = make()
    for at, city in HOMES[:2]:
        service.memorize_sync(f"I moved. [home is {city}]", user=ANA, at=at)
    context = service.retrieve_sync("home", ANA)
    new, old = context["items"]
    assert "Oslo" in new["summary"]
    assert (new["outdated"], old["outdated"], old["memory_type"]) == (False, True, "message")
    assert '(outdated): "I moved. [home is Porto]"' in format_context(context)


def test_when_it_happened_decides_and_not_when_it_was_said(make):
    replies = [
        one_fact("home is Oslo", when="last year"),
        one_fact("home is Porto", when="in 2015"),
    ]
    service, _ = make(extract=replies)
    service.memorize_sync("Home became Oslo last year", user=ANA, at="2024-01-01")
    service.memorize_sync("Home became Porto in 2015", user=ANA, at="2024-06-01")
    assert current(service) == ["home is Oslo"]


@pytest.mark.parametrize("together", [False, True])
def test_a_contradiction_in_the_same_instant_leaves_one_current_fact(make, together):
    service, _ = make()
    said = ["[tea is liked]", "[tea is disliked]"]
    for messages in [said] if together else said:
        service.memorize_sync(messages, user=ANA)
    assert current(service) == ["tea is disliked"]


def test_a_fact_can_become_true_again(make):
    service, _ = make()
    for at, city in [*HOMES[:2], ("2024-12-10", "Porto")]:
        service.memorize_sync(f"[home is {city}]", user=ANA, at=at)
    assert current(service) == ["home is Porto"]
    assert (
        "Oslo"
        not in next(c for c in service.list_categories(ANA) if c["name"] == "goals")["summary"]
    )


def test_paraphrases_across_sessions_are_one_fact_whose_salience_grows(make):
    service, _ = make()

    def salience():
        items = service.retrieve_sync(
            "drink is tea", ANA, item={"ranking": "salience"}, explain=True
        )
        (fact,) = facts(items["items"])
        return fact["score"] / (fact["score"] - fact["signals"].get("salience", 0))

    for session, words in enumerate(["", " always", " these days"]):
        service.memorize_sync(f"Well. [drink is tea{words}]", user=ANA | {"session_id": session})
    (fact,) = facts(service.list_items(ANA))
    assert (fact["summary"], fact["reinforcement_count"], len(fact["message_ids"])) == (
        "drink is tea",
        3,
        3,
    )
    assert salience() == pytest.approx(2)
    assert current(service, ANA | {"session_id": 2}) == ["drink is tea these days"]


def test_facts_of_other_users_and_agents_are_never_shown_to_the_model(make):
    service, llm = make()
    service.memorize_sync("[home is Porto]", user=BEN)
    service.memorize_sync("[home is Rome]", user=ANA | {"agent_id": "a"})
    llm.calls.clear()
    service.memorize_sync("[home is Oslo] [pet is cat]", user=ANA)
    assert not any(city in str(llm.calls) for city in ("Porto", "Rome"))
    assert sorted(current(service)) == ["home is Oslo", "home is Rome", "pet is cat"]


def test_a_summary_of_several_sessions_is_not_shown_to_one_of_them(make):
    service, _ = make()
    service.memorize_sync("[pet is cat]", user=ANA | {"session_id": "1"})
    service.memorize_sync("[car is red]", user=ANA | {"session_id": "2"})
    assert "Written: pet is cat (2025-06-15) car is red" in everything(service, ANA)
    assert "cat" not in everything(service, ANA | {"session_id": "2"}).replace("categor", "")


@pytest.mark.parametrize("when", ["yesterday", "2024-02-29", "2024-02-29T10:00:00", None, "dunno"])
def test_a_relative_date_is_resolved_against_when_it_was_said(make, when):
    service, _ = make(extract=one_fact("User saw the dentist", when=when))
    service.memorize_sync("I saw the dentist yesterday", user=ANA, at="2024-03-01T00:30+08:00")
    assert facts(service.list_items(ANA))[0]["happened_at"] == "2024-02-29"


def test_recalled_memory_in_a_reply_is_neither_learned_nor_reinforced(make):
    service, llm = make(extract=one_fact("User likes tea"))
    service.memorize_sync("I like tea", user=ANA)
    llm.calls.clear()
    for turn in (["What do I like?", ("assistant", "You like tea.")], ["I like that you remember"]):
        service.memorize_sync(turn, user=ANA, conversation_id="later")
    assert "tea" not in llm.calls[0].messages[-1].text
    assert [fact["reinforcement_count"] for fact in facts(service.list_items(ANA))] == [1]


def test_a_short_answer_is_read_with_its_question(make):
    service, llm = make(extract=one_fact("User is vegetarian"))
    service.memorize_sync([("assistant", "Are you vegetarian?")], user=ANA, conversation_id="c")
    assert llm.calls == []
    service.memorize_sync("Yes", user=ANA, conversation_id="c")
    assert current(service) == ["User is vegetarian"]


def test_chinese_stays_chinese_and_a_translated_fact_is_left_out(make):
    reply = {"facts": [{"text": "用户对花生过敏"}, {"text": "User has a peanut allergy"}]}
    service, llm = make(extract=reply)
    result = service.memorize_sync("我对花生过敏", user=ANA)
    assert current(service) == ["用户对花生过敏"]
    assert "left out" in result["warnings"][0]
    assert "Written: 用户对花生过敏" in str(result["categories"])
    assert all("language of" in call.messages[0].text for call in llm.calls)
    assert "我对花生过敏" in llm.calls[0].messages[-1].text


@pytest.mark.parametrize("categories", [["astrology"], [], None, "GOALS"])
def test_a_fact_with_odd_labels_is_still_stored_and_found(make, categories):
    service, _ = make(
        extract=one_fact("User plays oboe", categories=categories, type="hobby", sources=[7])
    )
    service.memorize_sync("oboe, since school", user=ANA)
    (fact,) = facts(service.retrieve_sync("User plays oboe", ANA)["items"])
    assert fact["categories"]
    assert "astrology" not in fact["categories"]


@pytest.mark.parametrize(
    ("task", "rule"), [("extract", extract), ("reconcile", reconcile), ("summarize", summarize)]
)
def test_a_repeat_finishes_what_a_failure_left(make, task, rule):
    said = [f"[fact{n} is true] [extra{n} is true] " + "filler " * 900 for n in range(3)]
    failing = [TimeoutError("slow"), rule] if task == "summarize" else [rule, "garbage", rule]
    service, llm = make(**{task: failing})
    assert "repeat the call" in service.memorize_sync(said, user=ANA)["warnings"][0]
    assert [text for text in texts(service.list_items(ANA)) if "filler" in text] == said
    assert service.memorize_sync(said, user=ANA)["warnings"] == []
    items = service.list_items(ANA)
    assert [item["reinforcement_count"] for item in items] == [1] * 9
    assert everything(service, ANA).count("Written:") == 4
    llm.calls.clear()
    assert (service.memorize_sync(said, user=ANA)["items"], llm.calls) == ([], [])


def test_the_next_turn_catches_up_on_a_failed_one(make):
    service, _ = make(extract=[TimeoutError("slow"), extract])
    for turn in ("[pet is cat]", "[car is red]"):
        service.memorize_sync(turn, user=ANA, conversation_id="c")
    assert current(service) == ["pet is cat", "car is red"]


def test_long_input_is_read_in_bounded_windows_and_a_dead_model_is_given_up_on(make):
    long = "[pet is cat] " + "Nothing much happened today. " * 3000 + "[car is red]"
    service, llm = make()
    service.memorize_sync(long, user=ANA)
    assert current(service) == ["pet is cat", "car is red"]
    assert max(len(call.messages[-1].text) for call in llm.calls) < 15_000

    service, llm = make(extract=TimeoutError("slow"))
    assert "kept failing" in service.memorize_sync(long, user=ANA)["warnings"][-1]
    assert len(llm.calls) == 3


def test_refused_credentials_raise_after_the_messages_are_safe(make):
    service, _ = make(extract=type("AuthenticationError", (Exception,), {})())
    with pytest.raises(ModelError):
        service.memorize_sync("I keep bees", user=ANA)
    assert texts(service.list_items(ANA)) == ["I keep bees"]


def test_a_turn_costs_three_calls_with_facts_and_one_without(make):
    service, llm = make()
    service.memorize_sync("[pet is cat]", user=ANA, conversation_id="c")
    many = " ".join(f"[thing{n} is mine]" for n in range(20))
    for turn, calls in ((many, ["extract", "reconcile", "summarize"]), ("Lovely day", ["extract"])):
        llm.calls.clear()
        service.memorize_sync([turn, ("assistant", "Noted")], user=ANA, conversation_id="c")
        assert tasks(llm) == calls


def test_a_summary_is_updated_from_the_last_one_and_stays_bounded(make):
    wordy = {
        "categories": [{"name": "goals", "summary": "words " * 600}],
        "caption": "words " * 600,
    }
    service, llm = make(summarize=wordy)
    for turn in ("[pet is cat]", "[car is red]"):
        result = service.memorize_sync(turn, user=ANA, conversation_id="c")
    (job,) = llm.calls[-1].data["categories"]
    assert (job["summary_so_far"][:5], job["facts"]) == ("words", ["car is red (2025-06-15)"])
    assert max(len(category["summary"]) for category in result["categories"]) <= 800
    assert len(result["resource"]["caption"]) <= 200


def test_a_fact_stored_while_the_model_thinks_is_still_reconciled(make):
    def slow_reconcile(call):
        if "Oslo" in str(call.data["new"]) and "Porto" not in str(call.data):
            arguments = {"messages": "[home is Porto]", "user": ANA, "at": "2024-01-01"}
            other = threading.Thread(target=service.memorize_sync, kwargs=arguments)
            other.start()
            other.join()
        return reconcile(call)

    service, _ = make(reconcile=slow_reconcile)
    service.memorize_sync("[home is Oslo] [pet is cat]", user=ANA)
    assert current(service) == ["home is Oslo", "pet is cat"]


def test_settings_choose_types_categories_prompts_and_whether_to_extract(make, make_service):
    service, llm = make({"memory_types": ["event"], "categories": [{"name": "bees"}]})
    service.memorize_sync("[pet is cat]", user=ANA)
    assert (current(service), llm.calls[0].data["categories"]) == ([], {"bees": ""})

    service, llm = make({"extract": False})
    service.memorize_sync("[pet is cat]", user=ANA)
    assert llm.calls == []

    make_service(llm=llm, prompts={"extract": "Only {pets}."}).memorize_sync("x", user=ANA)
    assert llm.calls[0].messages[0].text.startswith("Only {pets}.")
    with pytest.raises(ConfigError, match="needs a chat model"):
        make_service(memorize_config={"extract": True})


def test_two_facts_that_replace_the_same_one_both_hold(make):
    against_first = {"decisions": [{"id": n, "conflicts_with": ["k1"]} for n in ("n1", "n2")]}
    service, _ = make(reconcile=against_first)
    service.memorize_sync("[no pets]", user=ANA, at="2024-01-01")
    service.memorize_sync("[a dog] [a cat]", user=ANA)
    assert current(service) == ["a dog", "a cat"]


def test_a_plan_moved_to_an_earlier_day_supersedes_the_old_plan(make):
    service, _ = make(
        extract=[one_fact(f"flight is day{n}", when=f"2024-03-{n}") for n in (20, 10)]
    )
    service.memorize_sync("My flight is on March 20", user=ANA, at="2024-03-01")
    service.memorize_sync("My flight moved to March 10", user=ANA, at="2024-03-05")
    assert current(service) == ["flight is day10"]


def test_a_query_that_matches_the_outdated_words_gets_the_current_fact_first(make):
    service, _ = make()
    service.memorize_sync("I live by the river. [home is Porto]", user=ANA, at="2024-01-01")
    service.memorize_sync(["[home is Oslo]", "The river froze"], user=ANA, at="2024-06-01")
    assert texts(service.retrieve_sync("Where do I live?", ANA))[0] == "home is Oslo"
    assert "Written: home is Porto" not in str(service.list_resources(ANA))


def test_saying_the_same_words_again_keeps_the_past_readable(make):
    service, _ = make()
    for at, city in [*HOMES[:2], ("2024-12-10", "Porto"), ("2024-12-11", "Porto")]:
        service.memorize_sync(f"[home is {city}]", user=ANA, at=at)
    assert texts(service.retrieve_sync("home", ANA, as_of="2024-01-10")) == ["home is Porto"]
    (fact,) = facts(service.list_items(ANA))
    assert len(service.history(fact["id"], ANA)) == 3


def test_one_malformed_fact_does_not_cost_the_others(make):
    service, _ = make(extract={"facts": [{"text": None}, 7, "User keeps bees"]})
    assert "2 of" in service.memorize_sync("I keep bees", user=ANA)["warnings"][0]
    assert current(service) == ["User keeps bees"]


def test_a_category_of_only_outdated_messages_still_has_a_summary(make):
    service, _ = make({"categories": [{"name": "goals"}, {"name": "river"}]})
    service.memorize_sync("river [home is Porto]", user=ANA, at="2024-01-01")
    service.memorize_sync("goals [home is Oslo]", user=ANA)
    assert service.list_categories(ANA)[1]["summary"] == "user: river [home is Porto] (outdated)"


@pytest.mark.parametrize(
    ("modality", "kind"), [("conversation", "instruction"), ("document", "knowledge")]
)
def test_only_a_conversation_gives_an_instruction(make, modality, kind):
    service, llm = make(extract=one_fact("Always use metric units", type="instruction"))
    items = service.memorize_sync("Always use metric units.", user=ANA, modality=modality)["items"]
    assert [fact["memory_type"] for fact in facts(items)] == [kind]
    assert "instruction" in llm.calls[0].data["memory_types"]


def test_a_fact_of_no_known_type_is_never_taken_for_an_instruction(make):
    config = {"memory_types": ["instruction", "profile"]}
    service, _ = make(config, extract=one_fact("User keeps bees", type="hobby"))
    items = service.memorize_sync("I keep bees.", user=ANA)["items"]
    assert [fact["memory_type"] for fact in facts(items)] == ["profile"]
