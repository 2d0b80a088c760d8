"""Running Chroma inside this process, and keeping forked children away from it."""

import ctypes
import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakSet

from chromadb.api import ServerAPI
from chromadb.api.models.Collection import Collection
from chromadb.config import Settings, System

from langchain_memu.domain.errors import StoreError

FORKED = (
    "Chroma was opened before this process was forked, and would hang. Create the MemoryService "
    'after the fork and in no parent, or start workers with the "spawn" method.'
)

_systems: WeakSet[System] = WeakSet()
_started_in: int | None = None
"""The process that first ran embedded Chroma, whose threads no forked child inherits."""


class Embedded(NamedTuple):
    """A running Chroma with one collection."""

    collection: Collection
    batch_size: int
    stop: Callable[[], None]


def check_not_forked() -> None:
    """Raise in the child of a process that has run embedded Chroma."""
    if _started_in not in (None, os.getpid()):
        raise StoreError(FORKED)


def start(folder: Path | None, name: str, metadata: dict[str, Any]) -> Embedded:
    """Start Chroma on a folder, or in memory, and open or create the collection `name`."""
    global _started_in
    check_not_forked()
    _started_in = os.getpid()
    # Chroma's clients share one in-memory database and one set of settings with every other
    # user of Chroma in the process. A system of our own shares nothing.
    system = System(
        Settings(
            chroma_api_impl="chromadb.api.rust.RustBindingsAPI",
            is_persistent=folder is not None,
            persist_directory=str(folder or ""),
            anonymized_telemetry=False,
        )
    )
    _systems.add(system)
    api = system.instance(ServerAPI)  # type: ignore[type-abstract]
    with ExitStack() as on_failure:
        system.start()
        on_failure.callback(system.stop)
        model = api.get_or_create_collection(name, metadata=metadata)
        on_failure.pop_all()
    collection = Collection(api, model, embedding_function=None)
    return Embedded(collection, api.get_max_batch_size(), system.stop)


def blank_unused_lengths(folder: Path) -> None:
    """Zero a file that only cosine indexes use. Chroma fills ours with uninitialised memory."""
    for path in folder.rglob("length.bin"):
        with path.open("r+b") as file:
            file.write(bytes(path.stat().st_size))


def _never_free() -> None:
    # Freeing Chroma waits for threads that a child does not have, even as the child exits.
    for system in _systems:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(system))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_never_free)
