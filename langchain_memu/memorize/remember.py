"""Storing a fact that the application states itself, with no message and no chat model."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count

from langchain_memu.domain.expiry import Expiry, lifetime_of
from langchain_memu.domain.records import Item, Resource
from langchain_memu.domain.requests import RememberRequest
from langchain_memu.domain.results import ItemResult
from langchain_memu.domain.scope import Filter, across_sessions
from langchain_memu.domain.text import digest
from langchain_memu.forget.derived import DerivedRecords
from langchain_memu.forget.expired import remove_expired
from langchain_memu.memorize.embedding import write_embedded
from langchain_memu.memorize.pins import inherits_pin, pin_changes
from langchain_memu.runtime import Runtime
from langchain_memu.store import Facts, Index, Stored, chronological_key


def remember(runtime: Runtime, request: RememberRequest) -> ItemResult:
    """Store a fact unless it is there already, and return the item that stands for it."""
    store, scope = runtime.store, Filter.exactly(request.scope)
    every_session = Filter.exactly(across_sessions(request.scope))
    expiry = runtime.expiry()

    def prepare() -> tuple[list[Item], Callable[[list[Stored]], ItemResult]]:
        index = store.index(every_session, fact=True)
        with index.lock:
            fact = _new_fact(index, request, expiry)
            stored = _repeated_by(index.facts, fact)
            fact = stored or fact
            changes = pin_changes(index, scope, fact, pinned=True) if request.pinned else {}
        lifetime = expiry.renewed(fact, request.at, request.expires_at)
        for name, value in {"memory_type": request.memory_type, **lifetime}.items():
            if getattr(fact, name) != value:
                changes.setdefault(fact.id, {})[name] = value

        def write(added: list[Stored]) -> ItemResult:
            with index.lock:
                derived = DerivedRecords(index)
                derived.add_summaries_of([fact] if added or lifetime != lifetime_of(fact) else [])
            holder = Resource(id=fact.resource_id, scope=fact.scope, modality="conversation")
            added += [Stored(holder)] if added else []
            store.commit(added + store.revised(changes) + derived.put(store), derived.delete)
            with runtime.viewing(scope, store.index(scope, [fact.resource_id])) as view:
                row = view.index.rows[view.timeline.stands_for.get(fact.id, fact.id)]
                return replace(view.item(row), pinned=any(m.pinned for m in view.mentions(row)))

        return [] if stored else [fact], write

    remove_expired(runtime, scope)
    return write_embedded(runtime, request.scope, prepare)


def _new_fact(index: Index, request: RememberRequest, expiry: Expiry) -> Item:
    """Make the fact, as one more mention of any that the user has stated in the same words."""
    # The id leaves out the time, so that two processes which race write the same record.
    ids = (digest("remembered", request.scope, request.text, number) for number in count())
    fact_id = next(one for one in ids if not (index.item(one) or index.facts.find("claim", one)))
    return as_mention(index.facts, stated_fact(index.facts, request, fact_id, expiry))


def stated_fact(known: Facts, request: RememberRequest, fact_id: str, expiry: Expiry) -> Item:
    """Return the item for a fact that has no source message. It has no claim yet."""
    return Item(
        id=fact_id,
        scope=request.scope,
        memory_type=request.memory_type,
        text=request.text,
        said_at=request.at,
        resource_id=digest("resource", fact_id),
        position=0,
        categories={},
        role="user",
        arrival=known.last_arrival + 1,
        pinned=request.pinned,
        remembered=True,
        metadata=request.metadata,
        **expiry.lifetime(request.at, request.expires_at),
    )


def as_mention(known: Facts, fact: Item) -> Item:
    """Give a stated fact the claim of one with the same words, or else its own."""
    # A document's fact, or one of another type or metadata, must not come to stand for this one.
    claims = (
        other.claim
        for other in known.duplicates_of(fact)
        if (other.role, other.memory_type) == (fact.role, fact.memory_type)
        and other.metadata == fact.metadata
    )
    claim = next(claims, fact.id)
    return replace(fact, claim=claim, pinned=fact.pinned or inherits_pin(known, claim))


def _repeated_by(known: Facts, fact: Item) -> Item | None:
    """Return the remembered fact that `fact` repeats, with no conflicting one between the two."""
    for stored in known.duplicates_of(fact):
        if stored.remembered and (stored.scope, stored.metadata) == (fact.scope, fact.metadata):
            start, end = sorted(map(chronological_key, (stored, fact)))
            rivals = (
                rival
                for claim in known.rivals(stored.claim)
                for rival in known.find("claim", claim).values()
            )
            if not any(start < chronological_key(rival) < end for rival in rivals):
                return stored
    return None
