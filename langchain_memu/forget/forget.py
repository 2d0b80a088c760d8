"""Removing memory, together with everything that was made from it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from langchain_memu.domain.records import (
    STANDALONE_KINDS,
    Item,
    Pair,
    Record,
    Resource,
    Standalone,
)
from langchain_memu.domain.requests import ForgetRequest
from langchain_memu.domain.results import ItemResult
from langchain_memu.domain.scope import Filter, Scope
from langchain_memu.forget.derived import remove_late_arrivals
from langchain_memu.forget.echoes import replies_repeating
from langchain_memu.forget.expired import remove_expired
from langchain_memu.forget.removal import Removal, removal_of
from langchain_memu.runtime import Runtime
from langchain_memu.store import Index, Store, View


def forget(runtime: Runtime, request: ForgetRequest) -> int:
    """Remove the requested records, and return how many items, pairs and entries went."""
    remove_expired(runtime, request.scope)
    store, removed = runtime.store, 0
    for owner, own in _by_owner(store, request):
        with store.writing(owner):
            index = store.index(Filter.exactly(owner))
            with index.lock:
                removal = _plan(store, index, own)
                edited = _without_edits(index, own, removal)
            revised = store.revised({item.id: {"edits": item.edits} for item in edited})
            store.commit(removal.put + revised, removal.delete)
            remove_late_arrivals(store, owner, removal.items)
            others = _standalone(store, own)
            store.commit(delete=[*others, *(r.elsewhere() for r in others if isinstance(r, Pair))])
        removed += len(removal.items) + len(others) + len(edited)
    return removed


def preview(runtime: Runtime, request: ForgetRequest) -> list[ItemResult]:
    """Return the items that `forget` would remove, oldest first, then any earlier texts."""
    store, found = runtime.store, list[ItemResult]()
    for owner, own in _by_owner(store, request):
        with runtime.viewing(Filter.exactly(owner)) as view:
            removal = _plan(store, view.index, own)
            leaving = [item for item in removal.items if item.id not in view.expired]
            leaving.sort(key=lambda item: (item.said_at, item.position, not item.is_verbatim))
            restored = _restored_by(view, own.scope, leaving)
            found += [
                view.item(view.index.rows[item.id], restores=restored.get(item.id))
                for item in leaving
            ]
            for item in _without_edits(view.index, own, removal):
                if item.id not in view.expired:
                    texts = view.earlier_texts(view.index.rows[item.id])
                    found += [text for text in texts if text.id in (own.ids or ())]
    return found


def preview_standalone(store: Store, request: ForgetRequest) -> list[Standalone]:
    """Return the pairs and store entries that `forget` would remove, oldest first."""
    found = (record for _, own in _by_owner(store, request) for record in _standalone(store, own))
    return sorted(found, key=lambda record: (record.created_at, record.id))


def _by_owner(store: Store, request: ForgetRequest) -> Iterator[tuple[Scope, ForgetRequest]]:
    field, scope = store.owner_field, request.scope
    for owner in sorted(scope.values(field) or ()):
        own = Filter(((field, frozenset([owner])), *scope.allowed[1:]))
        yield {field: owner}, replace(request, scope=own)


def _restored_by(view: View, scope: Filter, leaving: list[Item]) -> dict[str, list[ItemResult]]:
    """Return, by the id of a fact that goes, the superseded facts that would be current again."""
    gone, restored = {item.id for item in leaving}, dict[str, list[ItemResult]]()
    after = view.index.facts.timeline(scope, None, view.expired | gone)
    for version in view.index.facts.timeline(scope, None, view.expired).versions.values():
        if version.successor and version.successor.id in gone:
            for fact in version.mentions:
                if fact.id not in gone and fact.id not in after.hidden:
                    current = replace(view.item(view.index.rows[fact.id]), outdated=False)
                    restored.setdefault(version.successor.id, []).append(current)
    return restored


def _standalone(store: Store, request: ForgetRequest) -> list[Standalone]:
    """Return the pairs and store entries that go. A filter describes only items."""
    scope, ids = request.scope, request.ids
    if request.filter:
        return []
    found = store.scan(scope, kind=STANDALONE_KINDS) if ids is None else store.get(ids, scope)
    return [record for record, _ in found if isinstance(record, Standalone)]


def _plan(store: Store, index: Index, request: ForgetRequest) -> Removal:
    """An id names something to be rid of wherever it was repeated. A filter names its matches."""
    scope, ids = request.scope, request.ids
    found = index.records.values() if ids is None else (_named(index, i) for i in ids)
    named = [r for r in found if isinstance(r, Item | Resource) and scope.admits(r.scope)]
    if request.filter:
        is_match = index.fields.matching(request.filter)
        named = [item for item in _items_in(index, named) if is_match[index.rows[item.id]]]
        facts = {r.id: r for r in named if isinstance(r, Item) and not r.is_verbatim}
    else:
        facts = _mentions(index, scope, named) | _remembered_in(index, named)
    said = _messages_behind(index, [*named, *facts.values()])
    if ids is not None and not request.filter:
        extracted = [fact for i in said for fact in index.facts.find("source", i).values()]
        leaving = [*said.values(), *extracted, *(f for f in facts.values() if f.remembered)]
        leaving += [replace(item, text=edit.text) for item in leaving for edit in item.edits]
        said |= {reply.id: reply for reply in replies_repeating(index, scope, leaving)}
    return removal_of(store, index, [*said.values(), *facts.values()], named)


def _items_in(index: Index, named: Sequence[Item | Resource]) -> list[Item]:
    """Return the items among `named`, and those of the resources among them."""
    resources = [record for record in named if isinstance(record, Resource)]
    facts = (fact for one in resources for fact in index.facts.find("resource", one.id).values())
    items = (record for record in named if isinstance(record, Item))
    return [*items, *_messages_behind(index, resources).values(), *facts]


def _named(index: Index, record_id: str) -> Record | None:
    """Return a record. A message that arrived during a forget may have lost its resource's."""
    if record_id in index.records or not (thread := index.corpus.thread(record_id)):
        return index.records.get(record_id)
    return Resource(
        id=record_id, scope=index.corpus.item(thread[0][2]).scope, modality="conversation"
    )


def _without_edits(index: Index, request: ForgetRequest, removal: Removal) -> list[Item]:
    """Return the items that stay, without those of their earlier texts that the request names."""
    scope, ids = request.scope, set(() if request.filter else request.ids or ())
    leaving = {record.id for record in removal.delete}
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
