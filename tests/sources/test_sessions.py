"""ChatSessions, in the shapes that LangChain's chat loaders give them."""

import pytest
from langchain_core.chat_sessions import ChatSession
from langchain_core.messages import AIMessage, HumanMessage

from langchain_memu import InputError
from tests.support import ANA, BEN, texts


def sent(sender, content, *times, kind=HumanMessage, **extra):
    events = {"events": [{"message_time": time} for time in times]} if times else {}
    return kind(content, role=sender, additional_kwargs={"sender": sender, **events, **extra})


def session(*messages):
    return ChatSession(messages=list(messages))


@pytest.mark.parametrize(
    "shape", [lambda s: s, lambda s: [s], lambda s: iter([session(), s]), lambda s: s["messages"]]
)
def test_senders_are_speakers_whatever_they_are_called(service, shape):
    spans = ["See ", {"type": "text_link", "text": "this", "href": "x"}, "!"]
    chat = session(sent("System", "Hi"), sent("Ai", spans), sent("Bo", "Yes", kind=AIMessage))
    items = service.memorize_sync(shape(chat), user=ANA)["items"]
    said = [(item["speaker"], item["summary"]) for item in items]
    assert said == [("System", "Hi"), ("Ai", "See this!"), ("Bo", "Yes")]


@pytest.mark.parametrize(
    "stamp",
    [
        "1711287000.000000",
        "2024-03-24T13:30:00",
        "24.03.2024 13:30:00 UTC+00:00",
        "3/24/24, 1:30:00\u202fPM",
        "24/03/2024, 13:30:00",
        "2024/03/24 1:30 PM",
    ],
)
def test_each_loaders_time_is_read(service, stamp):
    result = service.memorize_sync(session(sent("Mira", "Hi", stamp)), user=ANA)
    assert (result["items"][0]["said_at"], result["warnings"]) == ("2024-03-24T13:30:00+00:00", [])


def test_my_imessage_is_not_given_to_the_other_person(service):
    at = 732_979_800 * 10**9
    chat = [sent("+1555", t, message_time=at, is_from_me=t == "Mine") for t in ("Mine", "Hers")]
    items = service.memorize_sync(session(*chat), user=ANA)["items"]
    assert [item["speaker"] for item in items] == ["Me", "+1555"]
    assert items[0]["said_at"] == "2024-03-24T13:30:00+00:00"


def test_the_order_of_day_and_month_comes_from_the_whole_session(service):
    unclear = sent("Mira", "Hi", "3/4/24, 9:30:00")
    with pytest.raises(InputError, match=r"day or the month.*created_at"):
        service.memorize_sync(session(unclear), user=ANA)
    chat = session(unclear, sent("Bo", "Yo", "13/4/24, 9:30:00"))
    assert service.memorize_sync(chat, user=ANA)["items"][0]["said_at"][:10] == "2024-04-03"


@pytest.mark.parametrize(
    ("days", "first"), [(["1/2/24", "2/1/24"], "2024-01-02"), (["3.4.24", "3.5.24"], "2024-04-03")]
)
def test_a_session_orders_day_and_month_as_a_transcript_does(service, days, first):
    chat = session(*(sent("Mira", f"On {day}", f"{day}, 9:30:00") for day in days))
    assert service.memorize_sync(chat, user=ANA)["items"][0]["said_at"][:10] == first


def test_a_time_that_cannot_be_read_loses_no_message(service):
    result = service.memorize_sync(session(sent("Mira", "Hi", "Today at 2:38 PM")), user=ANA)
    assert texts(result) == ["Hi"] and "'Today at 2:38 PM'" in result["warnings"][0]


def test_a_later_export_extends_a_merged_run_and_undoes_no_forget(service):
    start = [sent("Mira", "My secret", "1711287000.1"), sent("Bo", "ok", "1711287001.1")]
    items = service.memorize_sync(session(*start), user=ANA)["items"]
    service.forget_sync(ANA, ids=[items[0]["id"]])
    run = sent("Bo", "ok\n\nand more", "1711287001.1", "1711287002.1")
    service.memorize_sync(session(start[0], run, sent("Mira", "ok", "1711287003.1")), user=ANA)
    service.memorize_sync(session(*start), user=ANA)
    assert texts(service.list_items(ANA)) == ["ok\n\nand more", "ok"]


def test_sessions_that_start_alike_stay_apart(service):
    chats = [session(sent("Me", "Hi"), sent(name, "Hi"), sent("Me", "Hi")) for name in "AB"]
    for chat in [*chats, chats]:
        service.memorize_sync(chat, user=ANA)
    assert (len(service.list_resources(ANA)), len(service.list_items(ANA))) == (2, 6)


def test_a_session_with_no_senders_is_recognised_when_it_is_loaded_again(service):
    for more in ([], ["And goats"]):
        chat = session(HumanMessage("I keep bees"), AIMessage("Nice"), *map(HumanMessage, more))
        service.memorize_sync([chat], user=ANA)
    assert texts(service.list_items(ANA)) == ["I keep bees", "Nice", "And goats"]


def test_a_named_conversation_with_no_times_is_appended_to(service):
    for text in ("yes", "no", "yes"):
        service.memorize_sync(session(sent("Bo", text)), user=ANA, conversation_id="c")
    assert texts(service.list_items(ANA)) == ["yes", "no", "yes"]


def test_ids_do_not_give_away_redacted_text(make_service):
    service = make_service(redact=lambda text: text.rstrip("0123456789"))
    one, other = (
        service.memorize_sync(session(sent("Bo", f"PIN {pin}", "1711287000")), user=user)
        for pin, user in ((1234, ANA), (9876, BEN))
    )
    assert one["resource"]["conversation_id"] == other["resource"]["conversation_id"]
    assert one["items"][0]["message_ids"] == other["items"][0]["message_ids"]


def test_a_bad_session_stores_nothing(service):
    with pytest.raises(InputError, match="Entry 2: entry 1"):
        service.memorize_sync(iter([session(sent("Bo", "Hi")), session(3)]), user=ANA)
    assert service.list_items(ANA) == []


def test_a_conversations_metadata_goes_to_its_items(service):
    chat = {"messages": ["Hi"], "metadata": {"channel": "bees"}}
    assert service.memorize_sync([chat], user=ANA)["items"][0]["metadata"] == {"channel": "bees"}
