"""The `langchain-memu` command. Commands import what is heavy, so that `--help` is quick."""

import click

from langchain_memu import __version__
from langchain_memu.cli import demo, evaluate, manage, memory, operations, serve
from langchain_memu.cli.common import Commands


@click.group(cls=Commands)
@click.version_option(__version__)
def main() -> None:
    """Long-term memory for LangChain and LangGraph, stored in Chroma."""


for command in (
    demo.demo,
    memory.memorize,
    memory.retrieve,
    manage.list_layer,
    manage.history,
    manage.update,
    manage.forget,
    operations.export,
    operations.restore,
    operations.purge,
    serve.serve,
    evaluate.evaluate,
):
    main.add_command(command)
