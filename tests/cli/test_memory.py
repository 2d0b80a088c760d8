import json
from pathlib import Path

import pytest

MESSAGES = [
    {"role": "user", "content": "I keep bees \x1b[2J\x9b"},
    {"role": "assistant", "content": "Rent is due"},
]


def test_the_demo_answers_its_questions(cli):
    lines = cli("demo").stdout.split("\n\n")
    words = ["shellfish", "Biscuit", "成都", "shellfish", "Nothing"]
    for answer, word in zip(lines[1:], words, strict=True):
        assert word in answer
    assert "restaurant" in lines[4] and "Standing instructions" in lines[4] and "metric" in lines[4]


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


def test_a_budget_prints_the_block_with_the_profile(cli):
    ana = ("--user", "ana")
    cli("remember", "Be brief \x1b[2J\x9b", "--type", "instruction", *ana)
    for query in ("Book me a restaurant", "Thanks!"):
        block = cli("retrieve", query, "--budget", 200, *ana).stdout
        assert block.startswith("<memory>\n") and block.endswith("</memory>\n")
        assert "Be brief \\u001b[2J\\u009b" in block
    assert cli("retrieve", "Hi", "--budget", 0, *ana).stdout == "Nothing found.\n"
    assert "--budget" in cli("retrieve", "Hi", "--budget", -1, *ana, code=2).stderr


def test_top_k_caps_a_budget_only_if_it_is_given(cli):
    def count(*options):
        found = cli("retrieve", "How much honey did the hives give?", *ana, "--json", *options)
        return len(json.loads(found.stdout)["items"])

    ana = ("--user", "ana")
    harvests = [f"Hive {n} gave {n + 20} kilos of honey at the harvest." for n in range(30)]
    messages = [{"role": "assistant", "content": text} for text in harvests]
    Path("a.json").write_text(json.dumps(messages))  # An assistant's words stay among the items.
    cli("memorize", "a.json", *ana)
    assert count() == 10 < count("--budget", 2000)
    assert count("--budget", 2000, "-k", 2) == 2
