"""The command that repairs the data of a stopped Chroma server."""

from pathlib import Path

import click

from langchain_memu.cli.common import say
from langchain_memu.cli.values import imported


@click.command()
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--embeddings", metavar="MODEL", help="An ONNX embedder's name or folder.")
@click.option(
    "--embeddings-from",
    metavar="MODULE:NAME",
    help="A LangChain Embeddings object to import, in place of --embeddings.",
)
def repair(directory: Path, embeddings: str | None, embeddings_from: str | None) -> None:
    """Rebuild damaged vector indexes in the DIRECTORY of a stopped Chroma server."""
    if embeddings and embeddings_from:
        raise click.UsageError("Give either --embeddings or --embeddings-from.")
    from langchain_memu.models.embedder import Embedder
    from langchain_memu.models.local import LocalEmbeddings
    from langchain_memu.store import repair_directory

    model = imported(embeddings_from) if embeddings_from else embeddings or LocalEmbeddings()
    damaged = []
    for collection, is_whole, message in repair_directory(directory, Embedder(model)):
        say(f"{collection}: {message}")
        if not is_whole:
            damaged.append(collection)
    if damaged:
        raise click.ClickException(f"Not repaired: {', '.join(damaged)}.")
