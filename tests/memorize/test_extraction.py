"""What the model is shown when it reads for facts, and what becomes of its poor replies."""

import pytest
from langchain_core.messages import AIMessage

from langchain_memu.domain.text import count_tokens
from tests.support import ANA, BEN, tasks, texts
from tests.support.facts import current, everything, extract, facts, one_fact, read_by

WALKER = one_fact("User's mum Rosa uses a walker", type="profile")


def chat(service, *said, thread="c", user=ANA):
    for text in said:
        turn = [text, ("assistant", "I see, that is good to know.")]
        result = service.memorize_sync(turn, user=user, conversation_id=thread)
    return result


def on(word, reply):
    def script(call):
        asked = [m["text"] for m in call.data["messages"] if "id" in m]
        return reply if word in asked[-1] else extract(call)

    return script


@pytest.mark.parametrize(
    ("first", "last", "fact"),
    [
        ("My mum Rosa is visiting", "she uses a walker now", "User's mum Rosa uses a walker"),
        ("我妈妈下周过来", "她现在用助行器", "用户的妈妈用助行器"),
    ],
)
def test_the_model_sees_enough_of_the_conversation_to_know_who_she_is(
    with_model, first, last, fact
):
    service, llm = with_model(extract=on(last, one_fact(fact)))
    chat(service, first, "Find a flat cafe", "Any with parking?", "Book for noon", last)
    *earlier, new = llm.calls[4].data["messages"]
    assert earlier[0] == {"speaker": "user", "text": first}
    assert (new["text"], current(service)) == (last, [fact])

    service.forget_sync(ANA, [service.list_items(ANA)[0]["id"]])
    assert current(service) == []


def test_a_new_conversation_gets_the_profile_of_this_user_and_agent_alone(with_model):
    service, llm = with_model(extract=on("walker", WALKER))
    chat(service, "[My mum is called Rosa]")
    chat(service, "[My mum is called Berta]", user=BEN)
    chat(service, "[My mum is called Carla]", user=ANA | {"agent_id": "other"})
    llm.calls.clear()
    chat(service, "she uses a walker now", thread="later")
    assert llm.calls[0].data["profile"] == ["My mum is called Rosa"]
    assert "User's mum Rosa uses a walker" in current(service)

    (source,) = (i for i in service.list_items(ANA) if i["summary"] == "[My mum is called Rosa]")
    service.forget_sync(ANA, [source["id"]])
    assert "Rosa" not in everything(service, ANA)


def test_a_message_that_stands_alone_is_sent_without_the_profile(with_model):
    service, llm = with_model()
    chat(service, "[My mum is called Rosa]")
    chat(service, "Plan a picnic", thread="later")
    assert "Rosa" not in llm.calls[-1].messages[-1].text


@pytest.mark.parametrize(
    ("said", "fact", "is_kept"),
    [
        ("Would she like it for lunch, say", "Rosa likes salmon", False),
        ("She does not like it", "Rosa does not like salmon", True),
    ],
)
def test_the_background_is_not_learned_again_but_can_be_corrected(with_model, said, fact, is_kept):
    service, _ = with_model(extract=on(said, one_fact(fact)))
    chat(service, "Rosa likes salmon", said)
    assert current(service) == [fact] * is_kept


def test_an_answer_is_not_read_with_another_question_once_its_own_is_forgotten(with_model):
    service, llm = with_model({"extract": False})
    said = [("assistant", "Do you smoke?"), "Never", ("assistant", "Own a bicycle?"), "Two"]
    items = service.memorize_sync(said, user=ANA, conversation_id="c")["items"]
    service.forget_sync(ANA, [item["id"] for item in items[1:3]])
    service.consolidate_sync(ANA)
    assert [message["text"] for message in llm.calls[0].data["messages"]] == ["Two"]


@pytest.mark.parametrize("key", ["fact", "content", "memory", "statement"])
def test_a_fact_under_another_usual_key_is_kept(with_model, key):
    service, _ = with_model(extract={"facts": [{key: "User keeps bees", "ongoing": "perhaps"}]})
    assert service.memorize_sync("I keep bees", user=ANA)["warnings"] == []
    assert current(service) == ["User keeps bees"]


@pytest.mark.parametrize(
    "reply",
    [
        {"fact": "pet is cat"},
        {"facts": [{"claim": "pet is cat"}]},
        {"facts": [{"text": ["pet is cat"]}]},
        {"facts": [{"text": "car is red"}, {"what": "pet is cat"}]},
    ],
)
def test_a_reply_of_the_wrong_shape_leaves_the_message_unread(with_model, reply):
    service, _ = with_model(extract=[reply, extract])
    assert service.memorize_sync("[car is red] [pet is cat]", user=ANA)["warnings"]
    assert service.consolidate_sync(ANA)["read"] == 1
    assert current(service) == ["car is red", "pet is cat"]
    assert {fact["reinforcement_count"] for fact in facts(service.list_items(ANA))} == {1}


def test_one_message_that_a_provider_refuses_does_not_hold_up_the_others(with_model):
    def moderated(call):
        if "forbidden" in call.messages[-1].text:
            return AIMessage("", response_metadata={"finish_reason": "content_filter"})
        return extract(call)

    service, _ = with_model(extract=moderated)
    said = ["[pet is cat]", *(f"forbidden {n}" for n in range(4)), "[car is red]"]
    result = service.memorize_sync(said, user=ANA)
    assert current(service) == ["pet is cat", "car is red"]
    assert ["refused the content" in warning for warning in result["warnings"]] == [True] * 4
    assert service.consolidate_sync(ANA)["unread"] == 4


def test_a_window_whose_reply_is_cut_off_is_read_in_smaller_ones(with_model):
    def capped(call):
        reply = extract(call)
        cut = AIMessage('{"facts": [', response_metadata={"finish_reason": "length"})
        return cut if len(reply["facts"]) > 2 else reply

    service, _ = with_model(extract=capped)
    assert (
        service.memorize_sync([f"[thing{n} is mine]" for n in range(7)], user=ANA)["warnings"] == []
    )
    assert len(current(service)) == 7


@pytest.mark.parametrize(
    "text",
    ["thanks!", "ok cool", "Got it, thank you 🙏", "👍", "hahaha", "好的，谢谢", "嗯嗯", "謝啦"],
)
def test_small_talk_is_stored_and_not_sent_to_the_model(with_model, text):
    service, llm = with_model()
    chat(service, text)
    assert (llm.calls, texts(service.list_items(ANA))[0]) == ([], text)
    assert service.consolidate_sync(ANA) == {"read": 0, "unread": 0, "facts": 0, "warnings": []}


@pytest.mark.parametrize(
    "said",
    [
        ["Thanks, I'm vegan"],
        ["No"],
        ["ok 42"],
        ["好的，我不吃辣"],
        [("assistant", "Are you vegan? Just checking."), "yes"],
        [("assistant", "你吃素吗"), "对"],
        [("assistant", "Is French all right? " + "It is a fine language. " * 20), "ok"],
        [("assistant", "I can always answer in French from now on."), "Yes please"],
    ],
)
def test_a_short_message_that_may_tell_something_is_read(with_model, said):
    service, llm = with_model()
    service.memorize_sync(said, user=ANA)
    assert read_by(llm) == [[said[-1]]]


@pytest.mark.parametrize("budget", [2000, 4000])
@pytest.mark.parametrize("padding", ["lorem ipsum ", "很长的话", '"\\\n'], ids=["en", "zh", "code"])
def test_every_prompt_fits_the_one_budget(with_model, budget, padding):
    service, llm = with_model(
        settings={"retrieve_config": {"llm_budget_tokens": budget, "max_rounds": 3}},
        route={"needs_retrieval": True},
        rank={"results": ["1", "2"]},
        sufficiency={"sufficient": False, "next_step_query": "thing " + padding * 80},
    )
    long = [f"[thing{n} is {'very ' * 60}] it " + padding * 60 for n in range(24)]
    turns = [m for text in long for m in (text, ("assistant", padding * 200))]
    service.memorize_sync([*turns, "[tail is it] " + padding * 2000], user=ANA)
    service.retrieve_sync([*turns[:8], "thing " + padding * 300], ANA, method="llm")
    assert set(tasks(llm)) == {"extract", "reconcile", "summarize", "route", "rank", "sufficiency"}
    assert len(current(service)) == 25
    sizes = {(c.task, sum(count_tokens(m.text) for m in c.messages)) for c in llm.calls}
    assert [size for size in sizes if size[1] > 0.8 * budget] == []


@pytest.mark.parametrize(
    ("first", "last", "fact"),
    [
        (
            "My sister is allergic to peanuts",
            "I'm allergic to them too",
            "User is allergic to peanuts",
        ),
        ("My mum lives in Leeds", "I live there", "User lives in Leeds"),
    ],
)
def test_what_holds_for_the_user_as_well_is_no_copy(with_model, first, last, fact):
    service, _ = with_model(extract=on(last, one_fact(fact)))
    chat(service, first, last)
    assert current(service) == [fact]


@pytest.mark.parametrize("change", ["edit", "forget"])
def test_a_fact_does_not_go_with_one_that_shares_only_a_stock_word(with_model, change):
    service, _ = with_model(extract=on("hives", one_fact("User is allergic to penicillin")))
    son = chat(service, "[My son is allergic to cats]")["items"][-1]
    chat(service, "Penicillin gives me hives, I can't take it", thread="later")
    if change == "edit":
        service.update_item(son["id"], ANA, summary="My son is allergic to dogs")
    else:
        service.forget_sync(ANA, [son["id"]])
    assert "User is allergic to penicillin" in current(service)


def test_a_message_whose_fact_went_with_a_borrowed_name_is_read_again(with_model):
    service, _ = with_model(extract=[extract, WALKER, one_fact("A woman uses a walker")])
    mum = chat(service, "[My mum is called Rosa]")["items"][-1]
    chat(service, "she uses a walker now", thread="later")
    service.update_item(mum["id"], ANA, summary="My mum is called Rosa Lind")
    assert len(current(service)) == 2
    service.forget_sync(ANA, [mum["id"]])
    assert (service.consolidate_sync(ANA)["read"], current(service)) == (
        1,
        ["A woman uses a walker"],
    )


def test_a_blank_fact_is_no_failure(with_model):
    service, _ = with_model(extract={"facts": [{"text": ""}, {"text": "User keeps bees"}]})
    assert service.memorize_sync("I keep bees", user=ANA)["warnings"] == []


@pytest.mark.parametrize(
    ("message", "fact", "when", "day"),
    [
        ("Got a job interview on Monday!", "User has a job interview", "on Monday", "2025-03-17"),
        (
            "I signed up for a marathon in October",
            "User will run a marathon",
            "in October",
            "2025-10-01",
        ),
        (
            "I bought tickets for the concert on 5 May",
            "User bought concert tickets",
            "on 5 May",
            None,
        ),
        (
            "The doctor said to come back in April",
            "User has to come back",
            "in April",
            "2025-04-01",
        ),
        ("I went for a run on Sunday", "User went for a run", "on Sunday", "2025-03-09"),
        ("I quit smoking, and tomorrow is my exam", "User quit smoking", None, None),
        ("I got promoted! Party on Saturday", "User got promoted", None, None),
    ],
)
def test_a_date_belongs_to_the_plan_and_not_to_its_arranging(with_model, message, fact, when, day):
    service, _ = with_model(extract=one_fact(fact, when=when))
    assert (
        service.memorize_sync(message, user=ANA, at="2025-03-12")["items"][-1]["happened_at"] == day
    )
