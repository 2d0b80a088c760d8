"""The in-memory index of one or more partitions."""

import threading
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace
from typing import Any, Protocol

from langchain_memu.domain.expiry import Expiry
from langchain_memu.domain.records import Forgotten, Item, Mark, Record, Summary
from langchain_memu.domain.scope import Scope
from langchain_memu.models.embedder import Vectors
from langchain_memu.ranking.columns import Column
from langchain_memu.ranking.corpus import Corpus
from langchain_memu.store.chroma.rows import Stored
from langchain_memu.store.index.facts import Facts
from langchain_memu.store.index.fields import Fields
from langchain_memu.store.index.order import ListOrder
from langchain_memu.store.index.pairs import Pairs
from langchain_memu.store.index.statements import Statements

_EMPTY_BYTES = 8_000
_RECORD_BYTES = 1_100
_CACHED_VIEWS = 4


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
        self.fields = Fields(self.corpus, self.records)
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
        self._view_caches: dict[Hashable, dict[object, Any]] = {}
        self._expired: tuple[list[int], frozenset[str]] = [], frozenset()
        self.is_partial = False
        """Whether it was built for one call, and may lack some of its owners' records."""
        self.version = 0
        """Goes up whenever an item is added, changed or removed."""

    @property
    def nbytes(self) -> int:
        """An estimate of the memory held."""
        columns = self.corpus.nbytes + self.pairs.nbytes + self.statements.nbytes
        columns += self.fields.nbytes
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

    def expired(self, expiry: Expiry) -> frozenset[str]:
        """Return the ids of the items that have expired, and of the facts derived from them."""
        if (rows := self.fields.expired(expiry)) != self._expired[0]:
            ids = [self.corpus.item(row).id for row in rows]
            derived = (self.facts.find(by, one) for one in ids for by in ("source", "context"))
            self._expired = rows, frozenset(ids).union(*derived)
        return self._expired[1]

    def view_cache(self, key: Hashable) -> dict[object, Any]:
        """Return where views that see the same keep what they work out, until an item changes."""
        if key not in self._view_caches and len(self._view_caches) >= _CACHED_VIEWS:
            del self._view_caches[next(iter(self._view_caches))]
        return self._view_caches.setdefault(key, {})

    def apply(self, put: Iterable[Stored], delete: Iterable[str] = ()) -> None:
        """Remove, add and replace records in place."""
        latest = {stored.record.id: stored for stored in put}
        with self.lock:
            for record_id in delete:
                self._remove(record_id)
            new_items: list[Item] = []
            for record, vectors in latest.values():
                if (old := self.records.get(record.id)) == record:
                    continue
                if isinstance(record, Item) and _differs_only_in_extracted(old, record):
                    self._mark_extracted(record)
                else:
                    self._remove(record.id)
                    if isinstance(record, Item):
                        new_items.append(record)
                    elif record.kind in self._lookups:
                        self._lookups[record.kind].add(record, vectors)
                self._register(record)
            if new_items:
                self._add_items(new_items, [latest[item.id].vectors for item in new_items])

    def spill_vectors(self) -> bool:
        """Move the items' vectors out of memory, to a memory-mapped file that has no name.

        Returns `False` if there were none left to move, or the file could not be written.
        """
        with self.lock:
            return self.corpus.vectors is not None and self.corpus.vectors.spill()

    def _items_changed(self) -> None:
        self.version += 1
        self._view_caches.clear()
        self._expired = [], frozenset()

    def _mark_extracted(self, item: Item) -> None:
        self.corpus.replace(self.rows[item.id], item)
        self.was_read.values[self.rows[item.id]] = item.is_verbatim and item.extracted

    def _register(self, record: Record) -> None:
        self.records[record.id] = record
        if isinstance(record, Item):
            self._items_changed()
            self.unread.pop(record.id, None)
            if record.is_verbatim and not record.extracted and record.role != "assistant":
                self.unread[record.id] = record
            if record.edits:
                self.edited[record.id] = record

    def _remove(self, record_id: str) -> None:
        record = self.records.pop(record_id, None)
        if isinstance(record, Item):
            self._items_changed()
            self.corpus.remove(self.rows.pop(record_id))
            self.unread.pop(record_id, None)
            self.edited.pop(record_id, None)
            if not record.is_verbatim:
                self.facts.remove(record)
        elif record and record.kind in self._lookups:
            self._lookups[record.kind].remove(record)

    def _add_items(self, items: list[Item], vectors: list[Vectors | None]) -> None:
        members: defaultdict[str, dict[int, float]] = defaultdict(dict)
        for row, item in zip(self.corpus.extend(items, vectors), items, strict=True):
            self.rows[item.id] = row
            if not item.is_verbatim:
                self.facts.add(item)
            for name, fit in item.categories.items():
                members[name][row] = fit
        self.fields.extend(items)
        self.is_fact.extend([not item.is_verbatim for item in items])
        self.was_read.extend([item.extracted and item.is_verbatim for item in items])
        self.scope_of.extend([self._scope_number(item.scope) for item in items])
        for name, fit_by_row in members.items():
            rows, fits = self.members[name]
            rows.extend(list(fit_by_row))
            fits.extend(list(fit_by_row.values()))

    def _scope_number(self, scope: Scope) -> int:
        number = self._scope_numbers.setdefault(tuple(scope.items()), len(self.scopes))
        if number == len(self.scopes):
            self.scopes.append(scope)
        return number


def _differs_only_in_extracted(old: Record | None, item: Item) -> bool:
    return isinstance(old, Item) and replace(old, extracted=item.extracted) == item
