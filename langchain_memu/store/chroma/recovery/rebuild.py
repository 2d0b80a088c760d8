"""Replacing a damaged vector index.

The new index is built by another Chroma in a work folder, and then takes the damaged one's place.
SQLite is only read, so no row and no other collection can be harmed, and a kill at any point
leaves an index that is whole or is rebuilt again. Chroma replays its log over the new index, which
changes nothing: the index already has the outcome.
"""

import logging
import shutil
from pathlib import Path

import numpy as np
from langchain_core.utils.iter import batch_iterate
from tqdm.auto import tqdm

from langchain_memu.domain.errors import ModelError, StoreError
from langchain_memu.models.embedder import Embedder
from langchain_memu.store.chroma import embedded
from langchain_memu.store.chroma.directory import check_format, sync, sync_folder
from langchain_memu.store.chroma.recovery.database import SavedCollection, saved_collections
from langchain_memu.store.chroma.recovery.index_files import ID_MAP, IndexFiles
from langchain_memu.store.chroma.recovery.vectors import RecoveredVectors

_WORK = "memu-recovery"
# Chroma saves the whole id map after each, so much smaller batches would be slow.
_BATCH = 1000
_LEAST_SYNC_THRESHOLD = 2

_logger = logging.getLogger("langchain_memu")


def recover(folder: Path, name: str, embedder: Embedder) -> None:
    """Rebuild a collection's index if it is damaged. Chroma must not have loaded it yet."""
    with saved_collections(folder) as collections:
        for saved in collections:
            if saved.name == name:
                rebuild_if_damaged(saved, embedder)


def find_damage(saved: SavedCollection) -> str | None:
    """Say what is wrong with a collection's index, if anything is."""
    files = IndexFiles(saved.index_folder, saved.size)
    if name := files.damaged_file():
        return f"{name} is missing, torn or out of date"
    return None if saved.matches_index(set(files.labels or ())) else "it does not match the rows"


def rebuild_if_damaged(saved: SavedCollection, embedder: Embedder) -> bool:
    """Make a collection's index whole, and tell whether it had to be rebuilt."""
    folder = saved.index_folder.parent
    place, work = f"{saved.name!r} in {folder}", folder / f"{_WORK}-{saved.index_folder.name}"
    check_format(saved.format, f"Collection {place}")
    _remove(work)
    if (damage := find_damage(saved)) is None:
        return False
    _logger.warning("The vector index of %s is damaged: %s. Rebuilding it.", place, damage)
    try:
        built, rows, again = _build(saved, embedder, work)
        if saved.was_written_to():
            raise StoreError(f"{folder} is in use. Stop the Chroma server, then repeat the call.")
        _replace(saved.index_folder, built, work)
    except ModelError as error:
        raise ModelError(
            f"The vector index of {place} is damaged, and rebuilding it needs the embedder. "
            f"Nothing was changed. {error}"
        ) from error
    finally:
        _remove(work)
    _logger.warning(
        "Rebuilt the vector index of %s: %d rows, %d records embedded again.", place, rows, again
    )
    return True


def _build(saved: SavedCollection, embedder: Embedder, work: Path) -> tuple[Path, int, int]:
    """Return the new index's folder, its number of rows, and how many records were embedded."""
    vectors = RecoveredVectors(saved, IndexFiles(saved.index_folder, saved.size), embedder)
    settings = {"hnsw:space": saved.space, "hnsw:sync_threshold": _LEAST_SYNC_THRESHOLD}
    collection, _, stop = embedded.start(work, _WORK, settings)
    try:
        with tqdm(vectors, "Rebuilding the vector index", unit="row", delay=0.5) as shown:
            for batch in batch_iterate(_BATCH, shown):
                ids, matrix = [i for i, _ in batch], np.array([vector for _, vector in batch])
                # A batch of one row is below the threshold, and would not be saved.
                for _ in range(_LEAST_SYNC_THRESHOLD if len(batch) == 1 else 1):
                    collection.upsert(ids, matrix)
    finally:
        stop()
    # On a full disk, Chroma's index does not report that its writes failed.
    for id_map in work.glob(f"*/{ID_MAP}"):
        files = IndexFiles(id_map.parent, saved.size)
        if not files.damaged_file() and len(files.labels or ()) == len(vectors):
            return id_map.parent, len(vectors), vectors.embedded
    raise OSError("the new vector index was not written whole")


def _replace(damaged: Path, built: Path, work: Path) -> None:
    sync_folder(built)
    if damaged.exists():
        damaged.rename(work / "damaged")
    built.rename(damaged)
    sync(damaged.parent)


def _remove(work: Path) -> None:
    if work.exists():
        shutil.rmtree(work)
