"""Ids for exports that have none, by which a later export of the same chat is recognised.

They are made from redacted text, because a short secret can be guessed from its hash.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from langchain_memu.domain.messages import Message
from langchain_memu.domain.requests import Source
from langchain_memu.domain.text import digest


def with_derived_ids(sources: Iterable[Source]) -> Iterator[Source]:
    """Name each conversation that lacks ids after its opening, and each message after itself."""
    seen = Counter[str]()
    for source in sources:
        if not source.lacks_ids:
            yield source
            continue
        messages = _with_ids(source.messages)
        opening = _opening(messages)
        seen[opening] += 1
        thread = source.conversation_id or digest("conversation", opening, seen[opening])
        yield replace(source, messages=messages, conversation_id=thread)


def _with_ids(messages: Sequence[Message]) -> list[Message]:
    named, seen, key = [], Counter[str](), ""
    for message in messages:
        if message.created_at:
            # Loaders merge a sender's run of messages, so a later export may add paragraphs.
            start = message.text.strip().partition("\n\n")[0].strip()
            key = digest(message.name, message.created_at.timestamp(), start)
        else:
            key = digest(key, message.digest)
        seen[key] += 1
        named.append(replace(message, id=message.id or digest(key, seen[key])))
    return named


def _opening(messages: Sequence[Message]) -> str:
    """Many chats start with "Hi", so one with no times is told by its first reply."""
    first = messages[0]
    replies = (m for m in messages if (m.role, m.name) != (first.role, first.name))
    return str((first if first.created_at else next(replies, first)).id)
