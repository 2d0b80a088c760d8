"""The command that repairs the data of a stopped Chroma server."""

from pathlib import Path

import click

from langchain_memu.cli.common import embedder_options, named_embeddings, say


@click.command()
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@embedder_options
def repair(directory: Path, embeddings: str | None, embeddings_from: str | None) -> None:
    """Rebuild damaged vector indexes in the DIRECTORY of a stopped Chroma server."""
    model = named_embeddings(embeddings, embeddings_from)
    from langchain_memu.models.embedder import Embedder
    from langchain_memu.models.local import LocalEmbeddings
    from langchain_memu.store import repair_directory

    embedder = Embedder(LocalEmbeddings() if model is None else model)
    damaged = []
    for collection, is_whole, message in repair_directory(directory, embedder):
        say(f"{collection}: {message}")
        if not is_whole:
            damaged.append(collection)
    if damaged:
        raise click.ClickException(f"Not repaired: {', '.join(damaged)}.")
