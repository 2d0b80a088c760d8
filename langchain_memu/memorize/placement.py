"""Finding each message's place in its conversation, and recognising those that were sent before."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from langchain_memu.domain.errors import InputError
from langchain_memu.domain.messages import Message
from langchain_memu.domain.records import Item, Mark, Resource
from langchain_memu.domain.requests import Source
from langchain_memu.domain.text import digest
from langchain_memu.store import Index


def as_items(
    index: Index, resource: Resource, source: Source, at: datetime, forgotten: dict[str, Mark]
) -> list[Item]:
    """Give each message the id and place that it has in the store, or will have."""
    messages, appends = without_duplicates(source.messages), source.conversation_id is not None
    tail = index.tail(resource.id, len(messages), forgotten) if appends else []
    repeated = _repeated(index, tail, messages)
    replayed = _replayed(index, resource.id, messages, forgotten)
    position = tail[-1].position + 1 if tail else 0
    items = []
    for number, message in enumerate(messages):
        item_id = digest("item", resource.id, message.id or [position, message.digest])
        if number < len(repeated) and not (message.id and _has_own_id(index, repeated[number])):
            item_id = repeated[number].id
        elif mark := replayed.get(number):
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
                metadata=dict(message.metadata),
            )
        )
        position += old is None
    return items


def _replayed(
    index: Index, resource_id: str, messages: list[Message], forgotten: dict[str, Mark]
) -> dict[int, Mark]:
    """Return, by number, the messages that are forgotten ones sent again, id or no id.

    Such a message is in its old place in the thread, or has no id or later time and is next to an
    old neighbour. The same words anywhere else, or alone, were said anew. So was a message
    that has the words of an expired one under a new id.
    """
    marks: dict[str, list[Mark]] = {}
    for mark in forgotten.values():
        if not index.item(mark.id):
            marks.setdefault(mark.digest, []).append(mark)
    if len(messages) == 1 or not any(message.digest in marks for message in messages):
        return {}
    kept = [index.corpus.item(row) for _, _, row in index.corpus.thread(resource_id)]
    last_said = max((item.said_at for item in kept), default=None)
    thread = {mark.position: mark.digest for mark in forgotten.values()}
    thread |= {item.position: item.digest for item in kept}
    sent = dict(enumerate(message.digest for message in messages))
    expired = {m.id for r in index.forgotten_records(resource_id) if r.expired for m in r.marks}

    def is_in_place(number: int, mark: Mark) -> bool:
        message = messages[number]
        is_later = message.created_at and last_said and message.created_at > last_said
        # A call that holds only the latest turn also starts at 0, but with other words.
        is_at_its_number = number == mark.position and sent.get(number - 1) == thread.get(
            number - 1
        )
        if message.id or is_later:
            return is_at_its_number and mark.id not in expired
        near = (step for step in (-1, 1) if number + step in sent)
        has_neighbour = any(sent[number + s] == thread.get(mark.position + s) for s in near)
        return is_at_its_number or has_neighbour

    return {n: m for n, text in sent.items() for m in marks.get(text, ()) if is_in_place(n, m)}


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


def without_duplicates(messages: Sequence[Message]) -> list[Message]:
    """Return each message once. Two that differ under one id are an error."""
    by_id: dict[str | int, Message] = {}
    for number, message in enumerate(messages):
        if by_id.setdefault(message.id or number, message).digest != message.digest:
            raise InputError(
                f"Two different messages have the id {message.id!r}. Give each its own."
            )
    return list(by_id.values())
