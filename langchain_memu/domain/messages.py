"""Reading every accepted message format into one type."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import Any, Literal

from langchain_core.messages import BaseMessage

from langchain_memu.domain import limits
from langchain_memu.domain.errors import InputError, shown
from langchain_memu.domain.text import digest, well_formed
from langchain_memu.domain.times import parse_time

Role = Literal["user", "assistant"]
MessageLike = str | BaseMessage | tuple[str, Any] | Mapping[str, Any]
Messages = MessageLike | Iterable[MessageLike]

ROLES: dict[str, Role | None] = {
    **dict.fromkeys(["user", "human", "用户"], "user"),
    **dict.fromkeys(["assistant", "ai", "model", "bot", "助手"], "assistant"),
    **dict.fromkeys(["system", "developer", "tool", "function", "remove", "系统"]),
}
"""What each spelling of a role means. `None` is traffic that is not stored."""

_NOT_SAID = re.compile("reason|think|thought|summary|tool|call|result", re.IGNORECASE)
_TOOL_TRAFFIC = {"tool_calls", "function_call", "tool_call_id", "call_id", "refusal"}
_TIME_KEYS = "created_at createdat create_time timestamp datetime sent_at created date time".split()


@dataclass(frozen=True, slots=True)
class Message:
    """One thing that a user or an assistant said."""

    role: Role
    text: str
    name: str | None = None
    id: str | None = None
    created_at: datetime | None = None
    metadata: Mapping[Any, Any] = field(default_factory=dict)
    """Its own, as it was given, until `sources/preparing.py` checks it and adds the call's."""
    expires_at: datetime | None = None
    """The deadline that an imported fact brings with it."""

    @property
    def digest(self) -> str:
        """Equal for two messages in which one speaker says the same."""
        return digest(self.role, self.name, self.text)


def parse_messages(messages: object, zone: tzinfo) -> list[Message]:
    """Return the user and assistant messages that hold text, in order."""
    if (wrapped := wrapped_messages(messages)) is not None:
        messages = wrapped
    elif _is_single(messages):
        messages = [messages]
    if not isinstance(messages, Iterable) or isinstance(messages, bytes | set):
        raise InputError(
            f"Messages cannot be {type(messages).__name__}. Pass text, or a list of LangChain "
            'messages, (role, text) pairs or {"role": ..., "content": ...} dicts.'
        )
    parsed = []
    for number, raw in enumerate(messages, 1):
        limits.enforce("messages", number, limits.MESSAGES_PER_CALL, "Send them in several calls.")
        if message := parse_message(raw, zone, f"Message {number}"):
            parsed.append(message)
    return parsed


def parse_message(raw: object, zone: tzinfo, place: str) -> Message | None:
    """Read one message, or return `None` if it is not stored. Errors name `place`."""
    if isinstance(raw, Message):
        return raw
    fields = _fields(raw, place)
    spelled = fields.get("role") or fields.get("type")
    role = limits.as_text(spelled, f"{place}'s role").strip().lower().removesuffix("messagechunk")
    is_tool_traffic = bool(_TOOL_TRAFFIC & fields.keys())
    if role not in ROLES:
        if (is_tool_traffic and not fields.get("role")) or role == "reasoning":
            return None
        problem = f"the unknown role {shown(spelled)}" if spelled else "no role"
        raise InputError(
            f'{place} has {problem}. Use "user" or "assistant", and put a speaker in "name".'
        )
    if (kept := ROLES[role]) is None:
        return None
    if "content" not in fields and not is_tool_traffic:
        raise InputError(f'{place} has no "content". Put its text under that key.')
    text = _text(fields.get("content"), place)
    limits.enforce(
        f"characters ({place})", len(text), limits.MESSAGE_CHARS, "Store it as a document."
    )
    if not text.strip():
        return None
    return Message(
        role=kept,
        text=well_formed(text),
        name=parse_name(fields.get("name") or fields.get("speaker"), f"{place}'s name"),
        id=parse_name(fields.get("id"), f"{place}'s id"),
        created_at=created_at(fields, zone, place),
        metadata=own_metadata(fields),
    )


def wrapped_messages(value: object) -> list[Any] | None:
    """Return the list in `{"messages": [...]}`, or in a `{"content": [...]}` that has no role."""
    fields = plain_keys(value) if isinstance(value, Mapping) else {}
    inner = fields.get(
        "messages", None if {"role", "type"} & fields.keys() else fields.get("content")
    )
    return list(inner) if isinstance(inner, list | tuple) and "role" not in fields else None


def plain_keys(fields: Mapping[Any, Any]) -> dict[str, Any]:
    """Spell keys such as `Created At` in lower case, with underscores."""
    return {
        re.sub(r"[ -]", "_", limits.as_text(key, "a key").strip().lower()): value
        for key, value in fields.items()
    }


def created_at(fields: Mapping[str, Any], zone: tzinfo, place: str) -> datetime | None:
    """Read the time in a message's or a conversation's fields, under any of its usual keys."""
    given = {key: fields[key] for key in _TIME_KEYS if fields.get(key) not in (None, "")}
    if "date" in given and "time" in given:
        given["date"] = " ".join(
            limits.as_text(given[k], f"{place}'s {k}") for k in ("date", "time")
        )
    key = next(iter(given), None)
    return None if key is None else parse_time(given[key], zone, f"{place}'s {key}")


def own_metadata(fields: Mapping[str, Any]) -> Mapping[Any, Any]:
    """Return the metadata in a message's or a conversation's fields. It is not checked yet."""
    own = fields.get("metadata")
    return own if isinstance(own, Mapping) else {} if own is None else {"metadata": own}


def is_pair(value: Sequence[object]) -> bool:
    """Whether this is a role and its text, rather than two messages."""
    return len(value) == 2 and isinstance(value[0], str) and value[0].strip().lower() in ROLES


def parse_name(value: object, what: str) -> str | None:
    """Read a short label, such as a speaker or an id. Blank means none."""
    if value is None:
        return None
    if isinstance(value, bool | bytes | Mapping | list | tuple):
        raise InputError(f"{what} must be text or a number, not {type(value).__name__}.")
    if isinstance(value, float) and value.is_integer():  # Spreadsheets write the id 12 as 12.0.
        value = int(value)
    text = well_formed(limits.as_text(value, what)).strip()
    limits.enforce(f"characters in {what}", len(text), limits.NAME_CHARS, "Shorten it.")
    return text or None


def _is_single(value: object) -> bool:
    if isinstance(value, tuple):
        return is_pair(value)
    return isinstance(value, str | BaseMessage | Mapping | Message)


def _fields(raw: object, place: str) -> Mapping[str, Any]:
    if isinstance(raw, str):
        return {"role": "user", "content": raw}
    if isinstance(raw, BaseMessage):
        return {
            "role": getattr(raw, "role", raw.type),
            "content": raw.content,
            "name": raw.name,
            "id": raw.id,
            "metadata": getattr(raw, "metadata", None),
            **_from_extra(raw.additional_kwargs),
        }
    if isinstance(raw, tuple | list) and len(raw) == 2:
        return {"role": raw[0], "content": raw[1]}
    if hasattr(raw, "role") and hasattr(raw, "model_dump"):
        raw = raw.model_dump()
    if not isinstance(raw, Mapping):
        raise InputError(
            f"{place} is {type(raw).__name__}. Pass text, a LangChain message, "
            'a (role, text) pair or a {"role": ..., "content": ...} dict.'
        )
    if isinstance(raw.get("data"), Mapping) and "type" in raw:  # From `messages_to_dict`.
        extra = _from_extra(raw["data"].get("additional_kwargs"))
        raw = {"type": raw["type"], **extra, **raw["data"]}
    return plain_keys(raw)


def _from_extra(extra: object) -> dict[str, Any]:
    """Return the fields that a LangChain message carries in its `additional_kwargs`."""
    given = extra if isinstance(extra, Mapping) else {}
    return {key: given[key] for key in ("created_at", "metadata") if key in given}


def _text(content: object, place: str) -> str:
    blocks = content if isinstance(content, list | tuple) else [content]
    return "\n".join(text for block in blocks if (text := _block_text(block, place)))


def _block_text(block: object, place: str) -> str | None:
    if isinstance(block, Mapping):
        block = plain_keys(block)
        if _NOT_SAID.search(limits.as_text(block.get("type", ""), f"{place}'s content")):
            return None
        # An image rightly has no "text". These blocks have it under a key that is not read.
        is_misnamed = "type" not in block or (block["type"] == "text" and "content" in block)
        block = block.get("text", block if is_misnamed else None)
    if block is None or isinstance(block, str):
        return block
    raise InputError(
        f"{place} has content of type {type(block).__name__}. "
        'Use text, {"text": ...} or a list of content blocks.'
    )
