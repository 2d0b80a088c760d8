"""The command that shows what the library does, on sample data."""

from __future__ import annotations

import os
import warnings
from typing import TYPE_CHECKING

import click

from langchain_memu.cli.common import say, say_results
from langchain_memu.cli.serve import LOOPBACK, check_can_serve, port_option, run_server

if TYPE_CHECKING:
    from langchain_memu.service import MemoryService

_QUESTIONS = ["Which foods am I allergic to?", "What is my dog called?", "我妹妹在哪里？"]
_TASK, _BUDGET_TOKENS = "Book me a restaurant for Friday.", 200


@click.command()
@click.option("--path", type=click.Path(file_okay=False), help="Keep the store in this directory.")
@click.option("--serve", is_flag=True, help="Open the sample in the web inspector instead.")
@port_option
def demo(path: str | None, serve: bool, port: int) -> None:
    """Store a sample conversation and ask questions about it. No key is needed."""
    token = os.environ.get("MEMU_TOKEN") or None
    if serve:
        check_can_serve(LOOPBACK, token)
    from langchain_memu.cli import sample
    from langchain_memu.service import MemoryService

    # The sample has Chinese in it on purpose, to show that keywords find it.
    warnings.filterwarnings("ignore", "This text is mostly not English")
    with MemoryService(path) as service:
        if not serve:
            _ask_questions(service)
            return
        if service.list_owners(limit=1):
            say("The store is not empty, so no sample was added.")
        else:
            sample.add_all(service)
        run_server(service, LOOPBACK, port, token)


def _ask_questions(service: MemoryService) -> None:
    from langchain_memu.cli.sample import CONVERSATIONS, USER
    from langchain_memu.dicts import format_context

    for at, messages in CONVERSATIONS.items():
        service.memorize_sync(messages, user=USER, at=at)
    layers = (service.list_resources, service.list_items, service.list_categories)
    counts = (len(listed(USER)) for listed in layers)
    say("Stored {} conversations: {} items in {} categories.".format(*counts))
    for question in _QUESTIONS:
        context = service.retrieve_sync(question, USER, item={"top_k": 2})
        milliseconds = sum(stage["milliseconds"] for stage in context["trace"])
        say(f"\n{question}  ({milliseconds:.0f} ms)")
        say_results(context["items"])
    context = service.retrieve_sync(_TASK, USER, budget_tokens=_BUDGET_TOKENS)
    say(f"\nWhat a model is told before: {_TASK}")
    say(format_context(context))
    say(f"\nAnother user asks: {_QUESTIONS[0]}")
    say_results(service.retrieve_sync(_QUESTIONS[0], {"user_id": "stranger"})["items"])
