"""The store that services share: Chroma, its embedder and its indexes."""

import math
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from langchain_memu.domain.config import DatabaseConfig, StoreConfig
from langchain_memu.domain.errors import ConfigError
from langchain_memu.domain.records import Item, Record
from langchain_memu.domain.scope import Filter, Scope
from langchain_memu.models.embedder import Embedder, Vectors
from langchain_memu.store.chroma.connection import Connection
from langchain_memu.store.chroma.rows import PART_MARK, Stored, matching
from langchain_memu.store.chroma.signature import Signature
from langchain_memu.store.chroma.table import Table, batches
from langchain_memu.store.commit.erasure import copy_rows, sweep
from langchain_memu.store.commit.records import RecordStore
from langchain_memu.store.index.cache import IndexCache
from langchain_memu.store.index.index import Index
from langchain_memu.store.locks import SharedLock
from langchain_memu.store.partitions import SHARED_PAIRS, memory_shelf, shelf_of

_MOST_OWNERS_INDEXED = 8
_CONCURRENT_COMMITS = 10
_ABANDONED_AFTER_SECONDS = 3600
_NEAREST = 299

_directories: dict[tuple[int, Path], "Store"] = {}
# Reentrant, because the garbage collector may release a store while another is being opened.
_registry = threading.RLock()


class Store:
    """One memory. Opaque to users, who only pass it between services."""

    def __init__(self, config: DatabaseConfig, embedder: Embedder, owner_field: str) -> None:
        self._users = 1
        self._commits = SharedLock(_CONCURRENT_COMMITS)
        self._embedder = embedder
        self.connection = Connection(config.metadata_store, owner_field)
        table = Table(self.connection.request, self.connection.batch_size)
        self.ledger = RecordStore(table, self._shelf_of)
        self.cache = IndexCache(
            self.ledger,
            int(config.index_budget_mb * 2**20),
            has_other_writers=self.connection.has_other_writers,
        )
        try:
            self.check_owner(owner_field)
            self.signature = Signature(table, embedder)
        except BaseException:
            self.connection.close()
            raise

    def __repr__(self) -> str:
        return f"<store in {self.connection.place}>"

    @classmethod
    def open(cls, config: DatabaseConfig, embedder: Embedder, owner_field: str) -> "Store":
        """Open a store, or join the one that this process has open in the same directory."""
        where = config.metadata_store
        if where.path is None:
            return cls(config, embedder, owner_field)
        if where.collection != StoreConfig().collection:
            raise ConfigError("A directory holds one memory. Use another path, not a collection.")
        path = where.path.expanduser().resolve()
        with _registry:
            if (store := _directories.get((os.getpid(), path))) is None:
                where = where.model_copy(update={"path": path})
                store = cls(
                    config.model_copy(update={"metadata_store": where}), embedder, owner_field
                )
                _directories[os.getpid(), path] = store
                return store
            store.signature.accept(embedder)
            return store.join(owner_field)

    def join(self, owner_field: str) -> "Store":
        """Count one more user."""
        with _registry:
            self.connection.check_usable()
            self.check_owner(owner_field)
            self._users += 1
        return self

    def release(self) -> None:
        """Count one user less, and close the store after the last."""
        with _registry:
            self._users -= 1
            if self._users == 0:
                for key in [key for key, store in _directories.items() if store is self]:
                    del _directories[key]
                self.connection.close()

    def check_owner(self, owner_field: str) -> None:
        """Raise `ConfigError` unless the store's records are owned by `owner_field`."""
        if owner_field != (stored := self.connection.owner_field):
            raise ConfigError(
                f"This store's memories are owned by {stored}, not {owner_field}. "
                f"Declare {stored} as the first field of the scope model."
            )

    @property
    def embedder(self) -> Embedder:
        """The embedder, checked against the one that wrote the store."""
        self.connection.check_usable()
        self.signature.verify()
        return self._embedder

    @property
    def is_remote(self) -> bool:
        """Whether Chroma is reached by URL or through a given client, so others may write too."""
        return self.connection.has_other_writers

    def ping(self) -> None:
        """Read one row from Chroma, raising `StoreError` if that fails."""
        self.ledger.revisions([SHARED_PAIRS])

    def writing(self, scope: Scope) -> AbstractContextManager[None]:
        """Hold off this process's other writers for one owner, to read and then commit."""
        self.connection.check_usable()
        return self.cache.locked([memory_shelf(scope[self.connection.owner_field])])

    def commit(self, put: Sequence[Stored] = (), delete: Sequence[Record] = ()) -> None:
        """Write and remove records, as one `Change` unless they are on very many shelves."""
        self.connection.check_usable()
        shelves = set(map(self._shelf_of, (*(stored.record for stored in put), *delete)))
        # Every batch carries a row for each shelf, and needs room for records too.
        if len(shelves) > self.connection.batch_size // 2:
            ids = dict.fromkeys([*(stored.record.id for stored in put), *(r.id for r in delete)])
            for some in map(set, batches(ids, self.connection.batch_size // 4)):
                self.commit(
                    [s for s in put if s.record.id in some], [r for r in delete if r.id in some]
                )
        elif shelves:
            # Shelves first, as everywhere: a thread waiting for one must not hold up a purge.
            with self.cache.locked(shelves), self._commits.shared():
                self.cache.commit(put, delete, self.signature.sign())

    def purge(self) -> None:
        """Delete what no record owns, and rewrite an embedded store's files without it."""
        self.connection.check_usable()
        # With no other process, no write is running, whatever the clock says.
        idle_seconds = _ABANDONED_AFTER_SECONDS if self.connection.has_other_writers else -math.inf
        with self._commits.alone():
            sweep(self.ledger.table, idle_seconds=idle_seconds)
            self.connection.rewrite(partial(copy_rows, batch_size=self.connection.batch_size))
            self.cache.clear()

    def get(self, ids: Iterable[str], scope: Filter, *, vectors: bool = False) -> list[Stored]:
        """Return those of the records that exist inside `scope`."""
        found = self.ledger.get(ids, vectors=vectors)
        return [stored for stored in found if scope.admits(stored.record.scope)]

    def revised(self, changes: Mapping[str, Mapping[str, Any]]) -> list[Stored]:
        """Return the records with these ids, with fields changed and vectors kept, to commit."""
        found = self.ledger.get(changes, vectors=True)
        return [Stored(replace(record, **changes[record.id]), vectors) for record, vectors in found]

    def scan(self, scope: Filter, *, vectors: bool = False, **equal: Any) -> Iterator[Stored]:
        """Yield the records inside `scope` that have the given metadata."""
        for stored in self.ledger.scan(matching(scope, **equal), vectors=vectors):
            if scope.admits(stored.record.scope):
                yield stored

    def cached_index(self, scope: Filter) -> Index | None:
        """Return the index of the scope's owners, unless they are many or outgrow the budget."""
        self.connection.check_usable()
        owners = scope.values(self.connection.owner_field)
        if owners is None or len(owners) > _MOST_OWNERS_INDEXED:
            return None
        return self.cache.get(tuple(sorted(map(memory_shelf, owners))))

    def forgotten(self, scope: Filter, **equal: Any) -> Iterator[Stored]:
        """Yield the `Forgotten` records of a scope, which `scan` finds only for `ALL_SCOPES`."""
        return self.scan(scope.masked(), kind="forgotten", **equal)

    def index(self, scope: Filter, resources: list[str] | None = None, **equal: Any) -> Index:
        """Return an index with at least the scope's items of some resources, or with some metadata.

        It is for looking records up. One that is not cached has no vectors to rank by.
        """
        if (index := self.cached_index(scope)) is None:
            index = Index()
            parts: list[dict[str, Any]] = (
                [{}] if resources is None else [{"resource": r} for r in batches(resources, 100)]
            )
            for part in parts:
                index.apply(self.scan(scope, kind=["item", "resource"], **part, **equal))
                index.apply(self.forgotten(scope, **part))
            self._add_context(index, vectors=False)
        return index

    def index_near(self, vectors: Vectors, scope: Filter, **equal: Any) -> Index:
        """Index only the items that Chroma's own filtered search finds nearest to `vectors`."""
        index, where = Index(), matching(scope, kind="item", **equal)
        for vector in vectors if self.signature.size else ():
            rows = self.ledger.table.nearest(vector, where, _NEAREST // len(vectors) + 1)
            index.apply(
                self.get((row.partition(PART_MARK)[0] for row in rows), scope, vectors=True)
            )
        self._add_context(index, vectors=True)
        return index

    def _add_context(self, index: Index, *, vectors: bool) -> None:
        """Add to part of a shelf what is needed to describe it and tell which facts are current."""
        items = [record for record in index.records.values() if isinstance(record, Item)]
        for shelves in batches({self._shelf_of(item) for item in items}, _MOST_OWNERS_INDEXED**2):
            linked = list(self.scan(Filter(), vectors=vectors, shelf=shelves, linked=True))
            facts = [fact for fact, _ in linked if isinstance(fact, Item)]
            claims = {claim for fact in facts for claim in (fact.claim, *fact.conflicts)}
            index.apply(linked + self.ledger.get(claims, vectors=vectors))
            index.apply(self.scan(Filter(), shelf=shelves, kind="summary"))
        resources = {r.resource_id for r in index.records.values() if isinstance(r, Item)}
        index.apply(self.ledger.get(resources - index.records.keys()))

    def _shelf_of(self, record: Record) -> str:
        return shelf_of(record, self.connection.owner_field)
