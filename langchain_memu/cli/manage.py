"""The commands that list, correct, remove, back up and restore what is stored."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from langchain_memu.cli.common import (
    json_option,
    say,
    say_item,
    say_json,
    say_results,
    warn,
    with_scope,
    with_service,
)
from langchain_memu.domain.errors import InputError
from langchain_memu.domain.text import printable

if TYPE_CHECKING:
    from langchain_memu.service import MemoryService


@click.command()
@json_option
@with_scope
@with_service()
def profile(service: MemoryService, scope: dict[str, str], as_json: bool) -> None:
    """Show a user's standing instructions, constraints, identity and preferences."""
    entries = service.profile(scope)
    if as_json:
        say_json(entries)
        return
    for entry in entries:
        label = entry["kind"] + " (pinned)" * entry["pinned"]
        say(f"{entry['id']}  [{entry['said_at'][:10]}] {label}: {' '.join(entry['quote'].split())}")
    if not entries:
        say("Nothing found.")


@click.command("list")
@click.argument("layer", type=click.Choice(["items", "categories", "resources"]))
@json_option
@with_scope
@with_service()
def list_layer(service: MemoryService, scope: dict[str, str], layer: str, as_json: bool) -> None:
    """Show every item, category or resource in a scope."""
    results = {
        "items": service.list_items,
        "categories": service.list_categories,
        "resources": service.list_resources,
    }[layer](scope)
    if as_json:
        say_json(results)
    else:
        say_results(results, ids=layer != "categories")


@click.command()
@click.argument("item_id", metavar="ID")
@json_option
@with_scope
@with_service()
def history(service: MemoryService, scope: dict[str, str], item_id: str, as_json: bool) -> None:
    """Show the versions of the fact ID, oldest first."""
    versions = service.history(item_id, scope)
    if not versions:
        raise InputError(f"There is no item {item_id!r:.80} in this scope. See `list items`.")
    if as_json:
        say_json(versions)
        return
    for version in versions:
        say_results([version], ids=True)
        if version["reinforcement_count"] > 1:
            say(f"  said {version['reinforcement_count']} times")
        if version["superseded_at"]:
            say(f"  superseded on {version['superseded_at'][:10]}")


@click.command()
@click.argument("item_id", metavar="ID")
@click.argument("text", required=False)
@click.option(
    "--pin/--unpin", "pinned", default=None, help="Keep it first in the profile, or stop."
)
@json_option
@with_scope
@with_service()
def update(
    service: MemoryService,
    scope: dict[str, str],
    item_id: str,
    text: str | None,
    pinned: bool | None,
    as_json: bool,
) -> None:
    """Replace the text of the item ID with TEXT, pin or unpin it, or both."""
    if text is None and pinned is None:
        raise click.UsageError("Give the new TEXT, --pin or --unpin.")
    say_item(service.update_item(item_id, scope, summary=text, pinned=pinned), as_json=as_json)


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Forget the whole scope, in place of IDs.")
@click.option("--yes", is_flag=True, help="Do not ask before --all.")
@json_option
@with_scope
@with_service()
def forget(
    service: MemoryService,
    scope: dict[str, str],
    ids: tuple[str, ...],
    everything: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Remove the items or resources with these IDs, and all that was derived from them."""
    if everything == bool(ids):
        raise click.UsageError("Give either the IDs to forget, or --all for the whole scope.")
    if everything and not yes:
        whose = printable(", ".join(f"{field}={value!r}" for field, value in scope.items()))
        click.confirm(f"Forget everything under {whose}, for good?", abort=True, err=True)
    removed = service.forget_sync(scope, None if everything else ids)
    if ids and not removed:
        raise InputError("Nothing in this scope has such an id. See `list items`.")
    if as_json:
        say_json({"removed": removed})
    else:
        say(f"Forgot {removed} item{'s' * (removed != 1)}.")


@click.command()
@click.option("--again", is_flag=True, help="Read everything anew, and rebuild its facts.")
@json_option
@with_scope
@with_service()
def consolidate(service: MemoryService, scope: dict[str, str], again: bool, as_json: bool) -> None:
    """Have the chat model read a user's unread messages for facts. It needs --llm."""
    result = service.consolidate_sync(scope, again, progress=True)
    if as_json:
        say_json(result)
    else:
        warn(result["warnings"])
        say("Messages read: {read}. Facts written: {facts}.".format_map(result))
    if result["unread"]:
        raise click.ClickException(f"Messages still unread: {result['unread']}. Run it again.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False))
@click.option("--user", metavar="ID", help="Export one user.")
@click.option("--all", "everyone", is_flag=True, help="Export every user.")
@with_service()
def export(service: MemoryService, file: str, user: str | None, everyone: bool) -> None:
    """Write memory to FILE as JSON Lines."""
    from langchain_memu.domain.scope import ALL_SCOPES

    if everyone == (user is not None):
        raise click.UsageError("Give either --user or --all.")
    count = service.export(file, ALL_SCOPES if everyone else {"user_id": user}, progress=True)
    say(f"Exported {count} records to {file}.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@with_service(creates=True)
def restore(service: MemoryService, file: str) -> None:
    """Add the records of the export FILE, re-embedding them if the embedder differs."""
    say(f"Restored {service.restore(file, progress=True)} records.")


@click.command()
@with_service()
def purge(service: MemoryService) -> None:
    """Rewrite the store's files, so that forgotten text is in none of them."""
    service.purge()
    say("Purged.")
