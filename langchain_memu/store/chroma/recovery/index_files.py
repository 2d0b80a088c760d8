"""Reading the files of Chroma's HNSW index, which it rewrites in place and does not check.

Given torn ones it may fail, return wrong vectors or crash the process, so they are checked first.
"""

import io
import pickle
import struct
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from langchain_memu.models.embedder import Vectors

ID_MAP = "index_metadata.pickle"

_HEADER, _DATA, _LENGTHS, _LINKS = "header.bin", "data_level0.bin", "length.bin", "link_lists.bin"
_HEADER_LAYOUT = struct.Struct("<i6QiI3QdQ")
_DEFAULT_NEIGHBOURS = 16


class _Header(NamedTuple):
    version: int
    start: int
    capacity: int
    slots: int
    slot_bytes: int
    label_offset: int
    vector_offset: int
    top_level: int
    entry_slot: int
    neighbours: int


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError("An id map holds no objects.")


class IndexFiles:
    """An index of vectors of `size`. Each is in a slot with a label, which the id map names."""

    def __init__(self, folder: Path, size: int) -> None:
        self._folder = folder
        self._size = size

    @cached_property
    def labels(self) -> dict[str, int] | None:
        """The label of each id, or `None` if the id map is damaged. An unsaved index has none."""
        if not (self._folder / ID_MAP).exists():
            return {}
        content = self._read(ID_MAP)
        try:
            found = _DataUnpickler(io.BytesIO(content)).load()
            labels = dict(found["id_to_label"])
            is_whole = len(labels) == len(found["label_to_id"])
        except Exception:  # noqa: BLE001  Garbage can make pickle raise anything.
            return None
        return labels if is_whole else None

    def damaged_file(self) -> str | None:
        """Return the name of a file that is missing, torn or out of step with the others."""
        if self.labels is None:
            return ID_MAP
        if not (self._folder / ID_MAP).exists():
            return None  # Chroma starts the other files afresh.
        if (header := self._header) is None:
            return _HEADER
        slots = self._slots()
        live = np.sort(slots["label"][slots["deleted"] & 1 == 0])
        if len(slots) < header.slots or live.tolist() != sorted(self.labels.values()):
            return _DATA
        if not (self._folder / _LENGTHS).exists() or self._bytes(_LENGTHS) < 4 * header.slots:
            return _LENGTHS
        return None if self._has_whole_links(header) else _LINKS

    def vector_reader(self) -> Callable[[int], Vectors | None]:
        """Return a function from a label to its vector, or to `None` if that did not survive."""
        slots = self._slots()
        places = {label: place for place, label in enumerate(slots["label"].tolist())}

        def read(label: int) -> Vectors | None:
            if label not in places:
                return None
            vector = np.array(slots["vector"][places[label]])
            # We store unit vectors, so the length serves as a checksum.
            is_whole = np.all(np.abs(vector) <= 1) and abs(vector @ vector - 1) < 1e-4
            return vector if is_whole else None

        return read

    @cached_property
    def _header(self) -> _Header | None:
        if len(content := self._read(_HEADER)) != _HEADER_LAYOUT.size:
            return None
        header = _Header(*_HEADER_LAYOUT.unpack(content)[: len(_Header._fields)])
        vector_offset = _vector_offset(header.neighbours)
        label_offset = vector_offset + 4 * self._size
        found = (header.vector_offset, header.label_offset, header.slot_bytes)
        fits = found == (vector_offset, label_offset, label_offset + 8)
        return header if fits and header.slots <= header.capacity else None

    def _slots(self) -> NDArray[Any]:
        header = self._header
        offset = _vector_offset(header.neighbours if header else _DEFAULT_NEIGHBOURS)
        layout = np.dtype(
            {
                "names": ["deleted", "vector", "label"],
                "formats": ["u1", ("<f4", (self._size,)), "<u8"],
                "offsets": [2, offset, offset + 4 * self._size],
            }
        )
        count = self._bytes(_DATA) // layout.itemsize
        if count := min(count, header.slots) if header else count:
            return np.memmap(self._folder / _DATA, layout, "r", shape=count)
        return np.empty(0, layout)

    def _has_whole_links(self, header: _Header) -> bool:
        """Walk the file, which has for each slot a count of bytes and then its upper levels."""
        content = self._read(_LINKS)
        words = np.frombuffer(content, "<u4", len(content) // 4).tolist()
        level_bytes, entry_slot = 4 + 4 * header.neighbours, header.entry_slot
        at, end = 0, len(words)
        for slot in range(header.slots):
            if at >= end or (size := words[at]) % level_bytes:
                return False
            if slot == entry_slot and size != header.top_level * level_bytes:
                return False
            at += 1 + size // 4
        return at <= end

    def _read(self, name: str) -> bytes:
        return (self._folder / name).read_bytes() if self._bytes(name) else b""

    def _bytes(self, name: str) -> int:
        return path.stat().st_size if (path := self._folder / name).exists() else 0


def _vector_offset(neighbours: int) -> int:
    """A slot starts with a count and twice as many links as an upper level has."""
    return 4 + 8 * neighbours
