"""Putting what is recalled into a model's request, and nowhere in the thread."""

from collections.abc import Collection
from typing import Any, TypeVar

from langchain.agents.middleware.types import ModelRequest
from langchain_core.messages import BaseMessage, SystemMessage

M = TypeVar("M", bound=BaseMessage)


def with_memory(
    request: ModelRequest[Any], *, system: str, turn: str, asked: Collection[str | None]
) -> ModelRequest[Any]:
    """Add text to the system message, and beside the last of the messages `asked`."""
    messages = list(request.messages)
    users = [number for number, message in enumerate(messages) if message.type == "human"]
    if turn and users:
        at = max(users, key=lambda number: (messages[number].id in asked, number))
        messages[at] = _extended(messages[at], before=turn)
        request = request.override(messages=messages)
    elif turn:
        system = f"{system}\n\n{turn}".lstrip("\n")
    if not system:
        return request
    # Last, so that a provider's cache of the prompt's start still holds.
    extended = _extended(request.system_message or SystemMessage(""), after=system)
    return request.override(system_message=extended)


def _extended(message: M, *, before: str = "", after: str = "") -> M:
    if isinstance(message.content, str):
        content: Any = "\n\n".join(filter(None, (before, message.content, after)))
    else:
        first, last = ([{"type": "text", "text": text}] * bool(text) for text in (before, after))
        content = [*first, *message.content, *last]
    return message.model_copy(update={"content": content})
