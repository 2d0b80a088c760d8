"""A JSON Lines file of finished work, so that nothing is paid for twice."""

import json
import os
import threading
from pathlib import Path
from typing import Any

from langchain_memu.domain.errors import InputError

_START = b'{"key": "'


class Journal:
    """Entries by key, appended as they come. The last for a key holds. No path keeps no file."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self._path = None if path is None else Path(path).expanduser()
        self._entries: dict[str, Any] = {}
        self._lock = threading.Lock()
        if self._path is not None:
            try:
                self._open(self._path)
            except OSError as error:
                raise InputError(f"Could not open {path}: {error}. Name another file.") from error

    def get(self, key: str) -> Any:
        """Return the entry for `key`, or `None`."""
        return self._entries.get(key)

    def add(self, key: str, entry: Any) -> None:
        """Keep `entry`, a dict of JSON types. Threads may call this at once."""
        with self._lock:
            self._entries[key] = entry
            if self._path is None:
                return
            try:
                with self._path.open("ab") as file:
                    line = json.dumps({"key": key, **entry}, ensure_ascii=False) + "\n"
                    file.write(line.encode(errors="backslashreplace"))
            except OSError as error:
                raise InputError(
                    f"Could not write {self._path}: {error}. Mend that, and repeat the run."
                ) from error

    def _open(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            file.seek(0)
            lines = file.readlines()
            for number, line in enumerate(lines, 1):
                try:
                    if line.strip():
                        entry = json.loads(line)
                        self._entries[entry.pop("key")] = entry
                except (ValueError, KeyError, TypeError, AttributeError):
                    if line.endswith(b"\n") or not _START.startswith(line[: len(_START)]):
                        raise InputError(
                            f"{path}, line {number}: not a saved result. Name a new file, "
                            "or delete the line."
                        ) from None
                    # A process that was killed in mid-write left half a line.
                    file.truncate(file.tell() - len(line))
                    return
            if lines and not lines[-1].endswith(b"\n"):
                file.write(b"\n")
