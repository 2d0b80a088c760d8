"""What answering and judging share: a thread pool, failure handling and a cache of results."""

import json
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any, TypeVar

from langchain_core.runnables.config import ContextThreadPoolExecutor

from langchain_memu.domain.errors import ConfigError, InputError, MemuError
from langchain_memu.evaluation.clients import RefusedError
from langchain_memu.models.failures import describe, is_refusal
from langchain_memu.runtime import log_warnings

T = TypeVar("T")

MOST_THREADS = 256

_START = b'{"key": "'


def run_each(
    job: Callable[[T], object], inputs: Sequence[T], concurrency: int, done: Callable[[], object]
) -> None:
    """Run `job` on each input. On an error or Ctrl-C, running jobs finish and no more start."""
    stopped = threading.Event()

    def guarded(given: T) -> None:
        try:
            if not stopped.is_set():
                job(given)
        except BaseException:
            stopped.set()
            raise

    if concurrency == 1:
        # The caller's own thread, for a memory that is bound to it, as one on SQLite is.
        for given in inputs:
            job(given)
            done()
        return
    with ContextThreadPoolExecutor(concurrency) as pool:
        try:
            for future in as_completed([pool.submit(guarded, given) for given in inputs]):
                future.result()
                done()
        finally:
            stopped.set()


def describe_failure(error: Exception, llm: object) -> str:
    """Describe the failure of one question, or raise it if all the others would fail alike."""
    if isinstance(error, ConfigError | RefusedError) or is_refusal(error):
        raise error
    return str(error) if isinstance(error, MemuError) else describe(error, llm)


def warn_if_all_failed(errors: Sequence[str | None]) -> None:
    """Log that a score of zero comes from a fault, and is no measurement."""
    if errors and all(errors):
        log_warnings([f"Every question failed, so the scores mean nothing. The first: {errors[0]}"])


class ResultCache:
    """A cache of results in an append-only JSON Lines file, or in memory if `path` is `None`.

    The last entry for a key wins.
    """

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
