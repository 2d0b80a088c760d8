"""Removing memory, together with everything that was made from it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from langchain_memu.domain.records import (
    STANDALONE_KINDS,
    Forgotten,
    Item,
    Mark,
    Pair,
    Record,
    Resource,
    Standalone,
)
from langchain_memu.domain.requests import ForgetRequest
from langchain_memu.domain.scope import Filter, mask
from langchain_memu.domain.text import digest
from langchain_memu.forget.derived import DerivedRecords, remove_late_arrivals
from langchain_memu.forget.echoes import replies_repeating
from langchain_memu.runtime import Runtime
from langchain_memu.store import Index, Store, Stored


def forget(runtime: Runtime, request: ForgetRequest) -> int:
    """Remove the requested records, and return how many items, pairs and entries went."""
    scope, wanted = request.scope, request.ids
    owner_field, store, removed = runtime.scopes.owner, runtime.store, 0
    for owner in sorted(scope.values(owner_field) or ()):
        own = Filter(((owner_field, frozenset([owner])), *scope.allowed[1:]))
        with store.writing({owner_field: owner}):
            index = store.index(Filter.exactly({owner_field: owner}))
            with index.lock:
                put, delete = _plan(store, index, own, wanted)
                edited = [] if wanted is None else _without_edits(index, own, set(wanted), delete)
            put += store.revised({item.id: {"edits": item.edits} for item in edited})
            store.commit(put, delete)
            items = [record for record in delete if isinstance(record, Item)]
            remove_late_arrivals(store, {owner_field: owner}, items)
            found = (
                store.scan(own, kind=STANDALONE_KINDS) if wanted is None else store.get(wanted, own)
            )
            others = [record for record, _ in found if isinstance(record, Standalone)]
            store.commit(delete=[*others, *(r.elsewhere() for r in others if isinstance(r, Pair))])
        removed += len(items) + len(others) + len(edited)
    return removed


def _plan(
    store: Store, index: Index, scope: Filter, ids: Sequence[str] | None
) -> tuple[list[Stored], list[Record]]:
    """Return what to write and what to delete. One commit takes it all, or none."""
    found = index.records.values() if ids is None else (_named(index, i) for i in ids)
    named = [r for r in found if isinstance(r, Item | Resource) and scope.admits(r.scope)]
    facts = _mentions(index, scope, named) | _remembered_in(index, named)
    # A remembered fact is all that its resource holds, so each goes with the other.
    remembered = [fact for fact in facts.values() if fact.remembered]
    holders = (index.records.get(fact.resource_id) for fact in remembered)
    named += [resource for resource in holders if isinstance(resource, Resource)]
    said = _messages_behind(index, [*named, *facts.values()])
    if ids is not None:
        extracted = [fact for i in said for fact in index.facts.find("source", i).values()]
        leaving = [*said.values(), *extracted, *remembered]
        leaving += [replace(item, text=edit.text) for item in leaving for edit in item.edits]
        said |= {reply.id: reply for reply in replies_repeating(index, scope, leaving)}
    derived = DerivedRecords.of_changing(index, [*said.values(), *facts.values()])
    markers, emptied = _settle_resources(index, named, said.values())
    delete = {r.id: r for r in (*derived.delete, *said.values(), *facts.values(), *emptied)}
    kept = [stored for stored in derived.put(store) if stored.record.id not in delete]
    return markers + kept, list(delete.values())


def _named(index: Index, record_id: str) -> Record | None:
    """Return a record. A message that arrived during a forget may have lost its resource's."""
    if record_id in index.records or not (thread := index.corpus.thread(record_id)):
        return index.records.get(record_id)
    return Resource(
        id=record_id, scope=index.corpus.item(thread[0][2]).scope, modality="conversation"
    )


def _without_edits(index: Index, scope: Filter, ids: set[str], gone: list[Record]) -> list[Item]:
    """Return the items that stay, without those of their earlier texts that `ids` name."""
    leaving = {record.id for record in gone}
    return [
        replace(item, edits=tuple(edit for edit in item.edits if edit.id not in ids))
        for item in index.with_edits(ids)
        if scope.admits(item.scope) and item.id not in leaving
    ]


def _mentions(index: Index, scope: Filter, named: Sequence[Record]) -> dict[str, Item]:
    """Return every mention, inside the scope, of the facts among `named`."""
    claims = dict.fromkeys(r.claim for r in named if isinstance(r, Item) and not r.is_verbatim)
    mentions = (fact for claim in claims for fact in index.facts.find("claim", claim).values())
    return {fact.id: fact for fact in mentions if scope.admits(fact.scope)}


def _remembered_in(index: Index, named: Sequence[Record]) -> dict[str, Item]:
    """Return the remembered facts of the resources among `named`, which no message leads to."""
    resources = (record.id for record in named if isinstance(record, Resource))
    facts = (fact for one in resources for fact in index.facts.find("resource", one).values())
    return {fact.id: fact for fact in facts if fact.remembered}


def _messages_behind(index: Index, records: Iterable[Item | Resource]) -> dict[str, Item]:
    """Return the messages and passages that the records are, hold, or were taken from."""
    ids: list[str] = []
    for record in records:
        if isinstance(record, Resource):
            ids += [item_id for _, item_id, _ in index.corpus.thread(record.id)]
        else:
            ids += [record.id] if record.is_verbatim else record.sources
    return {item.id: item for item in map(index.item, ids) if item and item.is_verbatim}


def _settle_resources(
    index: Index, named: Sequence[Record], said: Iterable[Item]
) -> tuple[list[Stored], list[Record]]:
    """Return the records that keep `said` from coming back, and those that it leaves empty."""
    by_resource: dict[str, list[Item]] = {r.id: [] for r in named if isinstance(r, Resource)}
    for item in said:
        by_resource.setdefault(item.resource_id, []).append(item)
    markers: list[Stored] = []
    emptied: list[Record] = []
    for resource_id, items in by_resource.items():
        resource = index.records.get(resource_id)
        if isinstance(resource, Resource) and len(items) == len(index.corpus.thread(resource_id)):
            emptied.append(resource)
            if resource.conversation_id is None:
                # No thread will send it again, so storing it again would be meant.
                emptied += index.forgotten_records(resource_id)
                continue
        markers += [Stored(_forgotten_record(items))] if items else []
    return markers, emptied


def _forgotten_record(items: list[Item]) -> Forgotten:
    marks = tuple(sorted(Mark(item.position, item.id, item.digest) for item in items))
    return Forgotten(
        id=digest("forgotten", marks),
        scope={field: mask(value) for field, value in items[0].scope.items()},
        resource_id=items[0].resource_id,
        marks=marks,
    )
