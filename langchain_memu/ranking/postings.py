"""The inverted index: which rows have each term, and how often."""

from array import array
from collections.abc import Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from langchain_memu.ranking.columns import Rows

_ENTRY_BYTES = 9
_TERM_BYTES = 200


class RowTerms(NamedTuple):
    """What the terms of each added row come to."""

    wording: Rows
    """The same for rows that have the same terms."""
    novelty: NDArray[np.float64]
    """The share of them that were not last used in the row's own group."""
    length: Rows


class Postings:
    """For each term, pairs of a row and a count, which is negative if it is only in questions."""

    def __init__(self) -> None:
        self._by_term: dict[str, array[int]] = {}
        self._entries = 0

    @property
    def nbytes(self) -> int:
        """An estimate of the memory held."""
        return _ENTRY_BYTES * self._entries + _TERM_BYTES * len(self._by_term)

    def find(self, wanted: Sequence[str]) -> Rows:
        """Return three lines: a term's place in `wanted`, a row that has it, and its count."""
        found = [self._by_term.get(term, b"") for term in wanted]
        entries = np.empty((3, sum(map(len, found)) // 2), np.intp)
        entries[0] = np.arange(len(found)).repeat([len(pairs) // 2 for pairs in found])
        entries[1:] = np.frombuffer(b"".join(found), np.intc).reshape(-1, 2).T
        return entries

    def extend(self, stated: list[list[str]], asked: list[list[str]], group: Rows) -> RowTerms:
        """Add the last rows of `group`, given the terms of their statements and questions."""
        size, first_row = len(stated), len(group) - len(stated)
        names, term, row, counts = _count(stated, asked)
        starts = np.flatnonzero(np.diff(term, prepend=-1))
        pairs = np.column_stack([first_row + row, counts]).astype(np.intc)
        previous = np.roll(pairs[:, 0], 1)
        previous[starts] = self._append(names, np.append(starts, len(term)), pairs)
        is_new = (previous < 0) | (group[previous] != group[first_row + row])
        wording = np.zeros(size, np.int64)
        np.add.at(wording, row, np.fromiter(map(hash, names), np.int64)[term])
        novelty = np.bincount(row, is_new, size) / np.maximum(np.bincount(row, minlength=size), 1)
        return RowTerms(wording, novelty, np.bincount(row, abs(counts), size))

    def _append(self, names: list[str], bounds: Rows, pairs: NDArray[np.intc]) -> list[int]:
        """Give each term its pairs, and return the row that had it last before, or -1."""
        data, offsets, last_rows = pairs.tobytes(), (bounds * 2 * pairs.itemsize).tolist(), []
        for name, start, end in zip(names, offsets, offsets[1:], strict=False):
            if (posting := self._by_term.get(name)) is None:
                self._by_term[name] = array("i", data[start:end])
                last_rows.append(-1)
            else:
                last_rows.append(posting[-2])
                posting.frombytes(data[start:end])
        self._entries += len(pairs)
        return last_rows


def _count(stated: list[list[str]], asked: list[list[str]]) -> tuple[list[str], Rows, Rows, Rows]:
    """Return the distinct terms, and the term, row and count of each entry, ordered by term."""
    size, uses = len(stated), list(chain(*stated, *asked))
    numbers = dict(zip(dict.fromkeys(uses), count()))
    rows = np.tile(np.arange(size), 2).repeat(list(map(len, chain(stated, asked))))
    cells = size * np.fromiter(map(numbers.__getitem__, uses), np.intp, len(uses)) + rows
    cells, first_use, counts = np.unique(cells, return_index=True, return_counts=True)
    is_stated = first_use < sum(map(len, stated))
    return list(numbers), cells // size, cells % size, np.where(is_stated, counts, -counts)
