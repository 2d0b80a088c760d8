import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from langchain_memu import MemoryService
from langchain_memu.cli import main
from tests.support import ANA, run_python, texts
from tests.support.facts import fact_model, facts


@pytest.fixture
def listed(cli):
    """Stores two messages each for Ana and Ben, and lists a layer as JSON."""
    Path("a.txt").write_text("User: I keep bees\nAssistant: Rent is due")
    for user in ("ana", "ben"):
        cli("memorize", "a.txt", "--user", user)
    return lambda layer="items", user="ana": json.loads(
        cli("list", layer, "--user", user, "--json").stdout
    )


@pytest.mark.parametrize(
    ("layer", "key"), [("items", "id"), ("categories", "name"), ("resources", "id")]
)
def test_list_starts_each_line_with_the_records_id_or_name(cli, listed, layer, key):
    lines = cli("list", layer, "--user", "ana").stdout.splitlines()
    assert [line.split()[0].rstrip(":") for line in lines] == [r[key] for r in listed(layer)]
    assert cli("list", layer, "--user", "cara").stdout == "Nothing found.\n"


def test_update_replaces_the_text_within_the_scope(cli, listed):
    item_id = listed()[0]["id"]
    assert "no item" in cli("update", item_id, "x", "--user", "ben", code=1).stderr
    assert "goats\\u001b" in cli("update", item_id, "I keep goats\x1b", "--user", "ana").stdout
    assert texts(listed()) == ["I keep goats\x1b", "Rent is due"]


def test_history_shows_what_was_repeated_and_superseded(cli, local_model):
    with MemoryService("memory", llm=fact_model(), embeddings=local_model) as service:
        for month, text in enumerate(
            ["[home is Porto]", "[home is Porto still]", "[home is Oslo]"]
        ):
            service.memorize_sync(text, user=ANA, at=f"2024-0{month + 1}-01")
        (fact,) = facts(service.list_items(ANA))
    old, repeated, superseded, new = cli("history", fact["id"], "--user", "ana").stdout.splitlines()
    assert ("Porto" in old, "Oslo" in new) == (True, True)
    assert (repeated, superseded) == ("  said 2 times", "  superseded on 2024-03-01")
    versions = json.loads(cli("history", fact["id"], "--user", "ana", "--json").stdout)
    assert [version["outdated"] for version in versions] == [True, False]
    assert "no item" in cli("history", fact["id"], "--user", "ben", code=1).stderr


def test_forget_takes_ids_of_items_or_resources_in_the_scope(cli, listed):
    first = listed()[0]
    assert "such an id" in cli("forget", first["id"], "--user", "ben", code=1).stderr
    assert cli("forget", first["id"], "--user", "ana").stdout == "Forgot 1 item.\n"
    assert texts(listed()) == ["Rent is due"]
    result = cli("forget", first["resource_id"], "--user", "ana", "--json")
    assert (json.loads(result.stdout), listed()) == ({"removed": 1}, [])


def test_a_whole_scope_goes_only_with_the_flag_and_a_yes(cli, listed):
    cli("forget", "--user", "ana", "--yes", code=2)
    cli("forget", listed()[0]["id"], "--all", "--yes", "--user", "ana", code=2)
    cli("forget", "--all", "--user", "ana", code=1)
    CliRunner().invoke(main, ["forget", "--all", "--user", "ana"], input="n\n")
    assert len(listed()) == 2
    CliRunner().invoke(main, ["forget", "--all", "--user", "ana"], input="y\n")
    assert (listed(), len(listed(user="ben"))) == ([], 2)
    assert cli("forget", "--all", "--yes", "--user", "ben").stdout == "Forgot 2 items.\n"


def test_the_commands_load_nothing_heavy_before_they_run():
    loaded = run_python("import sys, langchain_memu.cli; print(*sys.modules)").stdout.split()
    assert "langchain_memu.cli.manage" in loaded
    assert not {"chromadb", "langchain_core", "langgraph", "numpy"} & set(loaded)


def test_a_fact_is_remembered_pinned_and_unpinned(cli):
    ana = ("--user", "ana")
    options = ("--type", "instruction", "--pin", "--at", "2024-03-01", "--json")
    fact = json.loads(cli("remember", "Be brief", *ana, *options).stdout)
    assert (fact["memory_type"], fact["pinned"]) == ("instruction", True)
    assert fact["said_at"].startswith("2024-03-01")
    assert "pinned" not in cli("update", fact["id"], "Be terse", *ana).stdout
    assert cli("remember", "Be terse", *ana).stdout.endswith("\n  pinned\n")
    assert cli("update", fact["id"], "--unpin", *ana).stdout.endswith("\n  not pinned\n")
    assert "--pin" in cli("update", fact["id"], *ana, code=2).stderr
    assert "one of profile" in cli("remember", "Hm", "--type", "wish", *ana, code=1).stderr


def test_the_profile_is_listed_with_ids_kinds_and_pins(cli):
    ana = ("--user", "ana", "--at", "2025-01-02")
    cli("remember", "Use metric\nunits \x1b", "--type", "instruction", *ana)
    cli("remember", "Be brief", "--type", "instruction", "--pin", *ana)
    pinned, other = json.loads(cli("profile", "--user", "ana", "--json").stdout)
    assert cli("profile", "--user", "ana").stdout.splitlines() == [
        f"{pinned['id']}  [2025-01-02] instruction (pinned): Be brief",
        f"{other['id']}  [2025-01-02] instruction: Use metric units \\u001b",
    ]
    assert cli("profile", "--user", "ben").stdout == "Nothing found.\n"


def test_consolidate_reads_with_the_model_and_fails_while_anything_is_unread(cli, listed, openai):
    command = ("consolidate", "--user", "ana", "--llm", "m", "--llm-url", openai.url)
    assert "--llm" in cli(*command[:3], code=1).stderr
    openai.script = ["nonsense"]
    assert "still unread: 1" in cli(*command, code=1).stderr

    openai.script = ['{"facts": ["User keeps bees"]}', '{"categories": []}']
    done = cli(*command)
    assert done.stdout == "Messages read: 1. Facts written: 1.\n"
    assert "Reading: 100%" in done.stderr
    assert (texts(facts(listed())), facts(listed(user="ben"))) == (["User keeps bees"], [])

    openai.script = ['{"facts": []}']
    assert json.loads(cli(*command, "--again", "--json").stdout)["read"] == 1
    assert facts(listed()) == []
