"""The command's streams, start and end, seen with no SDK in between."""

import json
import os
import signal
import socket
import subprocess
from contextlib import contextmanager

import pytest

from langchain_memu import MemoryService
from tests.support import ANA, ROOT, run_python, texts
from tests.support.mcp_clients import launch

pytestmark = pytest.mark.slow

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}
NOISY_HOOK = """
import os
print("noise on import")
def redact(text):
    print("noise from Python")
    os.write(1, b"noise from C")
    return 1 / 0 if text == "crash" else text
"""
SLOW_HOOK = """
import sys, time
def redact(text):
    print("saving", file=sys.stderr, flush=True)
    time.sleep(600)
"""


@contextmanager
def running(entry, cwd=None):
    command, environment = [entry["command"], *entry["args"]], entry["env"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    home = {"HOME": os.environ["HOME"]}
    with subprocess.Popen(command, env=home | environment, cwd=cwd, **pipes) as process:
        try:
            assert "get_profile" in ask(process, "initialize", **HELLO)["instructions"]
            send(process, method="notifications/initialized")
            yield process
        finally:
            process.kill()


def send(process, **message):
    process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    process.stdin.flush()


def ask(process, method, **params):
    send(process, id=1, method=method, params=params)
    return json.loads(process.stdout.readline())["result"]


def save(process, content):
    return ask(process, "tools/call", name="save_memory", arguments={"content": content})


def close_input(process):
    process.stdin.close()


def terminate(process):
    process.terminate()


def interrupt(process):
    process.send_signal(signal.SIGINT)


def quit_before_a_reply(process):
    process.stdout.close()
    send(process, id=2, method="ping")
    process.stdin.close()


@pytest.mark.parametrize("stop", [close_input, terminate, interrupt, quit_before_a_reply])
def test_it_ends_quietly_and_frees_the_directory(store, stop):
    with running(launch("ana", "--path", store)) as process:
        assert not save(process, "Keeps bees")["isError"]
        stop(process)
        assert (process.wait(60), process.stderr.read()) == (0, b"")
    with MemoryService(path=store) as service:
        assert texts(service.list_items(ANA)) == ["Keeps bees"]


@pytest.mark.parametrize("stop", [close_input, terminate])
def test_a_call_that_hangs_does_not_hold_up_the_exit(store, tmp_path, stop):
    (tmp_path / "hook.py").write_text(SLOW_HOOK)
    places = os.pathsep.join(map(str, (ROOT, tmp_path)))
    entry = launch("ana", "--path", store, "--redact", "hook:redact", PYTHONPATH=places)
    with running(entry) as process:
        call = {"name": "save_memory", "arguments": {"content": "Keeps bees"}}
        send(process, id=2, method="tools/call", params=call)
        assert process.stderr.readline() == b"saving\n"
        stop(process)
        assert process.wait(60) == 0
    with MemoryService(path=store) as service:
        assert service.list_items(ANA) == []


def test_only_the_protocol_reaches_standard_output(tmp_path, local_model):
    (tmp_path / "hook.py").write_text(NOISY_HOOK)
    places = os.pathsep.join(map(str, (ROOT, tmp_path)))
    entry = launch("ana", "--redact", "hook:redact", PYTHONPATH=places, PYTHONIOENCODING="ascii")
    with running(entry, cwd=tmp_path) as process:
        crashed = save(process, "crash")
        assert crashed["isError"] and "ZeroDivisionError" in crashed["content"][0]["text"]
        assert not save(process, "对花生过敏")["isError"]
        found = ask(process, "tools/call", name="search_memory", arguments={"query": "花生"})
        assert "对花生过敏" in found["content"][0]["text"]
        rest, log = process.communicate(timeout=60)
    assert rest == b""
    for logged in ("on import", "from Python", "from C", "Traceback", str(tmp_path / "memory")):
        assert logged in log.decode()


@pytest.mark.parametrize("stop", [close_input, terminate])
def test_a_download_holds_up_neither_the_handshake_nor_the_exit(tmp_path, stop):
    with socket.create_server(("127.0.0.1", 0)) as hub:
        hub.settimeout(60)
        entry = launch(
            *("ana", "--path", tmp_path / "memory"),
            HF_ENDPOINT=f"http://127.0.0.1:{hub.getsockname()[1]}",
            HF_HUB_CACHE=tmp_path / "cache",
            HF_HUB_OFFLINE=0,
        )
        with running(entry) as process, hub.accept()[0]:
            assert len(ask(process, "tools/list")["tools"]) == 4
            stop(process)
            assert process.wait(60) == 0
            # Had either waited for the silent hub, the download's failure would be in the log.
            assert process.stderr.read() == b""


def test_without_the_extra_it_names_it_and_creates_nothing(tmp_path):
    code = """
import os, sys
sys.modules["mcp"] = None
reader, writer = os.pipe()
os.write(writer, b'{"jsonrpc": "2.0", "id": 7, "method": "initialize"}\\n')
os.close(writer)
os.dup2(reader, 0)
from langchain_memu.cli import main
main(["mcp", "--user", "ana", "--path", sys.argv[1]])
"""
    result = run_python(code, tmp_path / "memory")
    reply = json.loads(result.stdout)
    assert (result.returncode, reply["id"]) == (1, 7)
    assert "langchain-memu[mcp]" in reply["error"]["message"]
    assert "langchain-memu[mcp]" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_help_imports_nothing_heavy():
    code = """
import sys
from langchain_memu.cli import main
main(["mcp", "--help"], standalone_mode=False)
print(sorted({"mcp", "chromadb", "langchain_core", "pydantic"} & set(sys.modules)))
"""
    shown = run_python(code).stdout
    assert "--user" in shown and shown.endswith("[]\n")
