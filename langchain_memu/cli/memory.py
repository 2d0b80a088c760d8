"""The commands that store a file or a fact and search memory, and a demo of both."""

from __future__ import annotations

import warnings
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

_DEMO_CONVERSATIONS = {
    "2025-03-02T09:00": [
        ("user", "Morning! I just moved to Lisbon for a job as a bridge engineer."),
        ("assistant", "Congratulations! How are you settling in?"),
        ("user", "Slowly. Eating out is tricky because I'm allergic to shellfish."),
        ("assistant", "That is hard in a seafood city. What do you like to cook at home?"),
        ("user", "Mushroom risotto, mostly. It is my favourite dish."),
        ("user", "From now on, always answer in metric units."),
    ],
    "2025-04-19T18:30": [
        ("user", "We adopted a greyhound from the shelter yesterday!"),
        ("assistant", "Lovely news. What is the dog's name?"),
        ("user", "Biscuit. She sleeps eighteen hours a day."),
        ("assistant", "A true greyhound. Will she come on your runs?"),
        ("user", "Only the short ones. I'm training for the Porto marathon in November."),
        ("user", "对了，我妹妹在成都开了一家书店。"),
    ],
}
_DEMO_QUESTIONS = ["Which foods am I allergic to?", "What is my dog called?", "我妹妹在哪里？"]
_DEMO_TASK, _DEMO_BUDGET_TOKENS = "Book me a restaurant for Friday.", 200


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


@click.command()
@click.option("--path", type=click.Path(file_okay=False), help="Keep the store in this directory.")
def demo(path: str | None) -> None:
    """Store a sample conversation and ask questions about it. No key is needed."""
    from langchain_memu.dicts import format_context
    from langchain_memu.service import MemoryService

    # The sample has Chinese in it on purpose, to show that keywords find it.
    warnings.filterwarnings("ignore", "This text is mostly not English")
    user, stranger = {"user_id": "demo"}, {"user_id": "stranger"}
    with MemoryService(path) as service:
        for at, messages in _DEMO_CONVERSATIONS.items():
            service.memorize_sync(messages, user=user, at=at)
        layers = (service.list_resources, service.list_items, service.list_categories)
        say(
            "Stored {} conversations: {} items in {} categories.".format(
                *(len(f(user)) for f in layers)
            )
        )
        for question in _DEMO_QUESTIONS:
            context = service.retrieve_sync(question, user, item={"top_k": 2})
            milliseconds = sum(stage["milliseconds"] for stage in context["trace"])
            say(f"\n{question}  ({milliseconds:.0f} ms)")
            say_results(context["items"])
        context = service.retrieve_sync(_DEMO_TASK, user, budget_tokens=_DEMO_BUDGET_TOKENS)
        say(f"\nWhat a model is told before: {_DEMO_TASK}")
        say(format_context(context))
        say(f"\nAnother user asks: {_DEMO_QUESTIONS[0]}")
        say_results(service.retrieve_sync(_DEMO_QUESTIONS[0], stranger)["items"])
