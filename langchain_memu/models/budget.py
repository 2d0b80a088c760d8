"""How much data a prompt may hold, so that the prompt and its reply fit one token budget."""

import json
from collections.abc import Callable, Iterable
from typing import TypeVar

from pydantic import BaseModel

from langchain_memu.domain.text import count_tokens
from langchain_memu.models.chat import ModelCall

T = TypeVar("T")

# The rest is for the reply, and for tokenizers that count more than `count_tokens` does.
_PROMPT_SHARE = 0.75
_LEAST_ROOM = 200


def room_for_data(budget: int, instructions: str, reply_type: type[BaseModel]) -> int:
    """Return the tokens that a task's instructions and schema leave, and never next to none."""
    frame = ModelCall("", instructions, {}, reply_type).messages()[0].text
    return max(int(_PROMPT_SHARE * budget) - count_tokens(frame), _LEAST_ROOM)


def tokens_of(data: object) -> int:
    """Return what a value costs as part of a prompt's JSON."""
    return count_tokens(json.dumps(data, ensure_ascii=False)) + 1


def first_within(room: int, values: Iterable[T], shown: Callable[[T], object]) -> list[T]:
    """Return values from the start, until the next would not fit when it is shown."""
    kept = []
    for value in values:
        if (room := room - tokens_of(shown(value))) < 0:
            break
        kept.append(value)
    return kept
