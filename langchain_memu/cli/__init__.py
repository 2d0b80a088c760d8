"""The `langchain-memu` command. Commands import what is heavy, so that `--help` is quick."""

import click

from langchain_memu import __version__
from langchain_memu.cli import demo, evaluate, manage, mcp, memory, reembed, repair, serve
from langchain_memu.cli.common import Commands


@click.group(cls=Commands)
@click.version_option(__version__)
def main() -> None:
    """Long-term memory for LangChain and LangGraph, stored in Chroma."""


for command in (
    demo.demo,
    memory.memorize,
    memory.remember,
    memory.retrieve,
    manage.profile,
    manage.list_layer,
    manage.owners,
    manage.history,
    manage.update,
    manage.forget,
    manage.consolidate,
    manage.export,
    manage.restore,
    manage.purge,
    reembed.reembed,
    repair.repair,
    serve.serve,
    mcp.mcp,
    evaluate.evaluate,
):
    main.add_command(command)
