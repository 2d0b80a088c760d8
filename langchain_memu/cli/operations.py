"""The commands that back up, restore and erase a store."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from langchain_memu.cli.common import say, with_service

if TYPE_CHECKING:
    from langchain_memu.service import MemoryService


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
