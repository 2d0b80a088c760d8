"""Letting a turn learn that the model forgot something during it, however deep the tool ran.

A chain's output, or a supervisor's thread, does not show the tool calls made inside it.
"""

import itertools
import threading
from collections import deque
from typing import NamedTuple

from langchain_memu.domain.scope import mask
from langchain_memu.integrations.scoping import RunScope
from langchain_memu.runtime import report
from langchain_memu.service import MemoryService


class _Call(NamedTuple):
    moment: int
    owners: frozenset[tuple[int, str]]
    thread_id: str | None
    removed: bool


_moments = itertools.count()
_calls: deque[_Call] = deque(maxlen=10_000)
_lock = threading.Lock()


def moment() -> int:
    """Return a number that is higher than any returned before."""
    return next(_moments)


def note_forgetting(service: MemoryService, scope: RunScope, *, removed: bool) -> None:
    """Record that a run asked to forget, or that this removed something."""
    owners = _owners(service, scope)
    with _lock:
        _calls.append(_Call(moment(), owners, scope.thread_id, removed))


def skips_turn(service: MemoryService, scope: RunScope, start: int) -> bool:
    """Tell whether a turn begun at `start` may hold a request to forget, and log it if so.

    A call counts if it was in the turn's thread. Where only one of them has a thread, the call
    may or may not be part of the turn, and counts if it removed something.
    """
    with _lock:
        calls = list(itertools.takewhile(lambda call: call.moment > start, reversed(_calls)))
    skips = any(
        call.owners & _owners(service, scope)
        for call in calls
        if call.thread_id == scope.thread_id
        or (call.removed and None in (call.thread_id, scope.thread_id))
    )
    if skips:
        report(["A turn was not stored, because forget_memory was called for its user during it."])
    return skips


def _owners(service: MemoryService, scope: RunScope) -> frozenset[tuple[int, str]]:
    rules = service._runtime.scopes
    owners = rules.for_reading(scope.read).values(rules.owner) or ()
    return frozenset((id(service.store), mask(owner)) for owner in owners)
