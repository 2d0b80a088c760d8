"""Finding the current turn among a host's messages, and what of it may be stored."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from pydantic_core import to_jsonable_python

from langchain_memu.domain.errors import InputError
from langchain_memu.domain.messages import ROLES, Role

FORGET_TOOL = "forget_memory"
SEARCH_TOOL = "search_memory"
SAVE_TOOL = "save_memory"
MEMORY_TOOLS = (SEARCH_TOOL, SAVE_TOOL, FORGET_TOOL)

# A chat template may have opened the block itself, and a reply that is cut off never closes it.
_REASONING = re.compile(
    r"\A(?:\s*<(think|thinking)>.*?(?:</\1>\s*|\Z))+|\A(?:(?!<think|```).)*?(?<!`)</think>\s*\n\s*",
    re.DOTALL,
)


@dataclass(frozen=True)
class ThreadTurn:
    """The last user messages of a thread with all that followed them, and what came before."""

    earlier: list[BaseMessage]
    messages: list[BaseMessage]

    @classmethod
    def last_of(cls, thread: object) -> "ThreadTurn":
        """Return the last turn of a thread."""
        messages = as_messages(thread)
        start = len(messages)
        while start and role_of(messages[start - 1]) != "user":
            start -= 1
        while start and role_of(messages[start - 1]) == "user":
            start -= 1
        return cls(messages[:start], messages[start:])

    def after(self, message_id: str | None) -> "ThreadTurn":
        """Return the turn without that message and those before it."""
        ids = [message.id for message in self.messages]
        start = ids.index(message_id) + 1 if message_id and message_id in ids else 0
        return ThreadTurn(self.earlier + self.messages[:start], self.messages[start:])

    @property
    def asked(self) -> list[BaseMessage]:
        """What the user said. It is empty if they sent only an image, say.

        The same words twice with no reply between them are a retry, and count once.
        """
        asked = [message for message in spoken(self.messages) if role_of(message) == "user"]
        return [next(same) for _, same in groupby(asked, lambda m: (m.name, m.text))]

    @property
    def replies(self) -> list[BaseMessage]:
        """What the assistant said."""
        return [message for message in spoken(self.messages) if role_of(message) != "user"]

    @property
    def is_under_way(self) -> bool:
        """Whether the model has already been called in it, as in a loop of tool calls."""
        return bool(self.asked) and any(role_of(m) == "assistant" for m in self.messages)

    @property
    def forget_count(self) -> int:
        """How many times the model called the tool that forgets."""
        return len(forget_calls(self.messages))


def forget_calls(messages: Iterable[BaseMessage]) -> list[Mapping[str, Any]]:
    """Return the calls of the tool that forgets, malformed ones included."""
    return [
        call
        for message in messages
        for field in ("tool_calls", "invalid_tool_calls")
        for call in getattr(message, field, ())
        if call["name"] == FORGET_TOOL
    ]


def as_messages(thread: Any) -> list[BaseMessage]:
    """Read text, one message or a list of them."""
    try:
        return convert_to_messages(thread if isinstance(thread, list) else [thread])
    except (ValueError, TypeError, KeyError, NotImplementedError):
        raise InputError(
            f"Cannot read {type(thread).__name__} as messages. Pass text, or a list of LangChain "
            'messages, (role, text) pairs or {"role": ..., "content": ...} dicts.'
        ) from None


def as_json(output: object) -> str:
    """Return structured output as the text that is stored for it."""
    return json.dumps(to_jsonable_python(output, fallback=str), ensure_ascii=False)


def ids_of(messages: Iterable[BaseMessage]) -> frozenset[str]:
    """Return the ids that messages have."""
    return frozenset(message.id for message in messages if message.id)


def spoken(messages: Iterable[BaseMessage]) -> list[BaseMessage]:
    """Return the user and assistant messages that hold text."""
    return [message for message in messages if role_of(message) and message.text.strip()]


def without_reasoning(message: BaseMessage) -> str:
    """Return a message's text, less the `<think>` blocks that some models start a reply with."""
    text = str(message.text)
    return _REASONING.sub("", text) if role_of(message) == "assistant" else text


def role_of(message: BaseMessage) -> Role | None:
    """Return who said a message, or `None` for system and tool messages."""
    # LangChain's summarization middleware passes its summary off as the user's message.
    if message.additional_kwargs.get("lc_source") == "summarization":
        return None
    return ROLES.get(getattr(message, "role", message.type).lower().removesuffix("messagechunk"))
