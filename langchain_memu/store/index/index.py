"""The in-memory index of one or more partitions."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any, Protocol

from langchain_memu.domain.records import Forgotten, Item, Mark, Record, Summary
from langchain_memu.domain.scope import Scope
from langchain_memu.models.embedder import Vectors
from langchain_memu.ranking.corpus import Column, Corpus
from langchain_memu.store.chroma.rows import Stored
from langchain_memu.store.index.facts import Facts
from langchain_memu.store.index.order import ListOrder
from langchain_memu.store.index.pairs import Pairs
from langchain_memu.store.index.statements import Statements

_EMPTY_BYTES = 8_000
_RECORD_BYTES = 1_100


class Lookup(Protocol):
    """The records of one kind, arranged for reading. A kind that is read only by id needs none."""

    def add(self, record: Any, vectors: Vectors | None, /) -> None: ...
    def remove(self, record: Any, /) -> None: ...


class _SummariesById(dict[str, Summary]):
    def add(self, summary: Summary, _: Vectors | None) -> None:
        self[summary.id] = summary

    def remove(self, summary: Summary) -> None:
        del self[summary.id]


class _ForgottenByResource(dict[str, dict[str, Forgotten]]):
    def add(self, record: Forgotten, _: Vectors | None) -> None:
        self.setdefault(record.resource_id, {})[record.id] = record

    def remove(self, record: Forgotten) -> None:
        del self[record.resource_id][record.id]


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
        """For each category, its rows and how typical of it each is."""
        self.is_fact = Column("?")
        self.was_read = Column("?")
        """Whether a chat model has read the row's message for facts."""
        self.unread: dict[str, Item] = {}
        """The messages and passages that a model has yet to read, but for the assistant's."""
        self.edited: dict[str, Item] = {}
        """The items that have earlier texts."""
        self.facts = Facts()
        self.statements = Statements(self.corpus, self.rows.get)
        self.order = ListOrder(self.corpus)
        self.pairs = Pairs()
        self.summaries = _SummariesById()
        self._forgotten = _ForgottenByResource()
        self._lookups: dict[str, Lookup] = {
            "pair": self.pairs,
            "summary": self.summaries,
            "forgotten": self._forgotten,
        }
        self._scope_numbers: dict[tuple[tuple[str, str], ...], int] = {}

    @property
    def nbytes(self) -> int:
        """An estimate of the memory held."""
        columns = self.corpus.nbytes + self.pairs.nbytes + self.statements.nbytes
        return _EMPTY_BYTES + columns + _RECORD_BYTES * len(self.records)

    @property
    def is_mostly_deleted(self) -> bool:
        """Whether so many rows were removed that loading afresh is worth it."""
        return len(self.corpus) > 2 * len(self.rows) + 100 or self.pairs.is_mostly_deleted

    def item(self, item_id: str) -> Item | None:
        """Return the item with an id, in any scope."""
        return self.corpus.item(self.rows[item_id]) if item_id in self.rows else None

    def with_edits(self, edit_ids: Collection[str]) -> list[Item]:
        """Return the items, in any scope, that have an earlier text with one of these ids."""
        return [i for i in self.edited.values() if any(edit.id in edit_ids for edit in i.edits)]

    def tail(self, resource_id: str, count: int, forgotten: dict[str, Mark]) -> list[Mark]:
        """Return the last `count` messages of a resource, counting its `forgotten` ones."""
        items = (self.corpus.item(row) for _, _, row in self.corpus.thread(resource_id)[-count:])
        marks = {item.id: Mark(item.position, item.id, item.digest) for item in items}
        return sorted((forgotten | marks).values())[-count:]

    def forgotten(self, resource_id: str) -> dict[str, Mark]:
        """Return the forgotten messages of a resource, by id."""
        return {mark.id: mark for r in self.forgotten_records(resource_id) for mark in r.marks}

    def forgotten_records(self, resource_id: str) -> list[Forgotten]:
        """Return the records that name a resource's forgotten messages."""
        return list(self._forgotten.get(resource_id, {}).values())

    def apply(self, put: Iterable[Stored], delete: Iterable[str] = ()) -> None:
        """Remove, add and replace records in place."""
        with self.lock:
            for record_id in delete:
                self._remove(record_id)
            for record, vectors in put:
                if (old := self.records.get(record.id)) != record:
                    self._put(record, vectors, old)

    def _put(self, record: Record, vectors: Vectors | None, old: Record | None) -> None:
        if (
            isinstance(old, Item)
            and isinstance(record, Item)
            and replace(old, extracted=record.extracted) == record
        ):
            self.corpus.replace(self.rows[record.id], record)
            self.was_read.values[self.rows[record.id]] = record.is_verbatim and record.extracted
        else:
            self._remove(record.id)
            if isinstance(record, Item):
                self._add_item(record, vectors)
            elif record.kind in self._lookups:
                self._lookups[record.kind].add(record, vectors)
        self.records[record.id] = record
        if isinstance(record, Item):
            self.unread.pop(record.id, None)
            if record.is_verbatim and not record.extracted and record.role != "assistant":
                self.unread[record.id] = record
            if record.edits:
                self.edited[record.id] = record

    def _remove(self, record_id: str) -> None:
        record = self.records.pop(record_id, None)
        if isinstance(record, Item):
            self.corpus.remove(self.rows.pop(record_id))
            self.unread.pop(record_id, None)
            self.edited.pop(record_id, None)
            if not record.is_verbatim:
                self.facts.remove(record)
        elif record and record.kind in self._lookups:
            self._lookups[record.kind].remove(record)

    def _add_item(self, item: Item, vectors: Vectors | None) -> None:
        row = self.rows[item.id] = self.corpus.add(item, vectors)
        self.is_fact.append(not item.is_verbatim)
        self.was_read.append(item.is_verbatim and item.extracted)
        if not item.is_verbatim:
            self.facts.add(item)
        number = self._scope_numbers.setdefault(tuple(item.scope.items()), len(self.scopes))
        if number == len(self.scopes):
            self.scopes.append(item.scope)
        self.scope_of.append(number)
        for name, fit in item.categories.items():
            rows, fits = self.members[name]
            rows.append(row)
            fits.append(fit)
