"""ChatGPT, Claude and ShareGPT exports, zips, and the exports that need a chat loader."""

import io
import json
import struct
import tracemalloc
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_memu import InputError
from langchain_memu.domain import limits
from tests.support import ANA, texts

ROOT = "00000000-0000-4000-8000-000000000000"


def chatgpt(key, *turns, times=()):
    mapping = {"n0": {"parent": None, "message": None}}
    for n, text in enumerate(turns):
        message = {
            "author": {"role": "assistant" if n % 2 else "user"},
            "content": {"content_type": "text", "parts": [text]},
            "create_time": times[n] if times else 1709285400 + n,
        }
        mapping[f"n{n + 1}"] = {"parent": f"n{n}", "message": message}
    return {"id": key, "title": "Bees", "current_node": f"n{len(turns)}", "mapping": mapping}


def claude(key, *turns):
    messages = [
        {
            "uuid": f"m{n}",
            "parent_message_uuid": f"m{n - 1}" if n else ROOT,
            "sender": "assistant" if n % 2 else "human",
            "text": text,
            "content": [{"type": "text", "text": text}],
            "created_at": f"2024-03-01T09:3{n}:00.000000Z",
        }
        for n, text in enumerate(turns)
    ]
    return {"uuid": key, "name": "Bees", "chat_messages": messages}


def sharegpt(key, *turns):
    said = [{"from": "gpt" if n % 2 else "human", "value": text} for n, text in enumerate(turns)]
    return {"id": key, "conversations": [{"from": "system", "value": "Be brief"}, *said]}


def unnamed_sharegpt(key, *turns):
    return sharegpt(None, *turns)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return buffer.getvalue()


def with_header(data, offset, layout, value):
    """Change a field in the directory entry of an archive's first file."""
    changed = bytearray(data)
    struct.pack_into(layout, changed, data.index(b"PK\x01\x02") + offset, value)
    return bytes(changed)


ONE = zipped({"conversations.json": [chatgpt("c1", "I keep bees", "Nice")]})


@pytest.fixture
def store(service, tmp_path):
    def run(content):
        path = tmp_path / "export.zip"
        path.write_bytes(zipped({"conversations.json": content}))
        return service.memorize_sync(resource_url=path, user=ANA)

    return run


def test_i6_a_split_chatgpt_zip_is_read_in_order_and_clean(said):
    answer = 'Ask \ue200entity\ue202["people","Eva Crane","author"]\ue201.【4†source】'
    early = chatgpt("c1", "Who knows bees?", answer, times=[1709285000.5, 1709285000.42])
    files = {
        "export/conversations-001.json": [chatgpt("c2", "And goats?")],
        "export/conversations-000.json": [early],
        "export/conversations-002.json": [],
        "export/shared_conversations.json": [{"id": "s1"}],
        "__MACOSX/export/._conversations-000.json": b"\x00\x05\x16\x07",
    }
    assert said("export.zip", zipped(files)) == [
        ("user", "Who knows bees?"),
        ("assistant", "Ask Eva Crane."),
        ("user", "And goats?"),
    ]


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ('See entity["city","Köln \\"CGN\\"",0].', 'See Köln "CGN".'),
        ('去entity["city","北京"]吧', "去北京吧"),
        ("A\ue200url\ue202site\ue202https://example.org\ue201", "Asite https://example.org"),
        ("\ue200url\ue202Guide\ue202turn0search1\ue201", "Guide"),
        ('Look\ue200image_group\ue202{"query":["bee"]}\ue201', "Look"),
        ("\ue203Bees sting.\ue204【4:0†notes.pdf】\ue206", "Bees sting."),
        ('Use `entity["a","b"]` or entity["a"] 【注意】', None),
    ],
)
def test_marks_become_the_words_that_the_app_shows(said, raw, clean):
    assert said("a.json", [chatgpt("c", "Hi", raw)])[1] == ("assistant", clean or raw)


def test_an_answer_that_was_stored_with_its_marks_is_not_duplicated(service, store):
    turns = ["Who?", "Eva【4†source】"]
    raw = [
        {"role": r, "content": t, "id": f"n{n}"}
        for n, r, t in zip((1, 2), ("user", "ai"), turns, strict=True)
    ]
    service.memorize_sync(raw, user=ANA, conversation_id="c1", at=1709285400)
    store([chatgpt("c1", *turns)])
    assert texts(service.list_items(ANA)) == ["Who?", "Eva"]


def test_a_chatgpt_message_of_an_unknown_type_gives_a_warning(store):
    chat = chatgpt("c1", "Hi", "Hello")
    chat["mapping"]["n2"]["message"]["content"] = {"content_type": "hologram"}
    assert "'hologram' were not stored" in store([chat])["warnings"][0]


@pytest.mark.parametrize("export", [chatgpt, claude, sharegpt, unnamed_sharegpt])
def test_i7_a_later_export_adds_what_is_new_and_undoes_no_forget(service, store, export):
    first = [export("c1", "Hi", "Hello", "I keep bees"), export("c2", "Hi", "Good day")]
    items = store(first)["items"]
    assert [item["speaker"] for item in items[:3]] == ["user", "assistant", "user"]
    assert (len(items), store(first)["items"]) == (5, [])
    service.forget_sync(ANA, ids=[items[2]["id"]])
    later = store([first[1], export("c1", "Hi", "Hello", "I keep bees", "Nice", "Hi")])
    assert texts(later) == ["Nice", "Hi"]
    assert "1 of the messages had been forgotten" in later["warnings"][0]
    assert len(service.list_resources(ANA)) == 2


@pytest.mark.parametrize("export", [chatgpt, claude, sharegpt])
@given(turns=st.lists(st.sampled_from(["yes", "no", '{"a"}', "好\n\n的"]), min_size=1, max_size=5))
def test_no_turn_is_lost_or_given_to_the_other_side(said, export, turns):
    expected = [("assistant" if n % 2 else "user", text) for n, text in enumerate(turns)]
    assert said("a.json", [export("c", *turns)]) == expected


def test_claude_gives_the_latest_branch_without_reasoning_and_says_what_is_left_out(store):
    chat = claude("c1", "I keep bees", "First try", "Second try")
    asked, _, retried = chat["chat_messages"]
    asked |= {"content": [], "attachments": [{"extracted_content": "A long paste"}]}
    retried |= {"sender": "assistant", "parent_message_uuid": "m0", "text": "Hmm Second try"}
    retried["content"].insert(0, {"type": "thinking", "thinking": "Hmm"})
    result = store([chat])
    assert texts(result) == ["I keep bees", "Second try"]
    assert result["items"][0]["said_at"] == "2024-03-01T09:30:00+00:00"
    attachments, branches = result["warnings"]
    assert "attachments" in attachments and "latest branch" in branches


@pytest.mark.parametrize("parent", [None, ROOT, "gone"])
def test_claude_messages_that_form_no_tree_are_all_read(store, parent):
    chat = claude("c1", "a", "b", "c")
    chat["chat_messages"][1]["parent_message_uuid"] = parent
    assert texts(store([chat])) == ["a", "b", "c"]


def test_a_whatsapp_zip_is_read_as_its_text(said):
    chat = b"[2024-03-01 09:30] Ana: Hi Ben\n[2024-03-01 09:31] Ben: Hi Ana\n"
    files = {"_chat.txt": chat, "00000003-PHOTO.jpg": b"\xff\xd8\xff", "list.txt": b"eggs"}
    assert said("a.zip", zipped(files)) == [("Ana", "Hi Ben"), ("Ben", "Hi Ana")]


def test_a_zip_with_two_kinds_of_chat_is_refused(said):
    with pytest.raises(InputError, match="holds both"):
        said("a.zip", zipped({"_chat.txt": b"Ana: Hi", "conversations.json": [chatgpt("c", "Hi")]}))


def test_indented_code_is_not_taken_for_a_mark(said):
    answer = 'Try:\n\n    x = entity["name", "age"]\n    - entity["city", "Oslo"]'
    assert said("a.json", [chatgpt("c", "Hi", answer)])[1][1].endswith('"age"]\n    - Oslo')


def test_the_size_limit_counts_chats_after_decompression_and_not_media(said, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 2000)
    files = {"a.wav": bytes(9000), "conversations.json": [chatgpt("c", "Hi")]}
    unreadable_media = with_header(zipped(files, zipfile.ZIP_STORED), 16, "<L", 0)
    assert said("a.zip", unreadable_media) == [("user", "Hi")]
    halves = {f"conversations-00{n}.json": [chatgpt(n, "a" * 1000)] for n in range(2)}
    with pytest.raises(InputError, match="Too many bytes of chats"):
        said("a.zip", zipped(halves))


def test_a_header_that_claims_a_small_size_does_not_get_past_the_limit(load):
    lying = with_header(zipped({"conversations.json": b" " * 30_000_000}), 24, "<L", 100)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="damaged"):
            load("a.zip", lying)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


@given(at=st.integers(4, len(ONE) - 1), byte=st.integers(0, 255))
def test_a_zip_with_a_wrong_byte_is_read_right_or_refused(said, at, byte):
    try:
        found = said("a.zip", ONE[:at] + bytes([byte]) + ONE[at + 1 :])
    except InputError:
        return
    assert found == [("user", "I keep bees"), ("assistant", "Nice")]


SLACK = [{"type": "message", "user": "U1", "text": "Hi", "ts": "1709285400.000200"}]
TELEGRAM = {"id": 1, "type": "message", "date": "2024-03-01T09:30:00", "from": "Ai", "text": "Hi"}
MESSENGER = {"sender_name": "Ana", "timestamp_ms": 1709285400000, "content": "Hi"}
DISCORD = {"type": "Default", "author": {"name": "ana"}, "timestamp": "2024-03-01", "content": "Hi"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", SLACK, "Slack export.*SlackChatLoader"),
        ("a.json", {"name": "Ai", "messages": [TELEGRAM]}, "Telegram export.*TelegramChatLoader"),
        ("a.json", {"about": "", "chats": {"list": []}}, "whole account.*TelegramChatLoader"),
        ("a.json", {"messages": [MESSENGER]}, "SingleFileFacebookMessengerChatLoader"),
        ("a.json", {"guild": {}, "messages": [DISCORD]}, "DiscordChatLoader"),
        ("messages.html", '<div class="message default clearfix">', "TelegramChatLoader"),
        ("chat.db", b"SQLite format 3\0 chat_message_join", "IMessageChatLoader"),
        ("a.zip", zipped({"general/2024-03-01.json": SLACK}), "SlackChatLoader"),
        ("a.zip", zipped({"ChatExport/result.json": {}}), "TelegramChatLoader"),
        ("a.zip", zipped({"inbox/ana/message_1.json": {}}), "FolderFacebookMessengerChatLoader"),
        ("a.docx", zipped({"word/document.xml": b""}), "document loader"),
        ("a.zip", zipped({"a/_chat.txt": b"a", "b/_chat.txt": b"b"}), "2 WhatsApp chats"),
        ("a.zip", ONE[:-30], "damaged or incomplete"),
        ("a.zip", with_header(ONE, 8, "<H", 1), "encrypted"),
        ("a.zip", zipped({"conversations.json": []}, zipfile.ZIP_BZIP2), "Deflate"),
        ("a.zip", zipped({"conversations.json": b"[\n{]"}), "a.zip.conversations.json, line 2"),
        ("a.json", [{"conversations": [{"from": "Mira", "value": "Hi"}]}], "unknown role 'Mira'"),
        ("a.json", [{"conversations": [{"from": "human"}]}], 'no "value"'),
        ("a.json", [{"chat_messages": [{"sender": "human"}]}], 'no "text"'),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_i7_what_is_not_read_names_its_format_and_the_fix(load, name, content, message):
    with pytest.raises(InputError, match=message):
        load(name, content)
