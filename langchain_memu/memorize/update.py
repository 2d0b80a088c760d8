"""Correcting the text of an item."""

from dataclasses import replace

from langchain_memu.domain.errors import InputError
from langchain_memu.domain.records import Item
from langchain_memu.domain.results import ItemResult
from langchain_memu.domain.scope import Filter
from langchain_memu.domain.text import digest
from langchain_memu.forget.derived import DerivedRecords
from langchain_memu.memorize.categories import embedded
from langchain_memu.runtime import Runtime
from langchain_memu.store import viewing


def replace_text(
    runtime: Runtime, scope: Filter, item_id: str, text: str
) -> tuple[Item, ItemResult]:
    """Change an item's text and drop what was derived from it. Returns the old and the new."""
    store = runtime.store
    with viewing(store.index(scope), scope) as view:
        owned = _found(view.index.item(item_id), scope, item_id).scope
    owner = Filter.exactly({runtime.scopes.owner: owned[runtime.scopes.owner]})
    with store.writing(owned):
        with viewing(store.index(owner), scope) as view:
            item = _found(view.index.item(item_id), scope, item_id)
            mentions = view.mentions(view.index.rows[item.id])
            # Mentions outside the scope keep the old text, so these cannot stay the same claim.
            others = view.index.facts.find("claim", item.claim).values()
            is_split = not all(scope.admits(other.scope) for other in others)
            claim = digest("claim", item.id, text) if is_split else item.claim
            derived = DerivedRecords.of_changing(view.index, mentions)
        changed = [replace(m, text=text, categories={}, extracted=False) for m in mentions]
        if not item.is_verbatim:
            changed = [replace(fact, corrected=True, claim=claim) for fact in changed]
        store.commit(embedded(runtime, changed) + derived.put, derived.delete)
        with viewing(store.index(owner, [item.resource_id]), scope) as view:
            return item, view.item(view.index.rows[item.id])


def _found(item: Item | None, scope: Filter, item_id: str) -> Item:
    if item is None or not scope.admits(item.scope):
        raise InputError(f"There is no item {item_id!r:.80} in this scope. See list_items for ids.")
    return item
