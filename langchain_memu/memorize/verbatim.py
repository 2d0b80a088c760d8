"""Storing a source as it was said: one atomic write that can safely be repeated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from langchain_memu.errors import InputError
from langchain_memu.memorize.categories import Categorizer
from langchain_memu.memorize.overlap import overlaps
from langchain_memu.messages import Message
from langchain_memu.records import Item, Modality, Resource
from langchain_memu.runtime import Runtime
from langchain_memu.scope import Filter, Scope
from langchain_memu.store.index import Index
from langchain_memu.store.rows import Stored
from langchain_memu.text import digest


@dataclass(frozen=True)
class Source:
    """A conversation's messages, or a document's passages, ready to be stored."""

    messages: Sequence[Message]
    modality: Modality = "conversation"
    conversation_id: str | None = None
    url: str | None = None

    def resource(self, scope: Scope) -> Resource:
        """Return the resource that it belongs to: its conversation's, or else one of its own."""
        identity = self.conversation_id or [
            (m.digest, m.id, m.created_at and m.created_at.timestamp()) for m in self.messages
        ]
        return Resource(
            id=digest("resource", scope, self.modality, identity),
            scope=scope,
            modality=self.modality,
            conversation_id=self.conversation_id,
            url=self.url,
        )


@dataclass(frozen=True)
class Saved:
    """The outcome of storing one source."""

    resource_id: str
    item_ids: list[str]
    """The item of every message, whether it is new or was there already."""
    written: list[str]


def store_verbatim(
    runtime: Runtime, scope: Scope, source: Source, at: datetime, *, progress: bool = False
) -> Saved:
    """Store what is new in `source`, apply its edits, and leave the rest alone."""
    store, resource = runtime.store, source.resource(scope)
    with store.writing(scope):
        index = store.index(Filter.exactly(scope), resource=resource.id)
        with index.lock:
            items = _as_items(index, resource, source, at)
            known = {item.id: old for item in items if (old := index.item(item.id))}
            is_new = resource.id not in index.records
        fresh = [i for i in items if i.id not in known or known[i.id].digest != i.digest]
        put = embedded(runtime, fresh, progress=progress)
        if source.conversation_id is None:
            later = {
                i.id: i.said_at for i in items if i.id in known and i.said_at > known[i.id].said_at
            }
            put += store.revised({id_: {"said_at": time} for id_, time in later.items()})
        store.commit([Stored(resource), *put] if is_new and put else put)
    return Saved(resource.id, [item.id for item in items], [item.id for item in fresh])


def embedded(runtime: Runtime, items: Sequence[Item], *, progress: bool = False) -> list[Stored]:
    """Give items their vectors and categories."""
    if not items:
        return []
    embedder = runtime.store.embedder
    categorizer = Categorizer(runtime.memorize_config.categories, embedder)
    all_vectors = embedder.documents([item.text for item in items], progress=progress)
    return [
        Stored(replace(item, categories=categorizer.place(item.text, vectors, item.role)), vectors)
        for item, vectors in zip(items, all_vectors, strict=True)
    ]


def _as_items(index: Index, resource: Resource, source: Source, at: datetime) -> list[Item]:
    """Give each message the id and place that it has in the store, or will have."""
    messages = _distinct(source.messages)
    tail = index.tail(resource.id, len(messages)) if source.conversation_id else []
    repeated = _repeated(tail, messages)
    position = tail[-1].position + 1 if tail else 0
    items = []
    for number, message in enumerate(messages):
        item_id = digest("item", resource.id, message.id or [position, message.digest])
        if message.id is None and number < len(repeated):
            item_id = repeated[number].id
        old = index.item(item_id) if source.conversation_id else None
        items.append(
            Item(
                id=item_id,
                scope=resource.scope,
                memory_type="passage" if source.modality != "conversation" else "message",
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


def _repeated(tail: list[Item], messages: list[Message]) -> list[Item]:
    """Return the stored items that the first of `messages` repeat."""
    for length in overlaps([item.digest for item in tail], [m.digest for m in messages]):
        # The same words with another time on them were said again.
        if messages[length - 1].created_at in (None, tail[-1].said_at):
            return tail[-length:]
    return []


def _distinct(messages: Sequence[Message]) -> list[Message]:
    by_id: dict[str | int, Message] = {}
    for number, message in enumerate(messages):
        if by_id.setdefault(message.id or number, message).digest != message.digest:
            raise InputError(
                f"Two different messages have the id {message.id!r}. Give each its own."
            )
    return list(by_id.values())
