"""Keeping what the `forget_memory` tool removed from being stored again by a later save.

A chain's output, or a supervisor's thread, does not show the tool calls made inside it, so the
tool also notes each of its calls here.
"""

import itertools
import threading
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from langchain_memu.domain.scope import RunScope, mask
from langchain_memu.engine import Engine
from langchain_memu.forget.echoes import Fingerprint, fingerprints, repeats
from langchain_memu.integrations.turns import SEARCH_TOOL, forget_calls
from langchain_memu.retrieve.block import parse_lines
from langchain_memu.runtime import log_warnings


class _ForgetCall(NamedTuple):
    sequence_number: int
    owners: frozenset[tuple[int, str]]
    thread_id: str | None
    removed: bool


_counter = itertools.count()
_calls: deque[_ForgetCall] = deque(maxlen=10_000)
_lock = threading.Lock()


def sequence_number() -> int:
    """Return a number that is higher than any returned before."""
    return next(_counter)


def note_forgetting(engine: Engine, scope: RunScope, *, removed: bool) -> None:
    """Record that a run asked to forget, or that this removed something."""
    owners = _owners(engine, scope)
    with _lock:
        _calls.append(_ForgetCall(sequence_number(), owners, scope.thread_id, removed))


def skips_turn(engine: Engine, scope: RunScope, start: int) -> bool:
    """Tell whether a turn begun at `start` may hold a request to forget, and log it if so.

    A call counts if it was in the turn's thread. Where only one of them has a thread, the call
    may or may not be part of the turn, and counts if it removed something.
    """
    with _lock:
        calls = list(
            itertools.takewhile(lambda call: call.sequence_number > start, reversed(_calls))
        )
    skips = any(
        call.owners & _owners(engine, scope)
        for call in calls
        if call.thread_id == scope.thread_id
        or (call.removed and None in (call.thread_id, scope.thread_id))
    )
    if skips:
        log_warnings(
            ["A turn was not stored, because forget_memory was called for its user during it."]
        )
    return skips


def forgotten_in(thread: Sequence[BaseMessage]) -> list[Fingerprint]:
    """Return the fingerprints of what the tool was asked to forget in a thread.

    The host's thread still holds the text, so its model can say it again on any later turn. The
    search tool's output there is the only record of what that text was.
    """
    arguments = "".join(str(call["args"]) for call in forget_calls(thread))
    return [
        fingerprint
        for message in (thread if arguments else ())
        if message.type == "tool" and message.name == SEARCH_TOOL
        for item_id, text in parse_lines(message.text)
        if item_id in arguments
        for fingerprint in fingerprints(text.partition(": ")[2])
    ]


def without_echoes(replies: list[BaseMessage], forgotten: list[Fingerprint]) -> list[BaseMessage]:
    """Leave out the replies that repeat what was forgotten."""
    return [reply for reply in replies if not (forgotten and repeats(reply.text, forgotten))]


def _owners(engine: Engine, scope: RunScope) -> frozenset[tuple[int, str]]:
    owners = scope.read.values(engine.scopes.owner) or ()
    return frozenset((id(engine.runtime.store), mask(owner)) for owner in owners)
