import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from langchain_memu.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:This text is mostly not English")

TEXT = "Zoë 住在成都 🐝"


def through_cp1252(*arguments):
    result = CliRunner(charset="cp1252").invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout_bytes


def test_what_a_pipe_cannot_encode_is_escaped_and_json_keeps_it(cli):
    fact = json.loads(through_cp1252("remember", TEXT, "--user", "安", "--pin", "--json"))
    assert fact["summary"] == TEXT
    for command in (["list", "items"], ["profile"], ["retrieve", TEXT], ["history", fact["id"]]):
        assert "Zoë \\u4f4f" in through_cp1252(*command, "--user", "安").decode("cp1252")
        printed = json.loads(through_cp1252(*command, "--user", "安", "--json"))
        assert TEXT in json.dumps(printed, ensure_ascii=False)
    assert b"\\u5b89" in through_cp1252("export", "安.jsonl", "--all")
    assert TEXT in cli("list", "items", "--user", "安", "--json").output


@pytest.mark.parametrize(
    "field", ['"id": ' + "9" * 5000, '"name": ' + "[" * 5000 + "]" * 5000], ids=["huge", "deep"]
)
def test_a_file_with_an_extreme_value_gets_one_message(cli, field):
    Path("chat.json").write_text('[{"role": "user", "content": "Hi", ' + field + "}]")
    assert "chat.json" in cli("memorize", "chat.json", "--user", "ana", code=1).output
