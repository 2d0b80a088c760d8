"""The order in which an index's items are listed."""

import numpy as np

from langchain_memu.ranking.columns import Mask, Rows
from langchain_memu.ranking.corpus import Corpus


class ListOrder:
    """Sorts rows oldest first. Each item is read once, and the last order is kept for paging."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._resource_numbers: dict[str, int] = {}
        self._keys = np.empty((0, 3), np.intp)
        """For each row, its resource's number, its position, and whether it is a fact."""
        self._visible: Mask = np.empty(0, bool)
        self._rows: Rows = np.empty(0, np.intp)

    def items(self, visible: Mask) -> Rows:
        """Return the visible rows by time, then by their resource's arrival, then by position."""
        if not np.array_equal(visible, self._visible):
            self._read_new_rows()
            rows = np.flatnonzero(visible)
            resource, position, is_fact = self._keys[rows].T
            _, first, inverse = np.unique(resource, return_index=True, return_inverse=True)
            keys = is_fact, position, first[inverse], self._corpus.said_at.values[rows]
            self._visible, self._rows = visible, rows[np.lexsort(keys)]
        return self._rows

    def resources(self, visible: Mask) -> Rows:
        """Return the first of `items` in each resource."""
        rows = self.items(visible)
        return rows[np.sort(np.unique(self._keys[rows, 0], return_index=True)[1])]

    def _read_new_rows(self) -> None:
        known, numbers = len(self._keys), self._resource_numbers
        keys = np.zeros((len(self._corpus) - known, 3), np.intp)
        for at in np.flatnonzero(self._corpus.alive.values[known:]).tolist():
            item = self._corpus.item(known + at)
            resource = numbers.setdefault(item.resource_id, len(numbers))
            keys[at] = resource, item.position, not item.is_verbatim
        self._keys = np.concatenate([self._keys, keys])
