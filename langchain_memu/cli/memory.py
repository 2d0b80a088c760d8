"""The commands that store a file or a fact and search memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from langchain_memu.cli.common import (
    expiry_option,
    filter_option,
    json_option,
    metadata_option,
    say,
    say_item,
    say_json,
    say_results,
    warn,
    with_scope,
    with_service,
)

if TYPE_CHECKING:
    from langchain_memu.domain.records import FactType, Modality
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
@metadata_option
@expiry_option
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
    metadata: dict[str, Any],
    expires_at: str | None,
    as_json: bool,
) -> None:
    """Store FILE: a chat or its export, a transcript, subtitles, text, Markdown or an image."""
    result = service.memorize_sync(
        resource_url=file,
        modality=modality,
        user=scope,
        conversation_id=conversation,
        at=at,
        metadata=metadata,
        expires_at=expires_at,
        progress=True,
    )
    warn(result["warnings"])
    if as_json:
        say_json(result)
    else:
        read_as = f" ({result['resource']['modality']})" if result["resource"] else ""
        say(f"Stored {len(result['items'])} new items for {scope['user_id']}{read_as}.")


@click.command()
@click.argument("text")
@click.option(
    "--type",
    "memory_type",
    metavar="TYPE",
    default="profile",
    show_default=True,
    help="The type of fact, such as instruction or event.",
)
@click.option("--pin", "pinned", is_flag=True, help="Keep it first in the profile.")
@click.option("--at", metavar="TIME", help="When it was said. The default is now.")
@metadata_option
@expiry_option
@json_option
@with_scope
@with_service(creates=True)
def remember(
    service: MemoryService,
    scope: dict[str, str],
    text: str,
    memory_type: FactType,
    pinned: bool,
    at: str | None,
    metadata: dict[str, Any],
    expires_at: str | None,
    as_json: bool,
) -> None:
    """Store TEXT as one fact, with no chat model."""
    fact = service.remember_sync(
        text,
        user=scope,
        memory_type=memory_type,
        pinned=pinned,
        at=at,
        metadata=metadata,
        expires_at=expires_at,
    )
    if fact is not None:
        say_item(fact, as_json=as_json)
    elif as_json:
        say_json(None)
    else:
        say("Stored nothing: the redact hook left nothing of the text.")


@click.command()
@click.argument("query")
@click.option(
    "-k", "--top-k", type=int, help="The most items to show: 10, or with --budget all that fit."
)
@click.option(
    "--budget",
    type=click.IntRange(min=0),
    metavar="TOKENS",
    help="Print the prompt block of this size, with the user's profile.",
)
@click.option(
    "--method",
    type=click.Choice(["rag", "llm", "hybrid", "auto"]),
    default="rag",
    show_default=True,
)
@click.option("--as-of", metavar="TIME", help="Read memory as it was then.")
@filter_option
@click.option(
    "--shared", metavar="ID", multiple=True, help="Search this user's memory too. Repeatable."
)
@json_option
@with_scope
@with_service(searches=True)
def retrieve(
    service: MemoryService,
    scope: dict[str, str],
    query: str,
    top_k: int | None,
    budget: int | None,
    method: str,
    as_of: str | None,
    filter: dict[str, Any] | None,
    shared: tuple[str, ...],
    as_json: bool,
) -> None:
    """Show the memories that bear on QUERY, best first."""
    from langchain_memu.dicts import format_context

    item = {} if top_k is None else {"top_k": top_k}
    context = service.retrieve_sync(
        query,
        scope,
        method=method,
        item=item,
        budget_tokens=budget,
        as_of=as_of,
        filter=filter,
        shared=[{"user_id": owner} for owner in shared],
    )
    warn(context["warnings"])
    if as_json:
        say_json(context)
    elif budget is not None:
        say(format_context(context) or "Nothing found.")
    elif context["needs_retrieval"]:
        say_results(context["items"] or context["categories"])
    else:
        say("That needs no memory, so nothing was searched.")
