from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    ChatMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    messages_to_dict,
)

from langchain_memu import InputError
from tests.support import ANA, texts


@pytest.mark.parametrize(
    "messages",
    [
        "I keep bees",
        ["I keep bees"],
        ("user", "I keep bees"),
        [("human", "I keep bees")],
        [["User", "I keep bees"]],
        HumanMessage("I keep bees"),
        [ChatMessage("I keep bees", role="user")],
        messages_to_dict([HumanMessage("I keep bees")]),
        {"role": "user", "content": "I keep bees"},
        [{"role": "user", "content": {"text": "I keep bees"}}],
        [{"role": "user", "content": [{"type": "input_text", "text": "I keep bees"}]}],
    ],
)
def test_every_format_gives_the_same_item(service, messages):
    (item,) = service.memorize_sync(messages, user=ANA)["items"]
    assert (item["summary"], item["speaker"], item["memory_type"]) == (
        "I keep bees",
        "user",
        "message",
    )


def test_text_is_kept_and_other_traffic_is_skipped(service):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    service.memorize_sync(
        [
            SystemMessage("Be brief"),
            {"role": "user", "content": [{"type": "text", "text": "Look"}, picture, "at this"]},
            {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
            {"role": "assistant", "tool_calls": [{"id": "2"}]},
            {"type": "function_call_output", "call_id": "2", "output": "raw"},
            ToolMessage("raw", tool_call_id="1"),
            {"role": "user", "content": "  "},
            AIMessage(
                [{"type": "reasoning", "reasoning": "hmm"}, {"type": "text", "text": "A hive"}]
            ),
            AIMessageChunk("A big one"),
        ],
        user=ANA,
    )
    assert texts(service.list_items(ANA)) == ["Look\nat this", "A hive", "A big one"]


def test_nothing_to_store_is_said_and_creates_no_resource(service):
    result = service.memorize_sync([SystemMessage("Be brief")], user=ANA)
    assert result["resource"] is None
    assert "nothing was stored" in result["warnings"][0]
    assert service.list_resources(ANA) == []


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (3, "Message 2 is int"),
        ({"content": "x"}, "no role"),
        ({"role": "wizard", "content": "x"}, "unknown role 'wizard'"),
        ({"role": "user", "text": "x"}, 'no "content"'),
        ({"role": "user", "content": 3}, "content of type int"),
        ({"role": "user", "content": {"body": "x"}}, "content of type dict"),
        ({"role": "user", "content": "x", "created_at": "01/02/2024"}, "not a time"),
        ({"role": "user", "content": "x", "created_at": 45000}, "not a time"),
        ({"role": "user", "content": "x", "name": ["Ana"]}, "name must be text"),
        ({"role": "user", "content": "x", "id": "1"}, "Two different messages"),
    ],
)
def test_one_bad_message_stores_none(service, bad, message):
    with pytest.raises(InputError, match=message):
        service.memorize_sync([{"role": "user", "content": "good", "id": "1"}, bad], user=ANA)
    assert service.list_items(ANA) == []


@pytest.mark.parametrize(
    ("at", "said_at"),
    [
        ("2024-03-01T09:30:00-05:00", "2024-03-01T09:30:00-05:00"),
        ("2024-03-01 09:30", "2024-03-01T09:30:00+08:00"),
        ("2024/3/1 9:30", "2024-03-01T09:30:00+08:00"),
        ("2024-03-01", "2024-03-01T00:00:00+08:00"),
        (1709256600, "2024-03-01T09:30:00+08:00"),
        ("1709256600000", "2024-03-01T09:30:00+08:00"),
        (datetime(2024, 7, 1, tzinfo=ZoneInfo("Europe/Oslo")), "2024-07-01T00:00:00+02:00"),
        (None, "2025-06-15T12:00:00+00:00"),
    ],
)
def test_times_keep_their_offset_or_take_the_services(make_service, at, said_at):
    service = make_service(timezone="Asia/Shanghai")
    assert service.memorize_sync("x", user=ANA, at=at)["items"][0]["said_at"] == said_at


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from(["user", "ai", "text", "", "é\0"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                ["role", "content", "type", "text", "name", "id", "created_at", "data"]
            ),
            inner,
        )
    ),
    max_leaves=8,
)


@given(JSON)
def test_any_json_is_stored_or_refused_with_an_input_error(service, value):
    before = service.list_items(ANA)
    try:
        result = service.memorize_sync(value, user=ANA)
    except InputError:
        assert service.list_items(ANA) == before
    else:
        assert len(service.list_items(ANA)) == len(before) + len(result["items"])
