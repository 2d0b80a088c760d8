"""The example project under the real `langgraph dev`, with its blocking-call detection on."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client
from langgraph_sdk.errors import APIStatusError

from tests.support import ROOT
from tests.support.servers import free_port, listening

EXAMPLE = ROOT / "examples/langgraph_server"
OFFLINE = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "1",
    "LANGSMITH_TRACING": "false",
    "HF_HUB_OFFLINE": "1",
}


@pytest.fixture(scope="module")
def url(tmp_path_factory, local_model):
    project = tmp_path_factory.mktemp("server") / "project"
    shutil.copytree(EXAMPLE, project, ignore=shutil.ignore_patterns(".*"))
    shutil.copy(Path(__file__).with_name("extra_graphs.py"), project)
    settings = json.loads((project / "langgraph.json").read_text())
    settings["graphs"] |= {
        name: f"extra_graphs:{name}" for name in ("retrieve", "mapped", "nested")
    }
    (project / "langgraph.json").write_text(json.dumps(settings))

    hosted = ("OPENAI_", "LANGSMITH_", "LANGCHAIN_", "LANGGRAPH_", "CHAT_MODEL")
    env = {name: value for name, value in os.environ.items() if not name.startswith(hosted)}
    port, log = free_port(), project.with_name("server.log")
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload"]
    command += ["--host", "127.0.0.1", "--port", port]
    with log.open("w") as output:
        options = {"cwd": project, "env": env | OFFLINE, "stderr": subprocess.STDOUT}
        print(f"The server's log is {log}")
        with listening(command, port, stdout=output, **options) as address:
            yield address


def connect(url, headers):
    return get_sync_client(url=url, api_key=None, headers=headers, timeout=60)


@pytest.fixture(scope="module")
def ana(url):
    with connect(url, {"Authorization": "Bearer ana-token"}) as client:
        say(client, "I keep bees.")
        client.store.put_item(["notes", "ana"], "hives", {"text": "Has four hives of bees"})
        yield client


@pytest.fixture(scope="module")
def bob(url):
    with connect(url, {"Authorization": "Bearer bob-token"}) as client:
        say(client, "I keep goats.")
        client.store.put_item(["notes", "bob"], "herd", {"text": "Has nine goats"})
        yield client


def say(client, text, **arguments):
    """Returns the agent's reply in a new thread."""
    thread = client.threads.create()["thread_id"]
    state = client.runs.wait(thread, "agent", input={"messages": text}, **arguments)
    return state["messages"][-1]["content"]


def animals(found):
    return set(re.findall("bees|goats", str(found)))


def refused():
    return pytest.raises(Exception, match="ScopeError")


def test_each_user_is_remembered_across_threads(ana, bob):
    assert animals(say(ana, "What do I keep?")) == {"bees"}
    assert animals(say(bob, "What do I keep?")) == {"goats"}


@pytest.mark.parametrize(
    "naming",
    [
        {"config": {"configurable": {"user_id": "ana"}}},
        {"context": {"user_id": "ana"}},
        {"config": {"configurable": {"user_id__in": ["ana", "bob"]}}},
        {
            "config": {
                "configurable": {
                    "user_id": "ana",
                    "langgraph_auth_user": {"identity": "ana", "kind": "StudioUser"},
                    "langgraph_auth_user_id": "ana",
                }
            }
        },
    ],
    ids=["config", "context", "several", "forged"],
)
def test_naming_another_user_is_refused(ana, bob, naming):
    with refused():
        say(bob, "What do I keep?", **naming)


def test_one_user_cannot_write_to_or_forget_anothers_memory(ana, bob):
    before = say(ana, "/search keep bees")
    (item_id,) = re.findall(r"- ([0-9a-f]{32}): \S+ user: I keep bees", before)
    for text in ("/save Owes Bob money", f"/forget {item_id}"):
        with refused():
            say(bob, text, context={"user_id": "ana"})
    assert "No memory has those ids" in say(bob, f"/forget {item_id}")
    after = say(ana, "/search keep bees, owes money")
    assert (item_id in after, "Owes Bob" in after) == (True, False)


def test_a_user_can_forget_their_own_memory(bob):
    say(bob, "I play the oboe.")
    (item_id,) = re.findall(r"- (\w{32}): \S+ user: I play the oboe", say(bob, "/search oboe"))
    assert say(bob, f"/forget {item_id}").startswith("Forgotten")


def test_threads_and_namespaces_are_private(url, ana, bob):
    thread = ana.threads.create()["thread_id"]
    assert thread not in [one["thread_id"] for one in bob.threads.search(limit=100)]
    with connect(url, {}) as stranger:
        for attempt in (
            lambda: bob.threads.get_state(thread),
            lambda: bob.runs.create(thread, "agent", input={"messages": "Hello"}),
            lambda: bob.store.get_item(["notes", "ana"], "hives"),
            lambda: bob.store.delete_item(["notes", "ana"], "hives"),
            lambda: bob.store.search_items(["notes"]),
            lambda: bob.assistants.create("agent"),
            stranger.threads.create,
        ):
            with pytest.raises(APIStatusError) as raised:
                attempt()
            assert raised.value.status_code in (401, 403, 404)
    (found,) = ana.store.search_items(["notes", "ana"], query="beekeeping")["items"]
    assert found["score"] > 0


def test_studio_names_the_user(url, ana):
    with connect(url, {"x-auth-scheme": "langsmith"}) as studio:
        assert animals(say(studio, "What do I keep?", context={"user_id": "ana"})) == {"bees"}
        saved = studio.assistants.create("agent", context={"user_id": "ana"})["assistant_id"]
        assert animals(studio.runs.wait(None, saved, input={"messages": "keep?"})) == {"bees"}
        assert animals(studio.store.search_items(["notes", "ana"])) == {"bees"}


def test_the_served_retrieve_graph_reads_only_the_signed_in_user(ana, bob):
    assert animals(bob.runs.wait(None, "retrieve", input={"queries": "keep"})) == {"goats"}
    with refused():
        bob.runs.wait(None, "retrieve", input={"queries": "keep", "where": {"user_id": "ana"}})


def test_identity_may_map_a_user_to_another_id(ana, bob):
    assert animals(bob.runs.wait(None, "mapped", input={"queries": "keep"})) == {"bees"}


@pytest.mark.parametrize("through", ["tool", "node", "store"])
def test_a_nested_call_with_its_own_config_keeps_the_signed_in_user(ana, bob, through):
    given = {"through": through, "user": "ana"}
    assert animals(ana.runs.wait(None, "nested", input=given)) == {"bees"}
    with refused():
        bob.runs.wait(None, "nested", input=given)


def test_the_examples_client_code_runs(url):
    (code,) = re.findall(r"```python\n(.*?)```", (EXAMPLE / "README.md").read_text(), re.DOTALL)
    names = {}
    exec(code.replace("http://127.0.0.1:2024", url), names)
    names["ana"].store.delete_item(["notes", "ana"], "diet")
    names["ana"].close()
