import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_memu import InputError
from tests.support import ANA, texts

CHAT = [{"role": "user", "content": "I keep bees"}, {"role": "assistant", "content": "Nice"}]


def node(parent, role, text, kind="text", **fields):
    content = {"content_type": kind, "parts": text if isinstance(text, list) else [text]}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, **fields}}


def export(key="c1", **changes):
    hidden = {"is_visually_hidden_from_conversation": True}
    mapping = {
        "last": node("tool", "assistant", "Nice\ue200cite\ue202turn0\ue201", create_time=None),
        "root": {"parent": None, "message": None},
        "system": node("root", "system", "Be brief"),
        "hidden": node("system", "user", "About me", metadata=hidden),
        "abandoned": node("hidden", "user", "I keep wasps"),
        "asked": node(
            "hidden",
            "user",
            [{"asset_pointer": "file-1"}, "I keep bees"],
            "multimodal_text",
            create_time=1709285460.5,
        ),
        "thought": node("asked", "assistant", "Hmm", "thoughts"),
        "call": node("thought", "assistant", "search(bees)", recipient="browser"),
        "tool": node("call", "tool", "Bees are insects"),
    }
    whole = {"id": key, "create_time": 1709285400, "current_node": "last", "mapping": mapping}
    return whole | changes


@pytest.mark.parametrize(
    "content",
    [
        CHAT,
        {"messages": CHAT},
        {"content": [{**m, "content": {"text": m["content"]}} for m in CHAT]},
        [{"Role": "Human", "Content": "I keep bees"}, ["AI", "Nice"]],
        [{**m, "content": [{"type": "Plain", "Text": m["content"]}]} for m in CHAT],
        [export()],
        export(),
    ],
)
@pytest.mark.parametrize("name", ["a.json", "a.txt"])
def test_every_layout_gives_the_same_memory(said, name, content):
    assert said(name, content) == [("user", "I keep bees"), ("assistant", "Nice")]


@pytest.mark.parametrize("key", ["messages", "content"])
def test_a_wrapper_can_be_passed_as_messages(service, key):
    assert texts(service.memorize_sync({key: CHAT}, user=ANA)) == ["I keep bees", "Nice"]


def test_each_wrapper_is_a_conversation_of_its_own(load):
    lines = "\n".join(json.dumps({"messages": [message]}) for message in CHAT)
    assert len({item["resource_id"] for item in load("a.jsonl", lines)}) == 2


@pytest.mark.parametrize(
    "fields",
    [
        {"created_at": "2024-03-01T13:30:00Z"},
        {"createdAt": 1709299800000},
        {"timestamp": "1709299800"},
        {"time": "2024/3/1 1:30 pm"},
        {"date": "2024-03-01", "time": "13:30"},
        {"create_time": "2024年3月1日 下午1:30"},
        {"Created At": "Fri, 01 Mar 2024 13:30:00 GMT"},
        {"date": "1 Mar 2024 13:30 PM"},
        {"sent_at": "March 1st, 2024 at 13:30 +0000"},
    ],
)
def test_a_time_is_read_however_it_is_spelled(load, fields):
    assert load("a.json", [CHAT[0] | fields])[0]["said_at"] == "2024-03-01T13:30:00+00:00"


def test_an_id_written_as_a_decimal_is_the_same_id(load):
    assert load("a.json", [CHAT[0] | {"id": 12.0}])[0]["message_ids"] == ["12"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([CHAT[0], {"role": "wizard", "content": "x"}], "line 6: entry 2 has the unknown role"),
        ({"messages": [CHAT[0], {"role": "user"}]}, 'line 7: entry 2 has no "content"'),
        ([CHAT[0] | {"date": "01/02/2024"}], "line 2: .*not a time: '01/02/2024'"),
        ([CHAT[0] | {"date": "March 2024"}], "not a time"),
        ([CHAT[0] | {"date": "1 Mar 2024 9:30 GMT+8"}], "not a time"),
        ([CHAT[0] | {"date": 202403011330}], "not a time"),
        ([{"role": "user", "content": [{"type": "text", "content": "x"}]}], "type dict"),
        ({"turns": CHAT}, "no role"),
        ('[\n{"role": "user", "content": "a", "content": "b"}]', "line 2: .*'content' twice"),
        ('["a",\n]', "trailing comma"),
        ('// chat\n["a"]', "line 1.*a comment"),
        ('```json\n["a"]\n```', "code fence"),
        ("[" * 500 + "]" * 500, "nest"),
        ([export(current_node="gone")], "broken link"),
        ([export(current_node=None)], "current_node"),
        ([export(mapping={"last": {"parent": "last"}})], "broken link"),
        ([export(mapping=[])], "line 2: .*ChatGPT"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_mistake_names_its_cause_and_line(load, content, message):
    with pytest.raises(InputError, match=message):
        load("a.json", content)


@given(st.lists(st.text('{}"\\\na', max_size=6), max_size=4))
def test_braces_and_quotes_in_text_do_not_move_the_line(load, contents):
    chat = [{"role": "user", "content": text} for text in contents]
    with pytest.raises(InputError, match=f"line {2 + 4 * len(chat)}: "):
        load("a.json", [*chat, {"role": "wizard"}])


def test_an_export_keeps_its_ids_and_times_and_a_later_one_adds_what_is_new(service, tmp_path):
    path, chats = tmp_path / "conversations.json", [export("c1"), export("c2")]
    path.write_text(json.dumps(chats))
    first, second, *_ = service.memorize_sync(resource_url=path, user=ANA)["items"]
    assert (first["message_ids"], second["message_ids"]) == (["asked"], ["last"])
    assert first["said_at"] == second["said_at"] == "2024-03-01T09:31:00.500000+00:00"
    assert {r["conversation_id"] for r in service.list_resources(ANA)} == {"c1", "c2"}

    chats[1]["mapping"]["more"] = node("last", "user", "And goats")
    chats[1]["current_node"] = "more"
    path.write_text(json.dumps(chats))
    assert texts(service.memorize_sync(resource_url=path, user=ANA)) == ["And goats"]
    with pytest.raises(InputError, match="2 separate sources"):
        service.memorize_sync(resource_url=path, user=ANA, conversation_id="one")
