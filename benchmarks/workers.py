"""A process for each contender, so that none shares memory, threads or imports with another."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, Self

from benchmarks.contenders import Contender
from benchmarks.embedders import Mode, Recorded

_contender: Contender


class Worker:
    """One contender, open in a new process."""

    def __init__(
        self, kind: type[Contender], folder: Path, vectors: Path, mode: Mode, **options: Any
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._pool.submit(_open, kind, folder, vectors, mode, options).result()

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return `function(contender, *arguments)`, computed in the contender's process."""
        return self._pool.submit(_run, function, arguments).result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._pool:
            self.run(_close)


def _open(kind: type[Contender], folder: Path, vectors: Path, mode: Mode, options: dict) -> None:
    global _contender
    _contender = kind(folder, Recorded(vectors, mode), **options)


def _run(function: Callable[..., Any], arguments: tuple) -> Any:
    return function(_contender, *arguments)


def _close(contender: Contender) -> None:
    contender.close()
