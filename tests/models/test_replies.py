import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_memu.testing import ScriptedChatModel
from tests.support import ANA

REPLY = '{"needs_retrieval": true, "rewritten_query": "my {hive}, }"}'


@pytest.fixture
def route(make_service):
    script = {}
    service = make_service(llm=ScriptedChatModel(script))

    def with_reply(reply):
        script["route"] = reply
        return service.retrieve_sync("bees", ANA)

    return with_reply


@pytest.mark.parametrize(
    "reply",
    [
        f"```json\n{REPLY}\n```",
        f'<think>Perhaps {{"needs_retrieval": false}}</think>\n{REPLY}',
        f'Perhaps {{"needs_retrieval": false}}</think>{REPLY}',
        f"Sure [1] {{ok}}! Here it is: {REPLY} Anything else?",
        REPLY[:-1] + ",}",
    ],
)
def test_wrapped_json_is_parsed(route, reply):
    context = route(reply)
    assert (context["rewritten_query"], context["warnings"]) == ("my {hive}, }", [])


@pytest.mark.parametrize(
    "reply",
    ["", "yes", REPLY[:-9], f"<think>{REPLY}", "[" * 100_000, '{"needs_retrieval": []}'],
    ids=range(6),
)
def test_an_unusable_reply_gives_a_warning_and_a_fallback(route, reply):
    context = route(reply)
    assert (context["needs_retrieval"], context["rewritten_query"]) == (True, "bees")
    assert "not the JSON" in context["warnings"][0]


@given(st.text(min_size=1).map(str.strip).filter(bool), st.text("ab .!\n"), st.text("ab .!\n"))
def test_any_query_survives_any_prose_around_it(route, query, before, after):
    reply = json.dumps({"needs_retrieval": True, "rewritten_query": query})
    assert route(before + reply + after)["rewritten_query"] == query


@given(st.text('{}[]",:\\ tneds_rival<think>'))
def test_no_reply_crashes_a_retrieval(route, reply):
    assert route(reply)["original_query"] == "bees"
