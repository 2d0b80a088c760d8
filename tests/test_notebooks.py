"""Runs every notebook, and checks the outputs that are committed with it."""

import ast
import inspect
import json
import re

import nbformat
import pytest

from scripts.run_notebooks import NOTEBOOKS, execute
from tests.support import ROOT

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
SWITCH = "MODEL = None"


def cells(notebook, kind="code"):
    return [cell for cell in notebook.cells if cell.cell_type == kind]


def read(path):
    return nbformat.read(path, as_version=4)


def kinds_shown(notebook):
    return [
        {kind for output in cell.outputs for kind in output.get("data", [output.get("name")])}
        for cell in cells(notebook)
    ]


@pytest.mark.slow
@each_notebook
def test_it_runs_with_no_key_and_shows_what_was_saved(path, local_model):
    assert kinds_shown(execute(path)) == kinds_shown(read(path))


@pytest.mark.slow
@each_notebook
async def test_its_first_cell_switches_to_a_hosted_model(
    path, local_model, openai, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-unused")
    monkeypatch.setenv("OPENAI_BASE_URL", openai.url)
    first, *rest = (cell.source for cell in cells(read(path)))
    assert first.startswith(SWITCH)
    names = {"__name__": "__main__"}
    # In this process, which saves starting a kernel and importing everything again.
    for source in (first.replace(SWITCH, 'MODEL = "openai:gpt-4o-mini"'), *rest):
        code = compile(source, path.name, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(result := eval(code, names)):
            await result
    assert openai.requests
    scripted = [value for value in names.values() if type(value) is names["ScriptedChatModel"]]
    assert not any(model.calls for model in scripted)


@each_notebook
def test_it_was_saved_after_one_clean_run(path):
    code = cells(read(path))
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    outputs = json.dumps([cell.outputs for cell in code])
    assert not re.findall(r'"stderr"|"traceback"|widget|site-packages|/(?:home|root|tmp)/', outputs)


@each_notebook
def test_it_says_that_its_model_is_scripted_and_its_links_work(path):
    prose = [cell.source for cell in cells(read(path), "markdown")]
    assert re.search(r"scripted \w+ stands in", prose[0])
    links = re.findall(r"\]\(([^)]+)\)", "\n".join(prose))
    assert links and all((path.parent / link).exists() for link in links)


def test_the_manual_lists_every_notebook():
    listed = re.findall(r"\(\.\./notebooks/(.+?)\)", (ROOT / "docs/notebooks.md").read_text())
    assert listed and listed == [path.name for path in NOTEBOOKS]
