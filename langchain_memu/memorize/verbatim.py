"""Storing sources as they were said: one atomic write that can safely be repeated."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from langchain_memu.domain.errors import InputError
from langchain_memu.domain.messages import Message
from langchain_memu.domain.records import Item, Mark, Resource
from langchain_memu.domain.requests import Source
from langchain_memu.domain.scope import Filter
from langchain_memu.domain.text import digest
from langchain_memu.forget.derived import DerivedRecords, remove_late_arrivals
from langchain_memu.graphs import Update
from langchain_memu.memorize.embedding import write_embedded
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
        for item in _as_items(index, resource, source, at, forgotten):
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

        return [*plan.fresh.values(), *plan.restated.values()], write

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


def _as_items(
    index: Index, resource: Resource, source: Source, at: datetime, forgotten: dict[str, Mark]
) -> list[Item]:
    """Give each message the id and place that it has in the store, or will have."""
    messages, appends = _without_duplicates(source.messages), source.conversation_id is not None
    tail = index.tail(resource.id, len(messages), forgotten) if appends else []
    repeated = _repeated(index, tail, messages)
    # A thread sent again from its start has a forgotten message in its old place, id or no id.
    replayed = {m.position: m for m in forgotten.values() if len(messages) > 1}
    position = tail[-1].position + 1 if tail else 0
    items = []
    for number, message in enumerate(messages):
        item_id = digest("item", resource.id, message.id or [position, message.digest])
        if number < len(repeated) and not (message.id and _has_own_id(index, repeated[number])):
            item_id = repeated[number].id
        elif (
            (mark := replayed.get(number))
            and mark.digest == message.digest
            and not index.item(item_id)
        ):
            item_id = mark.id
        old = index.item(item_id) if appends else None
        items.append(
            Item(
                id=item_id,
                scope=resource.scope,
                memory_type="message" if source.modality == "conversation" else "passage",
                text=message.text,
                said_at=message.created_at or (old.said_at if old else at),
                resource_id=resource.id,
                position=old.position if old else position,
                categories={},
                message_ids=(message.id or item_id,),
                role=message.role if source.modality == "conversation" else None,
                name=message.name,
                digest=message.digest,
            )
        )
        position += old is None
    return items


def _repeated(index: Index, tail: list[Mark], messages: list[Message]) -> list[Mark]:
    """Return the stored messages that the first of `messages` repeat."""
    last = index.item(tail[-1].id) if tail else None
    for length in _overlaps([mark.digest for mark in tail], [m.digest for m in messages]):
        # The same words with another time on them were said again.
        if last is None or messages[length - 1].created_at in (None, last.said_at):
            return tail[-length:]
    return []


def _overlaps(stored: Sequence[str], incoming: Sequence[str]) -> Iterator[int]:
    """Yield each length, longest first, at which `stored` ends with the start of `incoming`.

    This is the Knuth-Morris-Pratt prefix function, so a long thread costs linear time.
    """
    joined = [*incoming, None, *stored]
    border = [0] * len(joined)
    for at in range(1, len(joined)):
        length = border[at - 1]
        while length and joined[at] != joined[length]:
            length = border[length - 1]
        border[at] = length + (joined[at] == joined[length])
    length = border[-1]
    while length:
        yield length
        length = border[length - 1]


def _has_own_id(index: Index, mark: Mark) -> bool:
    item = index.item(mark.id)
    return item is None or item.message_ids != (item.id,)


def _without_duplicates(messages: Sequence[Message]) -> list[Message]:
    by_id: dict[str | int, Message] = {}
    for number, message in enumerate(messages):
        if by_id.setdefault(message.id or number, message).digest != message.digest:
            raise InputError(
                f"Two different messages have the id {message.id!r}. Give each its own."
            )
    return list(by_id.values())
