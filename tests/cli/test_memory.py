import json
from pathlib import Path

import pytest

MESSAGES = [
    {"role": "user", "content": "I keep bees \x1b[2J\x9b"},
    {"role": "assistant", "content": "Rent is due"},
]


def test_the_demo_answers_its_questions(cli):
    lines = cli("demo").stdout.split("\n\n")
    for answer, word in zip(lines[1:], ["shellfish", "Biscuit", "成都", "Nothing"], strict=True):
        assert word in answer


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.json", json.dumps(MESSAGES)), ("a.jsonl", "\n".join(map(json.dumps, MESSAGES)))],
)
def test_a_file_is_stored_and_found(cli, name, content):
    Path(name).write_text(content)
    assert "2 new items" in cli("memorize", name, "--user", "ana", "--path", "m").stdout
    found = cli("retrieve", "honey bees", "--user", "ana", "--path", "m").stdout
    assert "I keep bees \\u001b[2J\\u009b" in found.splitlines()[0]
    as_json = cli("retrieve", "bees", "--user", "ana", "--path", "m", "--json").stdout
    assert json.loads(as_json)["items"][0]["summary"] == MESSAGES[0]["content"]
    assert "Nothing" in cli("retrieve", "bees", "--user", "ben", "--path", "m").stdout


def test_a_broken_file_names_its_line(cli):
    Path("a.jsonl").write_text(json.dumps(MESSAGES[0]) + "\n\n{oops}\n")
    assert "line 3" in cli("memorize", "a.jsonl", "--user", "ana", code=1).stderr
    assert "Nothing" in cli("retrieve", "bees", "--user", "ana").stdout


def test_reading_a_missing_store_does_not_create_it(cli):
    assert "no store" in cli("retrieve", "bees", "--user", "ana", code=1).stderr
    assert not Path("memory").exists()


def test_modality_says_how_a_file_is_read(cli):
    Path("a.txt").write_text("Ana: Tea\nBen: Milk")
    assert "(document)" in cli("memorize", "a.txt", "--user", "ana").stdout
    stored = cli("memorize", "a.txt", "--user", "ben", "--modality", "conversation").stdout
    assert stored == "Stored 2 new items for ben (conversation).\n"
