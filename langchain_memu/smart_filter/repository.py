"""Writing pairs to the store, and finding every one that a reader may see."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime
from itertools import chain

from langchain_memu.domain.errors import InputError
from langchain_memu.domain.records import Pair
from langchain_memu.domain.scope import Filter, Scope
from langchain_memu.domain.text import digest
from langchain_memu.models.embedder import Vectors
from langchain_memu.smart_filter.access import Reader
from langchain_memu.smart_filter.options import Exchange, Verdict
from langchain_memu.store.chroma.rows import Stored
from langchain_memu.store.chroma.table import batches
from langchain_memu.store.index.index import Index
from langchain_memu.store.index.pairs import Matches
from langchain_memu.store.partitions import SHARED_PAIRS, pair_shelf
from langchain_memu.store.store import Store

_STREAMED_PAIRS = 500
_MOST_OWNERS_INDEXED = 8
_ID_CHARS = 32


class UnknownPairError(InputError):
    """The scope has no pair with an id."""


def add(store: Store, scope: Scope, exchange: Exchange, created_at: datetime) -> Pair:
    """Store a new pair."""
    # A random id, since one made from the content would let others test who asked a shared pair.
    pair = Pair(id=uuid.uuid4().hex, scope=scope, created_at=created_at, **exchange.model_dump())
    store.commit([Stored(pair, store.embedder.documents([pair.query])[0])])
    return pair


def review(store: Store, scope: Filter, memory_id: object, verdict: Verdict) -> Pair:
    """Record a verdict on a pair, which moves it to the shelf that it now belongs on."""
    owner_field = store.connection.owner_field
    owner = _find(store, scope, memory_id)[0].scope[owner_field]
    with store.writing({owner_field: owner}):
        old, vectors = _find(store, scope, memory_id)  # It may have been forgotten meanwhile.
        correction = verdict.corrected_response or old.corrected_response
        new = replace(
            old,
            quality_score=verdict.quality_score,
            corrected_response=None if correction == old.response else correction,
            shared=verdict.share,
        )
        with _unmoving(store, [owner] if new.shared != old.shared else []):
            store.commit([Stored(new, vectors)], [old] if new.shared != old.shared else [])
    return new


def owned(store: Store, scope: Filter) -> list[Pair]:
    """Return the pairs inside a scope, oldest first."""
    store.connection.check_usable()
    pairs = [pair for pair, _ in store.scan(scope, kind="pair") if isinstance(pair, Pair)]
    return sorted(pairs, key=lambda pair: pair.created_at)


def matches(store: Store, reader: Reader, query: Vectors) -> Iterator[Matches]:
    """Compare a query with all of a reader's own pairs and all that are shared with them."""
    store.connection.check_usable()
    owners = reader.own.values(store.connection.owner_field)
    parts: list[Iterable[Matches | None]] = []
    if owners is None or len(owners) > _MOST_OWNERS_INDEXED:
        private = (
            stored
            for stored in store.scan(reader.own, vectors=True, kind="pair")
            if isinstance(stored.record, Pair) and not stored.record.shared
        )
        parts.append(_streamed(private, query, reader.own.admits))
        owners = frozenset()
    with _unmoving(store, owners):
        parts += [_on_shelf(store, pair_shelf(o), query, reader.own.admits) for o in owners]
        parts.append(_on_shelf(store, SHARED_PAIRS, query, reader.is_offered))
    return (found for found in chain(*parts) if found is not None)


def _on_shelf(
    store: Store, shelf: str, query: Vectors, admits: Callable[[Scope], bool]
) -> Iterable[Matches | None]:
    if (index := store.cache.get((shelf,))) is None:
        return _streamed(store.scan(Filter(), vectors=True, shelf=shelf), query, admits)
    with index.lock:
        return [index.pairs.match(query, admits)]


def _streamed(
    pairs: Iterable[Stored], query: Vectors, admits: Callable[[Scope], bool]
) -> Iterator[Matches | None]:
    for batch in batches(pairs, _STREAMED_PAIRS):
        index = Index()
        index.apply(batch)
        yield index.pairs.match(query, admits)


def _unmoving(store: Store, owners: Iterable[str]) -> AbstractContextManager[None]:
    """Keep the owners' pairs from changing shelves, when a read could find one on neither.

    It is a lock of its own, so that a read waits neither for `memorize` nor for other users.
    """
    return store.cache.locked(digest("moving pairs", owner) for owner in owners)


def _find(store: Store, scope: Filter, memory_id: object) -> tuple[Pair, Vectors | None]:
    store.connection.check_usable()
    if isinstance(memory_id, str) and memory_id.isprintable() and len(memory_id) == _ID_CHARS:
        for record, vectors in store.get([memory_id], scope, vectors=True):
            if isinstance(record, Pair):
                return record, vectors
    raise UnknownPairError(
        f"This user has no pair with the memory_id {memory_id!r:.60}. "
        "Pass the id that adding the pair returned, and the user_id of whoever asked."
    )
