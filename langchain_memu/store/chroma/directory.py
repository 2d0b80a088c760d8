"""A store's directory: its format marker, its lock, and the folder that Chroma writes."""

import json
import os
import shutil
from pathlib import Path

from filelock import FileLock, Timeout

from langchain_memu.domain.errors import BusyStoreError, StoreError

FORMAT = 2
"""The version of the stored format. Raise it only with an entry in `store/migration.py`."""

_MARKER = "memu.json"
_LOCK = "memu.lock"
_DATA = "memu-data-"


def check_format(found: object, place: object) -> None:
    """Refuse a store that this version cannot read."""
    if not isinstance(found, int):
        raise StoreError(f"{place} is not a langchain-memu store. Choose another place.")
    if found > FORMAT:
        raise StoreError(
            f"{place} has store format {found}, and this version reads up to {FORMAT}. "
            "Upgrade langchain-memu to open it. Nothing was changed."
        )


def holds_store(root: Path) -> bool:
    """Tell whether a directory has a store's data in it."""
    return any(root.glob(f"{_DATA}*/*"))


class Directory:
    """A directory held by this process alone. The system frees the lock if the process dies.

    Chroma's files are in a numbered folder that the marker names, so that a rewritten copy can
    replace them in one atomic step.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self._read_marker()  # Before the lock, so that a newer store is left untouched.
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = FileLock(root / _LOCK, thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise BusyStoreError(
                f"{root} is open in another process, and two would corrupt it. Close that one, or "
                "share a Chroma server (`chroma run`) with --url, or in Python database_config="
                '{"metadata_store": {"provider": "chroma", "url": "http://localhost:8000"}}.'
            ) from None
        try:
            if self._read_marker() is None:
                self._write_marker(1)
            self.remove_spares()
        except BaseException:
            self.release()
            raise

    @property
    def data(self) -> Path:
        """The folder of the live Chroma files."""
        return self.root / f"{_DATA}{self._generation}"

    @property
    def spare(self) -> Path:
        """The folder in which to build their replacement."""
        return self.root / f"{_DATA}{self._generation + 1}"

    def mark_format(self) -> None:
        """Make the marker name `FORMAT`, so that older releases refuse the directory."""
        if json.loads((self.root / _MARKER).read_bytes())["format"] < FORMAT:
            self._write_marker(self._generation)
            sync(self.root)

    def adopt_spare(self) -> None:
        """Make the spare folder the live one."""
        sync_folder(self.spare)
        self._write_marker(self._generation + 1)

    def remove_spares(self) -> None:
        """Delete replaced or half-built data folders."""
        sync(self.root)  # The marker must be on disk before the folder that it replaced goes.
        for folder in self.root.glob(f"{_DATA}*"):
            if folder != self.data and folder.name.removeprefix(_DATA).isdigit():
                shutil.rmtree(folder)

    def release(self) -> None:
        """Let another process open the directory."""
        self._lock.release()

    @property
    def _generation(self) -> int:
        return self._read_marker() or 1

    def _read_marker(self) -> int | None:
        marker = self.root / _MARKER
        if not marker.exists() and not any(self.root.glob(f"{_DATA}*")):
            return None
        try:
            content = json.loads(marker.read_bytes())
            check_format(content["format"], self.root)
            generation = int(content["generation"])
            others = {folder.name for folder in self.root.glob(f"{_DATA}*")}
            if others and f"{_DATA}{generation}" not in others:
                raise ValueError("it names a folder that is not there")
        except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
            raise StoreError(
                f"{marker} is missing or damaged. Restore the whole directory from a backup."
            ) from error
        return generation

    def _write_marker(self, generation: int) -> None:
        draft = self.root / f"{_MARKER}.new"
        draft.write_text(json.dumps({"format": FORMAT, "generation": generation}) + "\n")
        sync(draft)
        draft.replace(self.root / _MARKER)


def sync_folder(folder: Path) -> None:
    """Flush a folder and all that is in it to the disk."""
    for path in (*folder.rglob("*"), folder):
        sync(path)


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names, to the disk."""
    if os.name == "nt" and path.is_dir():
        return  # Windows cannot open a directory.
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
