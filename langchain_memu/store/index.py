"""The in-process index of a shelf. It is derived from Chroma and can be dropped at any time."""

import threading
from collections import defaultdict
from collections.abc import Iterable

from langchain_memu.ranking.corpus import Column, Corpus
from langchain_memu.records import Item, Record
from langchain_memu.scope import Scope
from langchain_memu.store.rows import Stored

_EMPTY_BYTES = 8_000
_RECORD_BYTES = 1_100


class Index:
    """Records by id, and items as rows of a `Corpus`. Hold `lock` while reading it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.records: dict[str, Record] = {}
        self.corpus = Corpus()
        self.rows: dict[str, int] = {}
        self.scopes: list[Scope] = []
        self.scope_of = Column("p")
        """For each row, its place in `scopes`."""
        self.members: defaultdict[str, tuple[Column, Column]] = defaultdict(
            lambda: (Column("p"), Column("f"))
        )
        """For each category, its rows and how well each stands for it."""
        self._scope_numbers: dict[tuple[tuple[str, str], ...], int] = {}

    @property
    def nbytes(self) -> int:
        """An estimate of the memory held."""
        return _EMPTY_BYTES + self.corpus.nbytes + _RECORD_BYTES * len(self.records)

    @property
    def is_mostly_holes(self) -> bool:
        """Whether so many rows were removed that loading afresh is worth it."""
        return len(self.corpus) > 2 * len(self.rows) + 100

    def item(self, item_id: str) -> Item | None:
        """Return the item with an id, in any scope."""
        return self.corpus.item(self.rows[item_id]) if item_id in self.rows else None

    def tail(self, resource_id: str, count: int) -> list[Item]:
        """Return the last `count` verbatim items of a resource."""
        return [self.corpus.item(row) for _, _, row in self.corpus.thread(resource_id)[-count:]]

    def apply(self, put: Iterable[Stored], delete: Iterable[str] = ()) -> None:
        """Remove, add and replace records in place."""
        with self.lock:
            for record_id in delete:
                self._remove(record_id)
            for record, vectors in put:
                if self.records.get(record.id) == record:
                    continue
                self._remove(record.id)
                self.records[record.id] = record
                if isinstance(record, Item):
                    self._file(record, self.corpus.add(record, vectors))

    def _file(self, item: Item, row: int) -> None:
        self.rows[item.id] = row
        number = self._scope_numbers.setdefault(tuple(item.scope.items()), len(self.scopes))
        if number == len(self.scopes):
            self.scopes.append(item.scope)
        self.scope_of.append(number)
        for name, fit in item.categories.items():
            rows, fits = self.members[name]
            rows.append(row)
            fits.append(fit)

    def _remove(self, record_id: str) -> None:
        self.records.pop(record_id, None)
        if (row := self.rows.pop(record_id, None)) is not None:
            self.corpus.remove(row)
