"""The command that moves a store to another embedder."""

from pathlib import Path

import click

from langchain_memu.cli.common import embedder_options, named_embeddings, place_options, say


@click.command()
@place_options
@click.option("--collection", metavar="NAME", help="With --url, if it is not the default one.")
@embedder_options
@click.option("--keep-categories", is_flag=True, help="Do not sort items into categories again.")
def reembed(
    path: str,
    url: str | None,
    collection: str | None,
    embeddings: str | None,
    embeddings_from: str | None,
    keep_categories: bool,
) -> None:
    """Move a whole store to another embedder. First stop every process that uses it."""
    if (model := named_embeddings(embeddings, embeddings_from)) is None:
        raise click.UsageError("Name the new embedder with --embeddings or --embeddings-from.")
    if collection and not url:
        raise click.UsageError("A directory holds one memory. --collection goes with --url.")
    from langchain_memu.domain.config import StoreConfig
    from langchain_memu.memorize.categories import recategorizer
    from langchain_memu.models.embedder import Embedder
    from langchain_memu.store import reembed as move

    config = StoreConfig(
        provider="chroma",
        url=url or None,
        path=None if url else Path(path).expanduser().resolve(),
        collection=collection or StoreConfig().collection,
    )
    embedder = Embedder(model)
    count = move(
        config, embedder, lambda old: recategorizer(() if keep_categories else old, embedder)
    )
    say(
        f"Moved {count} records to {embedder.name}. From now on, open the store with that embedder."
    )
