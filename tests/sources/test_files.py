import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_memu import ConfigError, InputError
from langchain_memu.domain import limits
from langchain_memu.testing import ScriptedChatModel
from tests.support import ANA, texts

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(40))
TURNS = [("user", "我养了三箱蜜蜂。"), ("assistant", "Do they sting?")]
FILES = {
    "a.txt": "User: 我养了三箱蜜蜂。\n\nAssistant: Do they sting?\n",
    "a.jsonl": '{"role": "User", "content": "我养了三箱蜜蜂。"}\n\n["ai", "Do they sting?"]\n',
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("encoding", "line_end"),
    [
        ("utf-8", "\r"),
        ("utf-8-sig", "\r\n"),
        ("utf-16", "\r\n"),
        ("utf-16-le", "\n"),
        ("utf-16-be", "\n"),
        ("utf-32", "\n"),
        ("gb18030", "\r\n"),
    ],
)
def test_encodings_and_line_ends_give_the_same_memory(said, name, encoding, line_end):
    assert said(name, FILES[name].replace("\n", line_end).encode(encoding)) == TURNS


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("It’s fine", "cp1252"),
        ("Müller", "cp1252"),
        ("你好", "gb18030"),
        ("好的，谢谢！", "gb18030"),
    ],
)
def test_a_very_short_file_is_not_taken_for_another_encoding(load, text, encoding):
    assert texts(load("a.txt", text.encode(encoding))) == [text]


def test_windows_western_text_is_not_taken_for_chinese(load):
    text = "Zoë’s niño is at the café – “déjà vu”."
    assert texts(load("a.txt", text.encode("cp1252"))) == [text]


@pytest.mark.parametrize(
    "second_line",
    [
        "Я держу пчёл на даче".encode("cp1251"),
        "我養了三箱蜜蜂，牠們很乖".encode("big5"),
        "저는 벌을 키우고 있습니다".encode("euc-kr"),
        "我养了三箱蜜蜂".encode()[:-1],
        "The café ".encode() + "near Zoë is open".encode("cp1252"),
    ],
    ids=["cp1251", "big5", "euc-kr", "cut", "mixed"],
)
def test_another_or_a_damaged_encoding_names_its_line(load, second_line):
    with pytest.raises(InputError, match=r"line 2: .*UTF-8"):
        load("a.txt", b"Notes\n" + second_line)


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.txt", b"%PDF-1.7 text", "PDF.*loader"),
        ("export.zip", b"PK\x05\x06" + bytes(18), "conversations.json"),
        ("a.csv", "role,content", "loader"),
        ("a.mp3", b"ID3", "Transcribe"),
        ("a.png", "not a picture", "not a PNG"),
        ("a.txt", bytes(range(1, 32)) * 9, "binary"),
        ("a.txt", " \n", "is empty"),
        ("a.json", [], "is empty"),
        ("a.json", [{"role": "system", "content": "Be brief"}], "no text from a user"),
    ],
)
def test_a_file_that_cannot_be_used_says_what_to_do(load, name, content, advice):
    with pytest.raises(InputError, match=advice):
        load(name, content)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"resource_url": "absent.txt"}, "not a file"),
        ({"resource_url": 3}, "not int"),
        ({"resource_url": "a.txt", "modality": "audio"}, "store a transcript"),
        ({"resource_url": "a.txt", "messages": "x"}, "either"),
        ({"messages": "a.png", "modality": "image"}, "resource_url"),
    ],
)
def test_wrong_arguments_say_what_to_do(service, arguments, advice):
    with pytest.raises(InputError, match=advice):
        service.memorize_sync(user=ANA, **arguments)


def test_a_url_is_refused(service, openai):
    with pytest.raises(InputError, match="nothing is fetched"):
        service.memorize_sync(resource_url=f"{openai.url}/a.txt", user=ANA)
    assert not openai.requests


def test_modality_opens_plain_text_with_another_suffix(load):
    assert texts(load("a.org", "* Bees", modality="document")) == ["* Bees"]


def test_an_image_is_known_by_its_content_and_described_once(make_service, tmp_path):
    llm = ScriptedChatModel({"describe": {"description": "A blue beehive"}})
    service = make_service(llm=llm, memorize_config={"extract": False})
    (path := tmp_path / "photo.jpg").write_bytes(PNG)
    for _ in range(2):
        result = service.memorize_sync(resource_url=path, user=ANA)
    assert (result["resource"]["modality"], result["resource"]["url"]) == ("image", str(path))
    assert texts(service.list_items(ANA)) == ["A blue beehive"]
    (call,) = llm.calls
    assert f"data:image/png;base64,{base64.b64encode(PNG).decode()}" in str(call.messages)


def test_an_image_needs_a_model_and_has_a_size_limit(load):
    with pytest.raises(ConfigError, match="chat model"):
        load("a.png", PNG)
    with pytest.raises(InputError, match="Scale it down"):
        load("a.png", PNG + bytes(limits.IMAGE_BYTES))


@given(st.sampled_from(sorted(FILES)), st.integers(0, 80), st.binary(max_size=4))
def test_a_damaged_file_is_stored_or_refused_with_an_input_error(load, name, place, damage):
    data = FILES[name].encode()
    try:
        assert load(name, data[:place] + damage + data[place + 1 :])
    except InputError as error:
        assert name in str(error)
