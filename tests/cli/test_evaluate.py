import json
import os
import re
import sys

import pytest

from tests.evaluation.data import locomo, longmemeval, saved

OWN_MEMORY = """
from langchain_memu.evaluation import NullMemory

class First(NullMemory):
    def search(self, query, k):
        return [["D2:1"]]
"""


@pytest.fixture
def evaluate(cli, tmp_path):
    data = saved(tmp_path, locomo("a"), locomo("b"))
    return lambda *arguments, **code: cli("eval", "locomo", "--data", data, *arguments, **code)


def cells(output):
    return [re.split(r"\s{3,}", line.strip()) for line in output.splitlines()]


def test_retrieval_is_compared_with_a_plain_store_and_written_as_json(evaluate, tmp_path):
    rows = cells(evaluate("--retrieval-only", "--output", "scores.json").stdout)
    assert rows[0] == ["Recall@10", "questions", "memu", "chroma"]
    assert rows[1] == ["overall", "6", "1.000 (1.000-1.000)", "1.000 (1.000-1.000)"]
    report = json.loads((tmp_path / "scores.json").read_text("utf-8"))
    assert report["settings"]["top_k"] == 10
    assert report["memories"]["chroma"]["questions"][0]["found"][0] == "D2:1"


def test_a_memory_of_your_own_is_found_in_the_working_directory(evaluate, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "own_memory.py").write_text(OWN_MEMORY)
    options = ["--memory", "own_memory:First", "--memory", "none", "--samples", 1, "--questions", 2]
    scores = json.loads(evaluate("--retrieval-only", "--json", *options).stdout)["memories"]
    recall = {name: s["overall"]["recall@10"]["mean"] for name, s in scores.items()}
    assert recall == {"own_memory:First": 0.5, "none": 0}


def test_answers_are_judged_and_a_second_run_pays_for_nothing(cli, openai, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMU_LLM_KEY", "local-key")
    openai.script = ["3", "yes", "I don't know", "no"]
    command = ["eval", "longmemeval", "--data", saved(tmp_path, longmemeval())]
    command += ["--memory", "memu", "--memory", "none", "--output", "scores.json"]
    command += ["--llm", "small", "--judge", "large", "--llm-url", openai.url]
    first = cli(*command).stdout
    assert cells(first)[:2] == [
        ["Judge score", "questions", "memu", "none"],
        ["overall", "1", "1.000", "0.000"],
    ]
    assert cli(*command).stdout == first
    assert [request["model"] for request in openai.requests] == ["small", "large"] * 2
    assert "three hives" in openai.requests[0]["messages"][1]["content"]
    assert openai.requests[0]["key"] == "Bearer local-key"
    assert "local-key" not in (tmp_path / "scores.json").read_text("utf-8")


def test_failures_are_explained_and_a_run_with_no_answer_exits_in_error(evaluate, openai):
    options = ["--memory", "none", "--llm", "small", "--llm-url", openai.url, "--samples", 1]
    openai.script = [400]
    assert "none: 5 counted as wrong. The chat model failed" in evaluate(*options, code=1).stderr
    openai.script = ["perhaps"]
    assert "5 counted as wrong. The judge's reply is not a verdict" in evaluate(*options).stderr


@pytest.mark.parametrize(
    ("arguments", "code", "advice"),
    [
        ([], 2, "--retrieval-only"),
        (["--retrieval-only", "--memory", "full"], 2, "does not rank"),
        (["--retrieval-only", "--memory", "mem"], 1, "memu, chroma, full, none"),
        (["--retrieval-only", "--memory", "json:Missing"], 1, "Could not import"),
        (["--retrieval-only", "--memory", "json:loads"], 1, "no arguments"),
        (["--retrieval-only", "--method", "llm"], 2, "--memory-llm"),
        (["--retrieval-only", "--output", "no/scores.json"], 2, "Cannot write"),
        (["--retrieval-only", "--output", "data.json"], 2, "is the data set"),
        (["--llm", "gpt-4o-mini"], 1, "OPENAI_API_KEY"),
    ],
)
def test_a_mistake_names_its_fix(evaluate, monkeypatch, arguments, code, advice):
    monkeypatch.setattr(sys, "path", [*sys.path])
    assert advice in evaluate(*arguments, code=code).stderr


def test_without_the_extra_the_error_names_the_install_command(evaluate, monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_chroma", None)
    assert "langchain-memu[eval]" in evaluate("--retrieval-only", code=1).stderr


@pytest.mark.skipif("LOCOMO_FILE" not in os.environ, reason="LOCOMO_FILE names no copy of LoCoMo")
def test_the_library_finds_more_of_a_real_conversation_than_a_plain_store(cli):
    options = ["--data", os.environ["LOCOMO_FILE"], "--samples", 1, "--retrieval-only", "--json"]
    scores = json.loads(cli("eval", "locomo", *options).stdout)["memories"]
    ours, plain = (scores[name]["overall"]["recall@10"]["mean"] for name in ("memu", "chroma"))
    assert 0.3 < plain < ours
