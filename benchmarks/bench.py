"""What the parts of a benchmark run share."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from benchmarks.contenders import Contender
from benchmarks.embedders import VECTORS, Mode
from benchmarks.workers import Worker
from langchain_memu.evaluation import Sample


@dataclass(frozen=True)
class Bench:
    """The data, the folders and the choice of rows."""

    locomo: list[Sample]
    data_sets: dict[str, list[Sample]]
    """What recall is measured on, by name."""
    kept: Path
    """Vectors and large stores, which later runs reuse."""
    scratch: Path
    only: Sequence[str]
    users: int
    """How many users the largest shared store has."""
    items: int
    """How many items the largest single user has."""

    @property
    def vectors(self) -> Path:
        return self.kept / VECTORS

    def wants(self, row: str) -> bool:
        return not self.only or any(word in row for word in self.only)

    def folder(self, copy_of: Path | None = None) -> Path:
        """A folder that lasts for this run."""
        folder = Path(mkdtemp(dir=self.scratch))
        return shutil.copytree(copy_of, folder, dirs_exist_ok=True) if copy_of else folder

    def start(self, kind: type[Contender], folder: Path, mode: Mode, **options: Any) -> Worker:
        return Worker(kind, folder, self.vectors, mode, **options)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, each row as soon as it is known."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
