"""The commands that store a file and search memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from langchain_memu.cli.common import (
    json_option,
    say,
    say_json,
    say_results,
    warn,
    with_scope,
    with_service,
)

if TYPE_CHECKING:
    from langchain_memu.domain.records import Modality
    from langchain_memu.service import MemoryService


@click.command()
@click.argument("file", type=click.Path())
@click.option(
    "--modality",
    type=click.Choice(["conversation", "document", "image"]),
    help="What FILE is, where its name and content leave a doubt.",
)
@click.option("--conversation", metavar="ID", help="Append to this conversation.")
@click.option("--at", metavar="TIME", help="When it was said, for messages that do not say.")
@json_option
@with_scope
@with_service(creates=True)
def memorize(
    service: MemoryService,
    scope: dict[str, str],
    file: str,
    modality: Modality | None,
    conversation: str | None,
    at: str | None,
    as_json: bool,
) -> None:
    """Store FILE, a JSON chat, ChatGPT export, transcript, text, Markdown or image."""
    result = service.memorize_sync(
        resource_url=file,
        modality=modality,
        user=scope,
        conversation_id=conversation,
        at=at,
        progress=True,
    )
    warn(result["warnings"])
    if as_json:
        say_json(result)
    else:
        read_as = f" ({result['resource']['modality']})" if result["resource"] else ""
        say(f"Stored {len(result['items'])} new items for {scope['user_id']}{read_as}.")


@click.command()
@click.argument("query")
@click.option("-k", "--top-k", default=10, show_default=True, help="How many items to show.")
@click.option(
    "--method",
    type=click.Choice(["rag", "llm", "hybrid", "auto"]),
    default="rag",
    show_default=True,
)
@click.option("--as-of", metavar="TIME", help="Read memory as it was then.")
@json_option
@with_scope
@with_service()
def retrieve(
    service: MemoryService,
    scope: dict[str, str],
    query: str,
    top_k: int,
    method: str,
    as_of: str | None,
    as_json: bool,
) -> None:
    """Show the memories that bear on QUERY, best first."""
    context = service.retrieve_sync(query, scope, method=method, item={"top_k": top_k}, as_of=as_of)
    warn(context["warnings"])
    if as_json:
        say_json(context)
    elif context["needs_retrieval"]:
        say_results(context["items"] or context["categories"])
    else:
        say("That needs no memory, so nothing was searched.")
