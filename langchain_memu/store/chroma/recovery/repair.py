"""Rebuilding the damaged indexes in the directory of a stopped Chroma server."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from langchain_memu.domain.errors import MemuError, StoreError
from langchain_memu.models.embedder import Embedder
from langchain_memu.store.chroma.failures import translated
from langchain_memu.store.chroma.recovery.database import FILE, SavedCollection, saved_collections
from langchain_memu.store.chroma.recovery.rebuild import find_damage, rebuild_if_damaged

_LOCK = "memu-repair.lock"


class Outcome(NamedTuple):
    """What became of one collection."""

    collection: str
    is_whole: bool
    message: str


def repair_directory(folder: Path, embedder: Embedder) -> Iterator[Outcome]:
    """Check every collection, and rebuild those of ours that are damaged."""
    if not (folder / FILE).is_file():
        raise StoreError(
            f"{folder} has no {FILE}. Name the --path of a stopped Chroma server. "
            "An embedded store repairs itself when it is opened."
        )
    with translated("repair", str(folder)):
        try:
            with FileLock(folder / _LOCK, timeout=0), saved_collections(folder) as collections:
                yield from (_repair(saved, embedder) for saved in collections)
        except Timeout:
            raise StoreError(f"{folder} is already being repaired. Wait for that.") from None


def _repair(saved: SavedCollection, embedder: Embedder) -> Outcome:
    if saved.format is None:
        if damage := find_damage(saved):
            return Outcome(
                saved.name,
                False,
                f"Its vector index is damaged: {damage}. It belongs to another program and was "
                "left as it is. Restore it with that program.",
            )
        return Outcome(saved.name, True, "Healthy.")
    try:
        with translated("repair", str(saved.index_folder.parent)):
            rebuilt = rebuild_if_damaged(saved, embedder)
    except MemuError as error:
        # The next collection may be one that this embedder fits.
        return Outcome(saved.name, False, str(error))
    return Outcome(saved.name, True, "Rebuilt." if rebuilt else "Healthy.")
