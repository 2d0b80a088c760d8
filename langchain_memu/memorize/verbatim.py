"""Storing sources as they were said: one atomic write that can safely be repeated."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime

from langchain_memu.domain.errors import InputError
from langchain_memu.domain.records import Item, Resource
from langchain_memu.domain.requests import Source
from langchain_memu.domain.scope import Filter
from langchain_memu.domain.text import digest
from langchain_memu.forget.derived import DerivedRecords, remove_late_arrivals
from langchain_memu.graphs import Update
from langchain_memu.memorize.embedding import write_embedded
from langchain_memu.memorize.placement import as_items
from langchain_memu.memorize.state import State
from langchain_memu.runtime import Runtime
from langchain_memu.store import Index, Revised, Stored


@dataclass
class _Plan:
    """How the store has to change to hold some sources."""

    resources: dict[str, Resource] = field(default_factory=dict)
    item_ids: list[str] = field(default_factory=list)
    fresh: dict[str, Item] = field(default_factory=dict)
    edited: list[Item] = field(default_factory=list)
    redated: dict[str, dict[str, datetime]] = field(default_factory=dict)
    restated: dict[str, Item] = field(default_factory=dict)
    refused: int = 0

    def add(self, index: Index, resource: Resource, source: Source, at: datetime) -> None:
        forgotten = index.forgotten(resource.id)
        for item in as_items(index, resource, source, at, forgotten):
            old = index.item(item.id)
            if item.id in forgotten and (old is None or old.digest == item.digest):
                self.refused += 1
                continue
            self.item_ids.append(item.id)
            if old is None or (old.digest != item.digest and not source.image):
                self.fresh[item.id] = replace(item, pinned=old.pinned) if old else item
                self.edited += [old] if old else []
                if resource.id not in index.records:
                    self.resources[resource.id] = resource
            elif source.conversation_id is None and item.said_at > old.said_at:
                self.redated[item.id] = {"said_at": item.said_at}
                # What was superseded holds again. Its first mention stays, for `as_of`.
                for fact in index.facts.find("source", item.id).values():
                    if index.facts.rivals(fact.claim) and not fact.happened_at:
                        new_id = digest("fact", fact.claim, fact.sources, item.said_at.timestamp())
                        self.restated[new_id] = replace(fact, id=new_id, said_at=item.said_at)


def store_verbatim(runtime: Runtime, state: State) -> Update:
    """Store what is new, apply edits, and leave the rest alone."""
    request = state["request"]
    store, scope, sources = runtime.store, request.scope, request.sources
    resources = [source.resource(scope) for source in sources]
    ids, visible = [resource.id for resource in resources], Filter.exactly(scope)
    threads = [source.conversation_id for source in sources if source.conversation_id]
    if len(set(threads)) < len(threads):
        raise InputError("Two conversations in the file have the same id. Give each its own.")

    def prepare() -> tuple[list[Item], Callable[[list[Stored]], _Plan]]:
        index, plan = store.index(visible, ids), _Plan()
        with index.lock:
            for resource, source in zip(resources, sources, strict=True):
                plan.add(index, resource, source, request.at)
            derived = DerivedRecords.of_changing(index, plan.edited)
            derived.add_summaries_of(plan.restated.values())
            redated = [item for item in map(index.item, plan.redated) if item]

        def write(items: list[Stored]) -> _Plan:
            edited = {item.id for item in plan.edited}
            put = [Revised(*one) if one.record.id in edited else one for one in items]
            put += [*map(Stored, plan.resources.values()), *store.revised(plan.redated)]
            store.commit(put + derived.put(store), derived.delete)
            remove_late_arrivals(store, scope, redated if plan.restated else ())
            return plan

        fresh = [replace(item, checkpoint=request.checkpoint) for item in plan.fresh.values()]
        return [*fresh, *plan.restated.values()], write

    plan = write_embedded(runtime, scope, prepare, progress=request.progress)
    warnings = [] if sources else ["There was no user or assistant text, so nothing was stored."]
    if plan.refused:
        warnings.append(
            f"{plan.refused} of the messages had been forgotten and were not stored again. "
            "To bring them back, store them under a new conversation_id."
        )
    return {
        "resource_ids": ids,
        "item_ids": plan.item_ids,
        "written": list(plan.fresh),
        "warnings": warnings,
    }
