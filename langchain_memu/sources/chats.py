"""Reading conversations and memories from JSON, JSON Lines and the same shapes in Python."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta, tzinfo
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_memu.domain import limits
from langchain_memu.domain.errors import InputError
from langchain_memu.domain.messages import (
    Message,
    created_at,
    is_pair,
    own_metadata,
    parse_message,
    parse_name,
    plain_keys,
    wrapped_messages,
)
from langchain_memu.domain.requests import Source
from langchain_memu.sources import mem0
from langchain_memu.sources.chat_apps import refuse_entry
from langchain_memu.sources.chatgpt import current_branch
from langchain_memu.sources.claude import claude_turns
from langchain_memu.sources.json_files import Located, json_values, place_of
from langchain_memu.sources.sessions import session_turns
from langchain_memu.sources.sharegpt import from_sharegpt, sharegpt_turns

# A message that is stamped further back than this has a time of its own, not a slow clock.
_CLOCK_SKEW = timedelta(hours=1)


def read_chats(text: str, name: str, zone: tzinfo) -> list[Source]:
    """Return a source for each conversation in the file, and one for the messages outside any."""
    return _read(_entries(text, name), name, zone)


def is_export(value: object) -> bool:
    """Tell whether an object is a whole conversation or mem0's, rather than a message."""
    fields = _fields(value)
    if "role" in fields and not mem0.is_memory(fields):
        return False
    lists = (wrapped_messages(value), sharegpt_turns(fields), mem0.listed_memories(fields))
    is_tree = bool({"mapping", "chat_messages"} & fields.keys())
    return is_tree or mem0.is_memory(fields) or any(found is not None for found in lists)


def read_exports(values: Iterable[object], zone: tzinfo) -> list[Source]:
    """Read objects of which `is_export` holds, such as `ChatSession`s."""

    def located() -> Iterator[Located]:
        count = 0
        for number, value in enumerate(values, 1):
            count += len(wrapped_messages(value) or [value])
            fix = "Send them in several calls."
            limits.enforce("messages", count, limits.MESSAGES_PER_CALL, fix)
            yield value, f"Entry {number}"

    return _read(located(), "The export", zone)


def _read(entries: Iterable[Located], name: str, zone: tzinfo) -> list[Source]:
    sources, bare, listed, warnings = [], list[Located](), list[Located](), list[str]()
    for entry, place in entries:
        fields = _fields(entry)
        if (memories := mem0.listed_memories(fields)) is not None:
            listed += _locate(memories, name, place)
            warnings += mem0.left_out_of(fields)
        elif source := _conversation(entry, fields, name, place, zone):
            sources.append(source)
        else:
            bare.append((entry, place))
    if not listed and not any(mem0.is_memory(_fields(entry)) for entry, _ in bare):
        return [*sources, Source(_parse_entries(bare, zone))]
    if sources:
        raise InputError(f"{name} has both conversations and memories. Store them in two calls.")
    return [mem0.read_memories([*listed, *bare], zone, warnings)]


def _conversation(
    entry: Any, fields: Mapping[str, Any], name: str, place: str, zone: tzinfo
) -> Source | None:
    """Read an entry if it is a conversation, in whichever format."""
    thread, warnings, lacks_ids, is_thread = fields.get("conversation_id"), list[str](), False, True
    if "mapping" in fields:
        thread = thread or fields.get("id")
        turns, warnings = current_branch(entry, name, place)
    elif "chat_messages" in fields:
        thread = thread or fields.get("uuid")
        turns, warnings = claude_turns(entry, name, place)
    elif (wrapped := wrapped_messages(entry)) is not None:
        turns, warnings = session_turns(list(_locate(wrapped, name, place)), zone, place)
        lacks_ids = thread is None and any(isinstance(one, BaseMessage) for one in wrapped)
        is_thread = False
    elif (shared := sharegpt_turns(fields)) is not None:
        thread = fields.get("id") if thread is None else thread
        turns, lacks_ids = list(_locate(shared, name, place)), True
    else:
        return None
    messages, start = _parse_entries(turns, zone), created_at(fields, zone, place)
    if is_thread or lacks_ids or start:
        messages = _dated(messages, start, keeps_order=is_thread)
    if tags := own_metadata(fields):
        messages = [replace(one, metadata={**tags, **one.metadata}) for one in messages]
    thread = parse_name(thread, f"{place}'s id")
    return Source(messages, conversation_id=thread, warnings=warnings, lacks_ids=lacks_ids)


def _dated(messages: list[Message], start: datetime | None, *, keeps_order: bool) -> list[Message]:
    """Keep a message that has no time, or a slightly early one, after the message before it."""
    dated, last = [], None
    for message in messages:
        own = message.created_at or last or start
        is_early = keeps_order and last and own and timedelta() < last - own < _CLOCK_SKEW
        last = last if is_early else own
        dated.append(replace(message, created_at=last))
    return dated


def _fields(entry: object) -> dict[str, Any]:
    return plain_keys(entry) if isinstance(entry, Mapping) else {}


def _entries(text: str, name: str) -> Iterator[Located]:
    for value, place in json_values(text, name):
        if isinstance(value, list) and not is_pair(value):
            yield from _locate(value, name, place)
        else:
            yield value, f"{place}: the entry"


def _locate(entries: Iterable[object], name: str, place: str) -> Iterator[Located]:
    for number, entry in enumerate(entries, 1):
        yield entry, f"{place_of(entry, name) or place}: entry {number}"


def _parse_entries(entries: Iterable[Located], zone: tzinfo) -> list[Message]:
    messages = []
    for raw, place in entries:
        try:
            message = parse_message(from_sharegpt(raw, place), zone, place)
        except InputError:
            refuse_entry(raw, place)
            raise
        messages += [message] if message else []
    limits.enforce("messages", len(messages), limits.MESSAGES_PER_CALL, "Split the file.")
    return messages
