"""The commands that list, correct, remove, back up and restore what is stored."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from langchain_memu.cli.common import (
    filter_option,
    json_option,
    limit_option,
    line_ending,
    offset_option,
    record_line,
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

_SHOWN_BEFORE_ASKING = 20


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
        text = " ".join(entry["quote"].split()) + line_ending(entry)
        say(f"{entry['id']}  [{entry['said_at'][:10]}] {label}: {text}")
    if not entries:
        say("Nothing found.")


@click.command("list")
@click.argument("layer", type=click.Choice(["items", "categories", "resources"]))
@filter_option
@limit_option
@offset_option
@json_option
@with_scope
@with_service()
def list_layer(
    service: MemoryService,
    scope: dict[str, str],
    layer: str,
    filter: dict[str, Any] | None,
    limit: int | None,
    offset: int,
    as_json: bool,
) -> None:
    """Show the items, categories or resources in a scope."""
    if layer == "items":
        results = service.list_items(scope, filter, limit, offset)
    else:
        read = service.list_categories if layer == "categories" else service.list_resources
        results = read(scope, filter)[offset:][:limit]
    if as_json:
        say_json(results)
    else:
        say_results(results, ids=layer != "categories")


@click.command()
@limit_option
@offset_option
@json_option
@with_service()
def owners(service: MemoryService, limit: int | None, offset: int, as_json: bool) -> None:
    """Show the ids of the users who have anything stored."""
    found = service.list_owners(limit, offset)
    if as_json:
        say_json(found)
        return
    for owner in found:
        say(owner.replace("\n", "\\n"))  # Or one id would read as two users.
    if not found:
        say("Nothing found.", err=True)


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
@filter_option
@click.option("--dry-run", is_flag=True, help="Show what would go, and remove nothing.")
@click.option("--yes", is_flag=True, help="Do not ask before --all or --filter.")
@json_option
@with_scope
@with_service()
def forget(
    service: MemoryService,
    scope: dict[str, str],
    ids: tuple[str, ...],
    everything: bool,
    filter: dict[str, Any] | None,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Remove items or resources, by ID or by filter, and all that was derived from them."""
    if everything == (bool(ids) or filter is not None):
        raise click.UsageError(
            "Give either the IDs to forget or a --filter, or --all for the whole scope."
        )
    selection = (scope, ids or None, filter)
    if dry_run:
        going = service.preview_forget(*selection)
        if as_json:
            say_json(going)
        else:
            say(_preview(going, len(going), everything=everything))
        return
    if not (ids or yes):
        going = service.preview_forget(*selection)
        if going or everything:
            say(_preview(going, _SHOWN_BEFORE_ASKING, everything=everything), err=True)
            whose = printable(", ".join(f"{field}={value!r}" for field, value in scope.items()))
            what = "everything" if everything else "these"
            click.confirm(f"Forget {what} under {whose}, for good?", abort=True, err=True)
        else:
            selection = (scope, (), filter)  # What arrives meanwhile must not go unconfirmed.
    removed = service.forget_sync(*selection)
    if ids and filter is None and not removed:
        raise InputError("Nothing in this scope has such an id. See `list items`.")
    if as_json:
        say_json({"removed": removed})
    else:
        say(f"Forgot {_items(removed)}.")


def _preview(going: list[dict[str, Any]], most: int, *, everything: bool) -> str:
    lines = []
    for item in going[:most]:
        lines.append(record_line(item, ids=True))
        restored = item.get("restores", ())
        lines += [f"  would hold again: {record_line(fact, ids=False)}" for fact in restored]
    if len(going) > most:
        lines.append(f"And {len(going) - most} more. --dry-run shows them all.")
    others = ", and any smart-filter pairs and store entries" * everything
    return "\n".join([*lines, f"Would forget {_items(len(going))}{others}."])


def _items(count: int) -> str:
    return f"{count} item{'s' * (count != 1)}"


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
    """Delete what has expired, and rewrite the store's files without any forgotten text."""
    service.purge()
    say("Purged.")
