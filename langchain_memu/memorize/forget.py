"""Removing memory, together with everything that was made from it."""

from collections.abc import Iterable

from langchain_memu.errors import InputError, ScopeError
from langchain_memu.memorize.derived import Fallout
from langchain_memu.memorize.echoes import replies_repeating
from langchain_memu.records import Entry, Forgotten, Item, Mark, Pair, Record, Resource
from langchain_memu.runtime import Runtime
from langchain_memu.scope import ALL_SCOPES, Filter, mask
from langchain_memu.store.index import Index
from langchain_memu.store.rows import Stored
from langchain_memu.store.table import batches
from langchain_memu.text import digest, well_formed

_ID_BYTES = 128


def forget(runtime: Runtime, where: object, ids: object) -> int:
    """Remove the named records of a scope, or with `ids=None` all of them. Returns how many."""
    if where is ALL_SCOPES:
        raise ScopeError("ALL_SCOPES only reads. Name the users whose memory is to be forgotten.")
    scope, wanted = runtime.scopes.for_reading(where), _checked(ids)
    owner_field, store, removed = runtime.scopes.owner, runtime.store, 0
    for owner in sorted(scope.values(owner_field) or ()):
        own = Filter(((owner_field, frozenset([owner])), *scope.allowed[1:]))
        with store.writing({owner_field: owner}):
            index = store.index(Filter.exactly({owner_field: owner}))
            with index.lock:
                put, delete = _plan(index, own, wanted)
            store.commit(put, delete)
            found = (
                store.scan(own, kind=["pair", "entry"])
                if wanted is None
                else store.get(wanted, own)
            )
            others = [record for record, _ in found if isinstance(record, Pair | Entry)]
            for batch in batches(others, store.ledger.table.batch_size // 4):
                store.commit(delete=batch)
        removed += sum(isinstance(record, Item) for record in delete) + len(others)
    return removed


def _checked(ids: object) -> list[str] | None:
    if ids is None:
        return None
    listed = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str | dict) else [None]
    if not all(isinstance(one, str) for one in listed):
        raise InputError('ids must be a list of ids, as in ids=[item["id"]].')
    return [
        one
        for one in listed
        if one and len(well_formed(one).encode()) <= _ID_BYTES and one.isprintable()
    ]


def _plan(index: Index, scope: Filter, ids: list[str] | None) -> tuple[list[Stored], list[Record]]:
    """Return what to write and what to delete.

    What was named is deleted last, so that repeating a call that was stopped finds the rest.
    """
    found = index.records.values() if ids is None else (index.records.get(i) for i in ids)
    named = [r for r in found if isinstance(r, Item | Resource) and scope.admits(r.scope)]
    facts = {
        fact.id: fact
        for record in named
        if isinstance(record, Item) and not record.is_verbatim
        for fact in index.facts.find("claim", record.claim).values()
        if scope.admits(fact.scope)
    }
    said_ids = [source for fact in facts.values() for source in fact.sources]
    for record in named:
        thread = index.corpus.thread(record.id)
        said_ids += [record.id, *(item_id for _, item_id, _ in thread)]
    said = {i: item for i in said_ids if (item := index.item(i)) and item.is_verbatim}
    derived = [fact for i in said for fact in index.facts.find("source", i).values()]
    echoes = [] if ids is None else replies_repeating(index, scope, [*said.values(), *derived])
    said = {echo.id: echo for echo in echoes} | said
    fallout = Fallout.of_changing(index, [*said.values(), *facts.values()])

    by_resource: dict[str, list[Item]] = {r.id: [] for r in named if isinstance(r, Resource)}
    for item in said.values():
        by_resource.setdefault(item.resource_id, []).append(item)
    notes: list[Stored] = []
    emptied: list[Record] = []
    for resource_id, items in by_resource.items():
        resource = index.records.get(resource_id)
        is_empty = len(items) == len(index.corpus.thread(resource_id))
        if is_empty and isinstance(resource, Resource):
            fallout.uncaptioned.pop(resource_id, None)
            emptied.append(resource)
            if resource.conversation_id is None:
                # No thread will send it again, so storing it again would be meant.
                emptied[-1:-1] = index.notes(resource_id)
                continue
        notes += [Stored(_note(items))] if items else []
    last = {record.id for record in named} | facts.keys()
    delete = {r.id: r for r in (*fallout.delete, *said.values(), *facts.values(), *emptied)}
    order = sorted(
        delete.values(),
        key=lambda r: (isinstance(r, Resource), r.id in facts, r.id in last) if ids else (),
    )
    return notes + fallout.put, order


def _note(items: list[Item]) -> Forgotten:
    marks = tuple(sorted(Mark(item.position, item.id, item.digest) for item in items))
    return Forgotten(
        id=digest("forgotten", marks),
        scope={field: mask(value) for field, value in items[0].scope.items()},
        resource_id=items[0].resource_id,
        marks=marks,
    )
