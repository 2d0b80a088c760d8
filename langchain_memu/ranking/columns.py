"""Arrays with a value for each row, which grow without being rebuilt."""

import logging
import mmap
from collections.abc import Callable, Sequence
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

Scores = NDArray[np.float32]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]


class Column:
    """A NumPy array that can be appended to in amortised constant time."""

    def __init__(self, dtype: DTypeLike, width: int | None = None) -> None:
        self._buffer: NDArray[Any] = np.empty((8,) if width is None else (8, width), dtype)
        self._spilled_rows = 0
        self.values = self._buffer[:0]

    @property
    def nbytes(self) -> int:
        """The memory held."""
        held = self.values[self._spilled_rows :] if self._spilled_rows else self._buffer
        return held.nbytes

    def append(self, value: object) -> None:
        """Add one row."""
        self.extend([value])

    def extend(self, values: Sequence[object] | NDArray[Any]) -> None:
        """Add rows."""
        start, end = len(self.values), len(self.values) + len(values)
        if end > len(self._buffer):
            self._grow(end + end // 8 + 8)
        if end > start:
            self._buffer[start:end] = values
            self.values = self._buffer[:end]

    def spill(self) -> bool:
        """Move the rows to a memory-mapped file that has no name. Returns whether any moved."""
        if self._spilled_rows or not len(self.values):
            return False
        try:
            with TemporaryFile() as file:
                file.write(self.values.data)
                file.truncate(self._buffer.nbytes)
                # Writing through a shared mapping would reach forked processes, and would kill
                # this one if the disk were full.
                mapped = mmap.mmap(file.fileno(), self._buffer.nbytes, access=mmap.ACCESS_COPY)
        except OSError as error:
            logging.getLogger("langchain_memu").warning(
                "Vectors stay in memory, because a temporary file could not be written: %s. "
                "Set TMPDIR to a folder with room.",
                error,
            )
            return False
        self._spilled_rows = len(self.values)
        self._buffer = np.frombuffer(mapped, self._buffer.dtype).reshape(self._buffer.shape)
        self.values = self._buffer[: self._spilled_rows]
        return True

    def _grow(self, capacity: int) -> None:
        buffer = np.empty((capacity, *self._buffer.shape[1:]), self._buffer.dtype)
        buffer[: len(self.values)] = self.values
        self._buffer, self.values = buffer, buffer[: len(self.values)]
        if self._spilled_rows:
            self._spilled_rows = 0
            self.spill()


class LazyColumn:
    """A column whose value for a row is computed when it is first asked for."""

    def __init__(self, dtype: DTypeLike, compute: Callable[[int], object]) -> None:
        self._compute = compute
        self._column, self._is_known = Column(dtype), Column("?")

    @property
    def values(self) -> NDArray[Any]:
        """The value of every row."""
        self._fill(np.flatnonzero(~self._is_known.values))
        return self._column.values

    def at(self, rows: Rows) -> NDArray[Any]:
        """Return the values of some rows, and compute no others."""
        self._fill(np.unique(rows[~self._is_known.values[rows]]))
        return self._column.values[rows]

    def extend(self, values: NDArray[Any], is_known: Sequence[bool] | Mask) -> None:
        """Add rows. The values of those that are not known are computed when asked for."""
        self._column.extend(values)
        self._is_known.extend(is_known)

    def invalidate(self, row: int) -> None:
        """Have a row computed again."""
        self._is_known.values[row] = False

    def _fill(self, rows: Rows) -> None:
        if len(rows):
            self._column.values[rows] = [self._compute(row) for row in rows.tolist()]
            self._is_known.values[rows] = True


class LazyField(NamedTuple):
    """One field of a `LazyColumn` that has a structured type."""

    column: LazyColumn
    name: str

    @property
    def values(self) -> NDArray[Any]:
        """The field of every row."""
        return self.column.values[self.name]

    def at(self, rows: Rows) -> NDArray[Any]:
        """Return the field of some rows, and compute no others."""
        return self.column.at(rows)[self.name]
