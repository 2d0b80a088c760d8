"""Storing sources as they were said: one atomic write that can safely be repeated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from langchain_memu.domain.errors import InputError
from langchain_memu.domain.expiry import Expiry, Lifetime, lifetime_of
from langchain_memu.domain.metadata import Metadata, with_own
from langchain_memu.domain.records import Item, Resource
from langchain_memu.domain.requests import MemorizeRequest, Source
from langchain_memu.domain.scope import Filter, Scope
from langchain_memu.domain.text import digest
from langchain_memu.forget.derived import DerivedRecords, remove_late_arrivals
from langchain_memu.forget.expired import remove_expired
from langchain_memu.graphs import Update
from langchain_memu.memorize.embedding import write_embedded
from langchain_memu.memorize.inheriting import inherited
from langchain_memu.memorize.placement import as_items
from langchain_memu.memorize.state import State
from langchain_memu.runtime import Runtime
from langchain_memu.store import Index, Revised, Stored


@dataclass
class _Plan:
    """How the store has to change to hold a request's sources."""

    request: MemorizeRequest
    expiry: Expiry
    resources: dict[str, Resource] = field(default_factory=dict)
    item_ids: list[str] = field(default_factory=list)
    fresh: dict[str, Item] = field(default_factory=dict)
    edited: list[Item] = field(default_factory=list)
    revised: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The changed fields of the items that are stored again, and of their facts."""
    restated: dict[str, Item] = field(default_factory=dict)
    refused: int = 0
    expired: int = 0

    def add(self, index: Index, resource: Resource, source: Source) -> None:
        forgotten, at, count = index.forgotten(resource.id), self.request.at, len(source.messages)
        if source.conversation_id is not None:
            # Its stored messages are recognised by their order, and expired ones are not there.
            messages = [m for m in source.messages if not self._is_late(m.created_at or at)]
            source = replace(source, messages=messages)
        placed = as_items(index, resource, source, at, forgotten) if source.messages else []
        in_time = [item for item in placed if not self._is_late(item.said_at)]
        self.expired += count - len(source.messages) + len(placed) - len(in_time)
        for item in in_time:
            old, item = index.item(item.id), replace(item, **self._lifetime(item.said_at))
            if item.id in forgotten and (old is None or old.digest == item.digest):
                self.refused += 1
                continue
            self.item_ids.append(item.id)
            if old and source.lacks_ids and old.text.startswith(item.text):
                continue  # An earlier export has only the start of a merged run of messages.
            if old is None or (old.digest != item.digest and not source.image):
                self.fresh[item.id] = self._edit(old, item) if old else item
                self.edited += [old] if old else []
                if resource.id not in index.records:
                    self.resources[resource.id] = resource
            elif source.conversation_id is None and item.said_at >= old.said_at:
                self._store_again(index, old, item)

    def pass_on_to_facts(self, index: Index) -> list[Item]:
        """Have facts inherit anew from the items that were stored again. Returns those changed."""

        def find(item_id: str) -> Item | None:
            item = index.item(item_id)
            return item and replace(item, **self.revised.get(item_id, {}))

        derived = (index.facts.find(by, i) for i in self.revised for by in ("source", "context"))
        facts = {fact.id: fact for found in derived for fact in found.values()}
        for fact in facts.values():
            self._revise(fact, inherited(fact, find, self.expiry))
        for fact in list(self.restated.values()):
            self.restated[fact.id] = replace(fact, **inherited(fact, find, self.expiry))
        return [fact for fact in facts.values() if fact.id in self.revised]

    def _edit(self, old: Item, item: Item) -> Item:
        """An edit keeps the pin, and whatever metadata and deadline the call does not replace."""
        metadata, _ = with_own(item.metadata, old.metadata | item.metadata)
        lifetime = lifetime_of(item if self.request.expires_at else old)
        return replace(item, pinned=old.pinned, metadata=metadata, **lifetime)

    def _store_again(self, index: Index, old: Item, item: Item) -> None:
        lifetime = self.expiry.renewed(old, item.said_at, self.request.expires_at)
        self._revise(old, {"said_at": item.said_at, "metadata": item.metadata, **lifetime})
        # What was superseded holds again. Its first mention stays, for `as_of`.
        for fact in index.facts.find("source", item.id).values():
            if (
                item.said_at > old.said_at
                and index.facts.rivals(fact.claim)
                and not fact.happened_at
            ):
                new_id = digest("fact", fact.claim, fact.sources, item.said_at.timestamp())
                self.restated[new_id] = replace(fact, id=new_id, said_at=item.said_at)

    def _revise(self, item: Item, values: dict[str, Any]) -> None:
        if changed := {name: new for name, new in values.items() if new != getattr(item, name)}:
            self.revised[item.id] = changed

    def _lifetime(self, said_at: datetime) -> Lifetime:
        return self.expiry.lifetime(said_at, self.request.expires_at)

    def _is_late(self, said_at: datetime) -> bool:
        return self.expiry.has_passed(self._lifetime(said_at)["expires_at"])


def store_verbatim(runtime: Runtime, state: State) -> Update:
    """Store what is new, apply edits, and leave the rest alone."""
    request = state["request"]
    store, scope, sources = runtime.store, request.scope, request.sources
    resources = _resources(sources, scope)
    ids, visible = [resource.id for resource in resources], Filter.exactly(scope)
    threads = [source.conversation_id for source in sources if source.conversation_id]
    if len(set(threads)) < len(threads):
        raise InputError("Two conversations in the file have the same id. Give each its own.")

    def prepare() -> tuple[list[Item], Callable[[list[Stored]], _Plan]]:
        index, plan = store.index(visible, ids), _Plan(request, runtime.expiry())
        with index.lock:
            for resource, source in zip(resources, sources, strict=True):
                plan.add(index, resource, source)
            redated = [item for item in map(index.item, plan.revised) if item]
            derived = DerivedRecords.of_changing(index, plan.edited)
            derived.add_summaries_of([*plan.pass_on_to_facts(index), *plan.restated.values()])

        def write(items: list[Stored]) -> _Plan:
            edited = {item.id for item in plan.edited}
            put = [Revised(*one) if one.record.id in edited else one for one in items]
            put += [*map(Stored, plan.resources.values()), *store.revised(plan.revised)]
            store.commit(put + derived.put(store), derived.delete)
            remove_late_arrivals(store, scope, redated if plan.restated else ())
            return plan

        fresh = [replace(item, checkpoint=request.checkpoint) for item in plan.fresh.values()]
        return [*fresh, *plan.restated.values()], write

    remove_expired(runtime, visible)
    plan = write_embedded(runtime, scope, prepare, progress=request.progress)
    warnings = [] if sources else ["There was no user or assistant text, so nothing was stored."]
    warnings += request.warnings
    warnings += not_stored("messages or passages", expired=plan.expired)
    warnings += not_stored("messages", forgotten=plan.refused)
    return {
        "resource_ids": ids,
        "item_ids": plan.item_ids,
        "written": list(plan.fresh),
        "warnings": warnings,
    }


def _resources(sources: Sequence[Source], scope: Scope) -> list[Resource]:
    """Name each source. Equal texts in one call are told apart by their own metadata."""
    found, first = list[Resource](), dict[str, Metadata]()
    for source in sources:
        resource = source.resource(scope)
        own = dict(source.messages[0].metadata) if source.messages else {}
        is_other = first.setdefault(resource.id, own) != own
        found.append(replace(source, metadata=own).resource(scope) if is_other else resource)
    return found


def not_stored(what: str, expired: int = 0, forgotten: int = 0) -> list[str]:
    """Return the warnings for input that came too late, or that had been forgotten."""
    warnings = []
    if expired:
        warnings.append(
            f"{expired} of the {what} had already expired and were not stored. "
            "To keep them, give a later expires_at."
        )
    if forgotten:
        warnings.append(
            f"{forgotten} of the {what} had been forgotten and were not stored again. Expired "
            "ones count as forgotten. To bring them back, store them under a new conversation_id."
        )
    return warnings
