"""What flows through the memorize graph."""

import operator
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import with_config
from typing_extensions import TypedDict

from langchain_memu.domain.records import Item
from langchain_memu.domain.requests import MemorizeRequest
from langchain_memu.domain.scope import Scope
from langchain_memu.domain.text import clip
from langchain_memu.store import Stored

FACT_TOKENS = 1000
"""How much of a fact a model is shown. A remembered or corrected one can be any length."""

_CONTEXT_TOKENS = 300


class Input(TypedDict):
    """A scope with either a `request`, or the ids of stored items to read for facts again."""

    scope: Scope
    request: MemorizeRequest
    resource_ids: list[str]
    item_ids: list[str]
    """The item of every message in the call, whether it is new or was there already."""


@with_config(extra="allow")
class Memorized(TypedDict):
    """What a call stored."""

    resource: dict[str, Any] | None
    items: list[dict[str, Any]]
    categories: list[dict[str, Any]]
    warnings: Annotated[list[str], operator.add]


@dataclass(frozen=True)
class Piece:
    """A message or passage, or as much of a long one as a window holds."""

    item: Item
    text: str
    is_last: bool
    before: Item | None
    """The message that it replies to, if that is not read for facts itself."""

    @property
    def before_text(self) -> str:
        """The end of that message, which is where its question is."""
        return clip(self.before.text[::-1], _CONTEXT_TOKENS)[::-1] if self.before else ""


class State(Input, Memorized):
    """The input, the output so far, and what the nodes tell each other."""

    written: Annotated[list[str], operator.add]
    windows: list[list[Piece]]
    done: int
    """How many of the windows have been dealt with."""
    facts: list[Stored] | None
    """The facts of the current window, or `None` if the model failed on it."""
    failed: list[int]
    """The numbers of the windows that a repeat of the call has to read again."""
