"""Writing pairs to the store, and finding every one that a reader may see."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import chain

from langchain_core.utils.iter import batch_iterate

from langchain_memu.domain.errors import InputError, shown
from langchain_memu.domain.records import SHARED_PAIRS, Pair, pair_partition
from langchain_memu.domain.scope import Filter, Scope
from langchain_memu.models.embedder import Vectors
from langchain_memu.smart_filter.access import Reader
from langchain_memu.smart_filter.options import Exchange, PairReview
from langchain_memu.store import Index, Matches, Revised, Store, Stored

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


def add_review(store: Store, scope: Filter, memory_id: object, review: PairReview) -> Pair:
    """Record a review. Sharing or withdrawing a pair moves it to another partition."""
    owner = _find(store, scope, memory_id)[0].scope[store.owner_field]
    with store.writing({store.owner_field: owner}):
        old, vectors = _find(store, scope, memory_id)  # It may have been forgotten meanwhile.
        correction = review.corrected_response or old.corrected_response
        new = replace(
            old,
            quality_score=review.quality_score,
            corrected_response=None if correction == old.response else correction,
            shared=review.share,
        )
        with store.sharing_lock([owner] if new.shared != old.shared else []):
            store.commit([Revised(new, vectors)], [new.elsewhere()])
    return new


def owned(store: Store, scope: Filter) -> list[Pair]:
    """Return the pairs inside a scope, oldest first."""
    pairs = [pair for pair, _ in store.scan(scope, kind="pair") if isinstance(pair, Pair)]
    return sorted(pairs, key=lambda pair: pair.created_at)


def matches(store: Store, reader: Reader, query: Vectors) -> Iterator[Matches]:
    """Compare a query with all of a reader's own pairs and all that are shared with them."""
    owners = reader.own.values(store.owner_field)
    parts: list[Iterable[Matches | None]] = []
    if owners is None or len(owners) > _MOST_OWNERS_INDEXED:
        private = (
            stored
            for stored in store.scan(reader.own, vectors=True, kind="pair")
            if isinstance(stored.record, Pair) and not stored.record.shared
        )
        parts.append(_streamed(private, query, reader.own.admits))
        owners = frozenset()
    with store.sharing_lock(owners):
        parts += [_in_partition(store, pair_partition(o), query, reader.own.admits) for o in owners]
        parts.append(_in_partition(store, SHARED_PAIRS, query, reader.may_see_shared))
    return (found for found in chain(*parts) if found is not None)


def _in_partition(
    store: Store, partition: str, query: Vectors, admits: Callable[[Scope], bool]
) -> Iterable[Matches | None]:
    if (index := store.cached_partition(partition)) is None:
        return _streamed(store.scan_partition(partition), query, admits)
    with index.lock:
        return [index.pairs.match(query, admits)]


def _streamed(
    pairs: Iterable[Stored], query: Vectors, admits: Callable[[Scope], bool]
) -> Iterator[Matches | None]:
    for batch in batch_iterate(_STREAMED_PAIRS, pairs):
        index = Index()
        index.apply(batch)
        yield index.pairs.match(query, admits)


def _find(store: Store, scope: Filter, memory_id: object) -> tuple[Pair, Vectors | None]:
    is_id = isinstance(memory_id, str) and memory_id.isprintable() and len(memory_id) == _ID_CHARS
    for record, vectors in store.get([str(memory_id)] if is_id else [], scope, vectors=True):
        if isinstance(record, Pair):
            return record, vectors
    raise UnknownPairError(
        f"This user has no pair with the memory_id {shown(memory_id, 60)}. "
        "Pass the id that adding the pair returned, and the user_id of whoever asked."
    )
