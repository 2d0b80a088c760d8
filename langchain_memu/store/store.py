"""`Store`, through which every other package reads and writes records."""

import math
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from heapq import nlargest
from pathlib import Path
from typing import Any

from langchain_core.utils.iter import batch_iterate

from langchain_memu.domain.config import DatabaseConfig, StoreConfig
from langchain_memu.domain.errors import ConfigError
from langchain_memu.domain.records import (
    SHARED_PAIRS,
    STANDALONE_KINDS,
    Forgotten,
    Item,
    Record,
    memory_partition,
)
from langchain_memu.domain.scope import Filter, Scope
from langchain_memu.domain.text import digest
from langchain_memu.models.embedder import Embedder, Vectors
from langchain_memu.store.chroma.connection import Connection, SharedLock
from langchain_memu.store.chroma.copying import copy_rows
from langchain_memu.store.chroma.rows import PART_MARK, PARTITION, Revised, Stored, where_clause
from langchain_memu.store.chroma.signature import EmbedderSignature
from langchain_memu.store.chroma.table import Table
from langchain_memu.store.commit.erasure import sweep
from langchain_memu.store.commit.records import RecordStore
from langchain_memu.store.index.cache import IndexCache
from langchain_memu.store.index.index import Index
from langchain_memu.store.migration import migrate

_MOST_OWNERS_INDEXED = 8
_CONCURRENT_COMMITS = 1000
_ABANDONED_AFTER_SECONDS = 3600
_NEAREST = 299

_directories: dict[tuple[int, Path], "Store"] = {}
# Reentrant, because the garbage collector may release a store while another is being opened.
_registry = threading.RLock()


class Store:
    """One Chroma collection, its embedder and its indexes. Users only pass it between services.

    Records are grouped in partitions, such as one owner's memory. A partition is what is indexed,
    locked, and checked for the writes of other processes.
    """

    def __init__(self, config: DatabaseConfig, embedder: Embedder, owner_field: str) -> None:
        self._users = 1
        self._commits = SharedLock(_CONCURRENT_COMMITS)
        self._connection = Connection(config.metadata_store, owner_field, embedder)
        self.owner_field = owner_field
        self.is_remote = self._connection.is_remote
        """Whether Chroma is reached by URL or through a given client, so others may write too."""
        self._table = Table(self._connection.request, self._connection.batch_size)
        self._records = RecordStore(self._table, owner_field, is_shared=self.is_remote)
        budget = int(config.index_budget_mb * 2**20)
        self._cache = IndexCache(self._records, budget)
        try:
            self._check_owner(owner_field)
            self._signature = EmbedderSignature(self._table, embedder)
            migrate(self._connection, self._table)  # Last, so that a refused store is unchanged.
        except BaseException:
            self._connection.close()
            raise

    def __repr__(self) -> str:
        return f"<store in {self._connection.place}>"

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
                config = config.model_copy(update={"metadata_store": where})
                store = _directories[os.getpid(), path] = cls(config, embedder, owner_field)
                return store
            store._signature.check_same_model(embedder)
            return store.join(owner_field)

    def join(self, owner_field: str) -> "Store":
        """Count one more service that uses the store."""
        with _registry:
            self._connection.check_usable()
            self._check_owner(owner_field)
            self._users += 1
        return self

    def release(self) -> None:
        """Count one service less, and close the store after the last."""
        with _registry:
            self._users -= 1
            if self._users == 0:
                for key in [key for key, store in _directories.items() if store is self]:
                    del _directories[key]
                self._connection.close()

    @property
    def embedder(self) -> Embedder:
        """The embedder, checked against the one that wrote the store."""
        self._connection.check_usable()
        self._signature.verify()
        return self._signature.embedder

    def embedder_fingerprint(self) -> tuple[str | None, Vectors | None]:
        """Return the name of the embedder that wrote the store, and its vector for a fixed text."""
        return self._signature.name, self._signature.probe

    def accepts_vectors(self, fingerprint: Vectors | None) -> bool:
        """Tell whether the vectors of a store with this fingerprint can be kept in this one."""
        return self._signature.matches(fingerprint)

    def sign(self) -> None:
        """Record the embedder in a new store. That embeds, so call it before locking to commit."""
        if not self._signature.size:
            with self._commits.shared():
                self._signature.sign()

    def ping(self) -> None:
        """Read from Chroma by id, raising `StoreError` if that fails."""
        self._table.get([SHARED_PAIRS])

    def writing(self, scope: Scope) -> AbstractContextManager[None]:
        """Hold off this process's other writers for one owner, to read and then commit."""
        return self._locked([memory_partition(scope[self.owner_field])])

    def writing_records(self, records: Iterable[Record]) -> AbstractContextManager[None]:
        """Like `writing`, for the partitions of some records, which need not have an owner."""
        return self._locked(map(self._records.partition_of, records))

    def sharing_lock(self, owners: Iterable[str]) -> AbstractContextManager[None]:
        """Keep the owners' pairs from being shared or withdrawn, which changes their partition.

        Without it a read could find a pair in neither partition. It is a lock of its own, so that
        a read waits neither for `memorize` nor for other users.
        """
        return self._locked(digest("moving pairs", owner) for owner in owners)

    def commit(self, put: Sequence[Stored] = (), delete: Sequence[Record] = ()) -> None:
        """Write and remove records, atomically unless they are in very many partitions."""
        self._connection.check_usable()
        records = [*(stored.record for stored in put), *delete]
        partitions = set(map(self._records.partition_of, records))
        # Every batch carries rows for each partition, and needs room for records too.
        if len(partitions) > self._connection.batch_size // 3:
            ids = dict.fromkeys(record.id for record in records)
            for some in map(set, batch_iterate(max(self._connection.batch_size // 6, 1), ids)):
                self.commit(
                    [s for s in put if s.record.id in some], [r for r in delete if r.id in some]
                )
        elif partitions:
            # Partition locks first: a thread that waits for one must not hold up a purge.
            with self._cache.locked(partitions), self._commits.shared():
                self._cache.commit(put, delete, self._signature.sign())

    def overwrite(self, put: Sequence[Stored]) -> None:
        """Write records over any with their ids, even those that are now in another partition."""
        field, partition_of = self.owner_field, self._records.partition_of
        owners = [
            partition_of(r) if isinstance(r, Forgotten) else memory_partition(r.scope[field])
            for r, _ in put
            if field in r.scope
        ]
        latest = {stored.record.id: stored for stored in put}
        # Owners before their pairs' and entries' partitions, as in forget, to avoid a deadlock.
        with self._locked(owners):
            found = (record for record, _ in self.get(latest, Filter()))
            moved = [r for r in found if partition_of(r) != partition_of(latest[r.id].record)]
            self.commit(list(latest.values()), moved)

    def purge(self) -> None:
        """Delete what no record owns, and rewrite an embedded store's files without it."""
        self._connection.check_usable()
        # With no other process, no write is running, whatever the clock says.
        idle_seconds = _ABANDONED_AFTER_SECONDS if self.is_remote else -math.inf
        with self._commits.exclusive():
            sweep(self._table, idle_seconds=idle_seconds)
            self._connection.rewrite(partial(copy_rows, batch_size=self._connection.batch_size))
            self._cache.clear()

    def get(self, ids: Iterable[str], scope: Filter, *, vectors: bool = False) -> list[Stored]:
        """Return those of the records that exist inside `scope`."""
        self._connection.check_usable()
        found = self._records.get(ids, vectors=vectors)
        return [stored for stored in found if scope.admits(stored.record.scope)]

    def revised(self, changes: Mapping[str, Mapping[str, Any]]) -> list[Stored]:
        """Return the records with these ids, with fields changed and vectors kept, to commit."""
        found = self._records.get(changes, vectors=True)
        return [
            Revised(replace(record, **changes[record.id]), vectors) for record, vectors in found
        ]

    def scan(self, scope: Filter, *, vectors: bool = False, **equal: Any) -> Iterator[Stored]:
        """Yield the records inside `scope` that have the given metadata."""
        for stored in self._records.scan(where_clause(equal, scope), vectors=vectors):
            if scope.admits(stored.record.scope):
                yield stored

    def scan_forgotten(self, scope: Filter, **equal: Any) -> Iterator[Stored]:
        """Yield the `Forgotten` records of a scope, which `scan` finds only for `ALL_SCOPES`."""
        return self.scan(scope.masked(), kind="forgotten", **equal)

    def scan_partition(self, partition: str) -> Iterator[Stored]:
        """Yield every record of one partition, with its vectors."""
        return self._records.scan(where_clause({PARTITION: partition}), vectors=True)

    def cached_index(self, scope: Filter) -> Index | None:
        """Return the index of the scope's owners, unless they are many or outgrow the budget."""
        self._connection.check_usable()
        owners = scope.values(self.owner_field)
        if owners is None or len(owners) > _MOST_OWNERS_INDEXED:
            return None
        return self._cache.get(tuple(sorted(map(memory_partition, owners))))

    def cached_partition(self, partition: str) -> Index | None:
        """Return the index of one partition, unless it outgrows the budget."""
        self._connection.check_usable()
        return self._cache.get((partition,))

    def index(self, scope: Filter, resources: list[str] | None = None, **equal: Any) -> Index:
        """Return an index with at least the scope's items of some resources, or with some metadata.

        It is for looking records up. One that is not cached has no vectors to rank by.
        """
        if (index := self.cached_index(scope)) is None:
            index = Index()
            for batch in [None] if resources is None else batch_iterate(100, resources):
                part: dict[str, Any] = {} if batch is None else {"resource": batch}
                index.apply(self.scan(scope, kind=["item", "resource"], **part, **equal))
                index.apply(self.scan_forgotten(scope, **part))
            self._add_context(index, vectors=False)
        return index

    def index_near(self, vectors: Vectors, scope: Filter, **equal: Any) -> Index:
        """Index only the items that Chroma's own filtered search finds nearest to `vectors`."""
        index, where = Index(), where_clause({"kind": "item", **equal}, scope)
        for vector in vectors if self._signature.size else ():
            rows = self._table.nearest(vector, where, _NEAREST // len(vectors) + 1)
            ids = (row.partition(PART_MARK)[0] for row in rows)
            index.apply(self.get(ids, scope, vectors=True))
        self._add_context(index, vectors=True)
        return index

    def index_among(self, vector: Vectors, ids: Iterable[str]) -> Index:
        """Like `index_near`, but of some items, all of whose vectors are read."""

        def cosine(stored: Stored) -> float:
            return -1 if stored.vectors is None else float((stored.vectors @ vector).max())

        pages = batch_iterate(self._table.page_size, ids)
        found = (stored for page in pages for stored in self._records.get(page, vectors=True))
        index = Index()
        index.apply(nlargest(_NEAREST, found, cosine))
        self._add_context(index, vectors=True)
        return index

    def owners(self) -> list[str]:
        """Return every owner who has a resource, a pair or an entry, sorted."""
        found = self.scan(Filter(), kind=["resource", *STANDALONE_KINDS])
        field = self.owner_field
        return sorted({record.scope[field] for record, _ in found if field in record.scope})

    def _add_context(self, index: Index, *, vectors: bool) -> None:
        """Add to a partial index the resources, summaries and linked facts that its items need."""
        index.is_partial = True
        items = [record for record in index.records.values() if isinstance(record, Item)]
        partitions = set(map(self._records.partition_of, items))
        for batch in batch_iterate(_MOST_OWNERS_INDEXED**2, partitions):
            within: dict[str, Any] = {PARTITION: batch}
            linked = list(self.scan(Filter(), vectors=vectors, **within, linked=True))
            facts = [fact for fact, _ in linked if isinstance(fact, Item)]
            claims = {claim for fact in facts for claim in (fact.claim, *fact.conflicts)}
            index.apply(linked + self._records.get(claims, vectors=vectors))
            index.apply(self.scan(Filter(), **within, kind="summary"))
        resources = {r.resource_id for r in index.records.values() if isinstance(r, Item)}
        index.apply(self._records.get(resources - index.records.keys()))

    def _locked(self, partitions: Iterable[str]) -> AbstractContextManager[None]:
        self._connection.check_usable()
        return self._cache.locked(partitions)

    def _check_owner(self, owner_field: str) -> None:
        if owner_field != (stored := self._connection.owner_field):
            raise ConfigError(
                f"This store's memories are owned by {stored}, not {owner_field}. "
                f"Declare {stored} as the first field of the scope model."
            )
