"""Metadata, filters, expiry, shared scopes and redaction on the command line."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from langchain_memu import MemoryService
from langchain_memu.cli import main
from tests.support import ANA, texts
from tests.support.facts import fact_model

AS_ANA = ("--user", "ana")
APOLLO = ("--filter", '{"metadata.project": "apollo"}')
HOOK = ("--redact", f"{__name__}:redact")
NO_HOOK = None


def redact(text):
    return None if "secret" in text else text.replace("4111", "[card]")


@pytest.fixture
def listed(cli, local_model):
    """Stores three of Ana's messages, and lists a layer as JSON."""
    with MemoryService("memory", embeddings=local_model) as service:
        for day, (text, project) in enumerate(
            [("Bees", "apollo"), ("Wasps", "zeus"), ("Hornets", "apollo")], 1
        ):
            tags = {"project": project, "day": day}
            service.memorize_sync(text, user=ANA, at=f"2020-01-0{day}", metadata=tags)
    return lambda *options, layer="items": json.loads(
        cli("list", layer, *AS_ANA, "--json", *options).stdout
    )


def test_metadata_values_are_numbers_booleans_or_text(cli):
    typed = {"7": 7, "-0.5": -0.5, "true": True, "false": False, '"1.10"': "1.10"}
    typed |= {text: text for text in ("01234", "12e3", "null", "NaN", "", "a=b", "[1]", '"a" "b"')}
    options = [f"--metadata=k{n}={text}" for n, text in enumerate(typed)]
    fact = json.loads(cli("remember", "Likes tea", *AS_ANA, "--json", *options).stdout)
    stored = [fact["metadata"][f"k{n}"] for n in range(len(typed))]
    assert repr(stored) == repr(list(typed.values()))


def test_bad_metadata_is_named_and_nothing_is_stored(cli):
    command = ("remember", "Likes tea", *AS_ANA, "--metadata")
    assert "'tag' has no value" in cli(*command, "tag", code=2).stderr
    assert "'tag' is repeated" in cli(*command, "tag=1", "--metadata", "tag=2", code=2).stderr
    assert "'tag'" in cli(*command, "tag=" + "x" * 1001, code=1).stderr
    assert cli("owners").stdout == ""


def test_an_items_one_line_ends_with_its_metadata_and_expiry(cli):
    Path("a.txt").write_text("User: I keep bees")
    options = (
        "--metadata",
        "k\x1b=a\n\x9b\u2028",
        "--metadata",
        "n=1",
        "--expires-at",
        "2999-01-01",
    )
    cli("memorize", "a.txt", *AS_ANA, *options)
    cli("remember", "Be brief", "--type", "instruction", *AS_ANA, *options)
    ending = '  {"k\\u001b": "a\\n\\u009b\\u2028", "n": 1}  expires 2999-01-01T00:00:00+00:00'
    for command in (("list", "items"), ("retrieve", "bees"), ("profile",)):
        lines = cli(*command, *AS_ANA).stdout.splitlines()
        assert lines and all(line.endswith(ending) for line in lines)


def test_lists_are_filtered_and_paged(listed):
    assert texts(listed(*APOLLO)) == ["Bees", "Hornets"]
    assert texts(listed(*APOLLO, "--filter", '{"metadata.day": {"$gt": 1}}')) == ["Hornets"]
    assert texts(listed("--offset", 1, "--limit", 1)) == ["Wasps"]
    assert listed(*APOLLO, "--offset", 1, layer="resources") == listed(layer="resources")[2:]
    assert listed("--filter", '{"speaker": "nobody"}', layer="categories") == []


def test_retrieve_takes_a_filter_and_shared_users(cli, listed):
    found = cli("retrieve", "Wasps and bees", *AS_ANA, *APOLLO).stdout
    assert "Bees" in found and "Wasps" not in found
    found = cli("retrieve", "Wasps", "--user", "ben", "--shared", "ana", "--shared", "cy").stdout
    assert "(shared from ana): Wasps" in found


def test_an_empty_or_malformed_filter_forgets_nothing(cli, listed):
    command = ("forget", *AS_ANA, "--yes", "--filter")
    for given in ("", "null", "[]", "{", "[" * 100_000, '{"speaker": "x", "speaker": "user"}'):
        assert "--filter" in cli(*command, given, code=2).stderr
    assert "empty" in cli(*command, "{}", code=1).stderr
    assert "'project'" in cli(*command, '{"project": "apollo"}', code=1).stderr
    cli(*command, "{}", "--all", code=2)
    assert len(listed()) == 3


def test_forgetting_by_filter_shows_what_goes_and_asks(cli, listed):
    declined = CliRunner().invoke(main, ["forget", *AS_ANA, *APOLLO], input="n\n")
    assert "Hornets" in declined.stderr and "Would forget 2 items." in declined.stderr
    assert (declined.exit_code, "Wasps" in declined.output, len(listed())) == (1, False, 3)
    CliRunner().invoke(main, ["forget", *AS_ANA, *APOLLO], input="y\n")
    assert cli("forget", *AS_ANA, *APOLLO).stdout == "Forgot 0 items.\n"
    assert texts(listed()) == ["Wasps"]


def test_the_question_shows_only_the_start_of_a_long_preview(cli):
    Path("a.json").write_text(json.dumps([{"role": "user", "content": f"N{n}"} for n in range(23)]))
    cli("memorize", "a.json", *AS_ANA)
    asked = cli("forget", "--all", *AS_ANA, code=1).stderr
    assert "And 3 more" in asked and "Would forget 23 items, and any smart-filter pairs" in asked
    assert len(cli("forget", "--all", "--dry-run", *AS_ANA).stdout.splitlines()) == 24


def test_a_dry_run_shows_what_would_hold_again_and_removes_nothing(cli, local_model):
    with MemoryService("memory", llm=fact_model(), embeddings=local_model) as service:
        service.memorize_sync("[home is Porto]", user=ANA, at="2024-01-01")
        service.memorize_sync("[home is Oslo]", user=ANA, at="2025-01-01")
    command = ("forget", *AS_ANA, "--filter", '{"said_at": "2025-01-01"}', "--dry-run", "--yes")
    _, fact, restored, total = cli(*command).stdout.splitlines()
    assert "Oslo" in fact and restored.startswith("  would hold again: ") and "Porto" in restored
    assert total == "Would forget 2 items."
    assert texts(json.loads(cli(*command, "--json").stdout)) == ["[home is Oslo]", "home is Oslo"]


def test_owners_are_one_a_line_and_paged(cli, listed):
    cli("remember", "Likes tea", "--user", "ben\nana\x1b")
    assert cli("owners").stdout == "ana\nben\\nana\\u001b\n"
    assert json.loads(cli("owners", "--offset", 1, "--json").stdout) == ["ben\nana\x1b"]
    assert cli("owners", "--limit", 1).stdout == "ana\n"


def test_retention_hides_old_items_until_purge_deletes_them(cli, listed, monkeypatch):
    cli("remember", "Likes tea", *AS_ANA)
    assert texts(listed("--retention-days", 90)) == ["Likes tea"]
    cli("export", "out.jsonl", "--all", "--retention-days", 90)
    exported = Path("out.jsonl").read_text()
    assert "Likes tea" in exported and "Wasps" not in exported
    for days in ("0", "-1", "soon"):
        assert "--retention-days" in cli("purge", "--retention-days", days, code=2).stderr
    assert len(listed()) == 4
    with monkeypatch.context() as patch:
        patch.setenv("MEMU_RETENTION_DAYS", "90")
        cli("purge")
    assert texts(listed()) == ["Likes tea"]


def test_the_redact_hook_is_imported_by_name(cli, monkeypatch):
    assert "Pays with [card]" in cli("remember", "Pays with 4111", *AS_ANA, *HOOK).stdout
    monkeypatch.setenv("MEMU_REDACT", HOOK[1])
    assert "Stored nothing" in cli("remember", "A secret", *AS_ANA).stdout
    assert cli("remember", "A secret", *AS_ANA, "--json").stdout == "null\n"
    assert len(cli("list", "items", *AS_ANA).stdout.splitlines()) == 1


@pytest.mark.parametrize("name", ["", "no_such_module:f", f"{__name__}:NO_HOOK", __name__])
def test_a_hook_that_cannot_be_had_stops_the_command(cli, name):
    assert "MODULE:NAME" in cli("remember", "4111", *AS_ANA, "--redact", name, code=2).stderr
    assert not Path("memory").exists()
