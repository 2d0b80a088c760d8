"""Reading conversations from JSON and JSON Lines."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import tzinfo
from typing import Any

from langchain_memu.domain import limits
from langchain_memu.domain.messages import (
    Message,
    created_at,
    is_pair,
    parse_message,
    parse_name,
    plain_keys,
    wrapped_messages,
)
from langchain_memu.domain.requests import Source
from langchain_memu.sources.chatgpt import current_branch
from langchain_memu.sources.json_files import json_values, place_of

_LocatedEntry = tuple[Any, str]
"""A JSON value, and the file and line that an error about it names."""


def read_chats(text: str, name: str, zone: tzinfo) -> list[Source]:
    """Return a source for each conversation in the file, and one for the messages outside any."""
    sources, bare = [], []
    for entry, place in _entries(text, name):
        if isinstance(entry, Mapping) and "mapping" in entry:
            thread = entry.get("conversation_id") or entry.get("id")
            inner: Iterable[_LocatedEntry] = current_branch(entry, name, place)
        elif (wrapped := wrapped_messages(entry)) is not None:
            thread = plain_keys(entry).get("conversation_id")
            inner = _locate(wrapped, name, place)
        else:
            bare.append((entry, place))
            continue
        # A message with no time of its own keeps its place after the one before it.
        messages = _parse_entries(inner, zone)
        if said := created_at(plain_keys(entry), zone, place):
            for number, message in enumerate(messages):
                said = message.created_at or said
                messages[number] = replace(message, created_at=said)
        sources.append(Source(messages, conversation_id=parse_name(thread, f"{place}'s id")))
    return [*sources, Source(_parse_entries(bare, zone))]


def _entries(text: str, name: str) -> Iterator[_LocatedEntry]:
    for value, place in json_values(text, name):
        if isinstance(value, list) and not is_pair(value):
            yield from _locate(value, name, place)
        else:
            yield value, f"{place}: the entry"


def _locate(entries: Iterable[object], name: str, place: str) -> Iterator[_LocatedEntry]:
    for number, entry in enumerate(entries, 1):
        yield entry, f"{place_of(entry, name) or place}: entry {number}"


def _parse_entries(entries: Iterable[_LocatedEntry], zone: tzinfo) -> list[Message]:
    messages = [message for raw, place in entries if (message := parse_message(raw, zone, place))]
    limits.enforce("messages", len(messages), limits.MESSAGES_PER_CALL, "Split the file.")
    return messages
