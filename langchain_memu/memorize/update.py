"""Correcting the text of an item, and pinning it."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from langchain_memu.domain.errors import InputError
from langchain_memu.domain.records import Edit, Item
from langchain_memu.domain.requests import UpdateRequest
from langchain_memu.domain.results import ItemResult
from langchain_memu.domain.scope import Filter
from langchain_memu.domain.text import digest
from langchain_memu.forget.derived import DerivedRecords
from langchain_memu.forget.expired import remove_expired
from langchain_memu.memorize.embedding import write_embedded
from langchain_memu.memorize.pins import pin_changes
from langchain_memu.runtime import Runtime
from langchain_memu.store import Revised, Stored, View


def update_item(runtime: Runtime, request: UpdateRequest) -> tuple[Item, ItemResult]:
    """Change an item in one write, dropping what its old text gave. Returns the old and the new."""
    store, scope, pinned = runtime.store, request.scope, request.pinned
    remove_expired(runtime, scope)
    with runtime.viewing(scope) as view:
        owned = _found(view, request).scope
    owner = Filter.exactly({runtime.scopes.owner: owned[runtime.scopes.owner]})

    def prepare() -> tuple[list[Item], Callable[[list[Stored]], tuple[Item, ItemResult]]]:
        with runtime.viewing(scope, store.index(owner)) as view:
            item = _found(view, request)
            pins = {} if pinned is None else pin_changes(view.index, scope, item, pinned=pinned)
            edited = [] if request.text is None else view.mentions(view.index.rows[item.id])
            derived = DerivedRecords.of_changing(view.index, edited if item.is_verbatim else ())
            derived.add_summaries_of(() if item.is_verbatim else edited)
            reworded = (
                _reworded(view, scope, item, request.text, runtime.now()) if request.text else []
            )
        reworded = [replace(mention, **pins.pop(mention.id, {})) for mention in reworded]

        def write(items: list[Stored]) -> tuple[Item, ItemResult]:
            put = [*(Revised(*one) for one in items), *store.revised(pins), *derived.put(store)]
            store.commit(put, derived.delete)
            with runtime.viewing(scope, store.index(owner, [item.resource_id])) as view:
                row = view.index.rows[_found(view, request).id]
                return item, replace(view.item(row), pinned=pinned)

        return reworded, write

    return write_embedded(runtime, owned, prepare)


def _reworded(view: View, scope: Filter, item: Item, text: str, now: datetime) -> list[Item]:
    """Return the item's mentions with a new text, and the old one among their edits."""
    mentions = view.mentions(view.index.rows[item.id])
    # Not from the old text, which the id would give away after it is forgotten.
    edit_id = digest("edit", item.id, text, item.edits[-1].id if item.edits else None)

    def edits(mention: Item) -> tuple[Edit, ...]:
        old = Edit(id=edit_id, text=mention.text, replaced_at=now)
        return mention.edits if mention.text == text else (*mention.edits, old)

    changed = [
        replace(m, text=text, edits=edits(m), categories={}, extracted=False) for m in mentions
    ]
    if item.is_verbatim:
        return changed
    # Mentions outside the scope keep the old text, so these cannot stay the same claim.
    others = view.index.facts.find("claim", item.claim).values()
    is_split = not all(scope.admits(other.scope) for other in others)
    claim = digest("claim", item.id, text) if is_split else item.claim
    return [replace(fact, corrected=True, claim=claim) for fact in changed]


def _found(view: View, request: UpdateRequest) -> Item:
    item = view.index.item(request.item_id)
    if item is None or item.id in view.expired or not request.scope.admits(item.scope):
        raise InputError(
            f"There is no item {request.item_id!r:.80} in this scope. See list_items for ids."
        )
    return item
