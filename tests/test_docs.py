"""Runs every Python example in the manual, and checks its links."""

import ast
import asyncio
import inspect
import re
from importlib.metadata import distributions

import click
import pytest

from langchain_memu import MemoryService
from langchain_memu.cli import main
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
NEEDS = re.compile(r"# Needs: pip install (.*)")


def is_runnable(code):
    needs = NEEDS.match(code)
    installed = {found.name.lower().replace("_", "-") for found in distributions()} if needs else ()
    return not needs or set(needs[1].split()) <= installed


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch, openai, chroma_url, local_model):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-unused")
    monkeypatch.setenv("OPENAI_BASE_URL", openai.url)
    text, names = page.read_text(), {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        # Leading blank lines make a traceback point at the page's own line.
        source = "\n" * text.count("\n", 0, example.start(1)) + example[1]
        source = source.replace("http://localhost:8000", chroma_url)
        source = source.replace("http://localhost:8080/v1", openai.url)
        code = compile(source, str(page), "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if is_runnable(example[1]) and inspect.iscoroutine(result := eval(code, names)):
            asyncio.run(result)
    for value in names.values():
        if isinstance(value, MemoryService):
            value.close()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", EXAMPLE.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_cli_page_has_every_command_and_option():
    page = (ROOT / "docs/cli.md").read_text()
    options = {
        max(parameter.opts, key=len)
        for command in main.commands.values()
        for parameter in command.params
        if isinstance(parameter, click.Option) and command.name not in ("eval", "serve")
    }
    assert [name for name in (*main.commands, *options) if f"`{name}" not in page] == []
