"""What flows through the memorize and consolidate graphs."""

import operator
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import with_config
from typing_extensions import TypedDict

from langchain_memu.domain.records import Item
from langchain_memu.domain.requests import ConsolidateRequest, MemorizeRequest
from langchain_memu.domain.scope import Scope, across_sessions
from langchain_memu.store import Stored


class Input(TypedDict):
    """A scope with either a `request`, or the ids of edited items to read for facts at once."""

    scope: Scope
    request: MemorizeRequest
    resource_ids: list[str]
    item_ids: list[str]
    """The item of every message in the call, whether it is new or was there already."""


class ConsolidateInput(TypedDict):
    """What to read."""

    consolidation: ConsolidateRequest


@with_config(extra="allow")
class Memorized(TypedDict):
    """What a call stored."""

    resource: dict[str, Any] | None
    items: list[dict[str, Any]]
    categories: list[dict[str, Any]]
    warnings: Annotated[list[str], operator.add]


@with_config(extra="allow")
class Consolidated(TypedDict):
    """How many messages and passages were read, and left unread, and how many facts written."""

    read: int
    unread: int
    facts: int
    warnings: Annotated[list[str], operator.add]


@dataclass(frozen=True)
class Excerpt:
    """As much of an item as a model is shown."""

    item: Item
    text: str


@dataclass(frozen=True)
class Piece(Excerpt):
    """A message or passage to read, or as much of a long one as a window holds."""

    is_last: bool
    before: Excerpt | None
    """The end of the assistant's message that it replies to."""

    @property
    def before_text(self) -> str:
        """The text of `before`, if there is one."""
        return self.before.text if self.before else ""


@dataclass(frozen=True)
class Window:
    """What one prompt reads. It may span conversations, but never users or agents."""

    pieces: list[Piece]
    again: bool = False
    """Whether the facts that its messages already have are to be replaced."""
    has_background: bool = True

    @property
    def group(self) -> Scope:
        """The scope within which its facts are reconciled and summarised."""
        return across_sessions(self.pieces[0].item.scope)

    def halves(self) -> "list[Window]":
        """Return two windows that read the same."""
        middle = len(self.pieces) // 2
        return [replace(self, pieces=some) for some in (self.pieces[:middle], self.pieces[middle:])]


@dataclass(frozen=True)
class Reading:
    """What the model found in a window."""

    facts: list[Stored]
    shown: list[Item]
    """Every item in the prompt, as it was then."""
    doubted: set[str]
    """The messages that a rejected fact may be about. They keep the facts that they have."""
    is_whole: bool
    """`False` if part of the reply could not be used, so that the window is to be read again."""


class State(Input, ConsolidateInput, Memorized, Consolidated):
    """The input, the output so far, and what the nodes tell each other."""

    written: Annotated[list[str], operator.add]
    windows: list[Window]
    progress: Any
    """A progress bar over the windows."""
    done: int
    """How many of the windows have been dealt with."""
    reading: Reading | None
    """Of the current window, until its facts are stored."""
    failed: list[int]
    """The numbers of the windows that a repeat of the call has to read again."""
    failures_in_a_row: int
    new_facts: Annotated[list[str], operator.add]
