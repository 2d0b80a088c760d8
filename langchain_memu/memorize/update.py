"""Correcting the text of an item."""

from dataclasses import replace

from langchain_memu.domain.errors import InputError, ScopeError
from langchain_memu.domain.messages import parse_message
from langchain_memu.domain.records import Item
from langchain_memu.domain.scope import ALL_SCOPES, Filter
from langchain_memu.domain.text import digest
from langchain_memu.forget.derived import DerivedRecords
from langchain_memu.graphs import Graph
from langchain_memu.memorize.categories import embedded
from langchain_memu.runtime import Runtime, report
from langchain_memu.store.index.view import Result, viewing


def update_item(
    runtime: Runtime, writer: Graph, item_id: object, where: object, summary: object
) -> Result:
    """Replace an item's text, drop what was derived from the old one, and read it for facts."""
    if where is ALL_SCOPES:
        raise ScopeError("ALL_SCOPES only reads. Name the user whose item is to be changed.")
    store, scope = runtime.store, runtime.scopes.for_reading(where)
    message = (
        parse_message(summary, runtime.zone, "The summary") if isinstance(summary, str) else None
    )
    if message is None:
        raise InputError("summary must be text that is not blank. To remove an item, use forget.")
    with viewing(store.index(scope), scope) as view:
        owned = _found(view.index.item(str(item_id)), scope, item_id).scope
    owner = Filter.exactly({runtime.scopes.owner: owned[runtime.scopes.owner]})
    with store.writing(owned):
        with viewing(store.index(owner), scope) as view:
            item = _found(view.index.item(str(item_id)), scope, item_id)
            mentions = view.mentions(view.index.rows[item.id])
            # Tellings outside the scope keep the old text, so these cannot stay the same claim.
            others = view.index.facts.find("claim", item.claim).values()
            is_split = not all(scope.admits(other.scope) for other in others)
            claim = digest("claim", item.id, message.text) if is_split else item.claim
            derived = DerivedRecords.of_changing(view.index, mentions)
        changed = [replace(t, text=message.text, categories={}, extracted=False) for t in mentions]
        if not item.is_verbatim:
            changed = [replace(fact, corrected=True, claim=claim) for fact in changed]
        store.commit(embedded(runtime, changed) + derived.put, derived.delete)
        with viewing(store.index(owner, [item.resource_id]), scope) as view:
            updated = view.item(view.index.rows[item.id])
    if item.is_verbatim and runtime.extracts:
        edited = {"scope": owned, "resource_ids": [item.resource_id], "item_ids": [item.id]}
        report(writer.invoke(edited)["warnings"])
    return updated


def _found(item: Item | None, scope: Filter, item_id: object) -> Item:
    if item is None or not scope.admits(item.scope):
        raise InputError(f"There is no item {item_id!r:.80} in this scope. See list_items for ids.")
    return item
