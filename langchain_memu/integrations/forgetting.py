"""Letting a turn learn that the model forgot something during it, however deep the tool ran.

A chain's output, or a supervisor's thread, does not show the tool calls made inside it.
"""

import itertools
import threading
from collections import deque
from typing import NamedTuple

from langchain_memu.integrations.scoping import RunScope
from langchain_memu.scope import mask
from langchain_memu.service import MemoryService


class _Call(NamedTuple):
    moment: int
    owners: frozenset[tuple[int, str]]
    thread_id: str | None


_moments = itertools.count()
_calls: deque[_Call] = deque(maxlen=10_000)
_lock = threading.Lock()


def moment() -> int:
    """Return a number that is higher than any returned before."""
    return next(_moments)


def note_forgetting(service: MemoryService, scope: RunScope) -> None:
    """Record that a run asked to forget."""
    owners = _owners(service, scope)
    with _lock:
        _calls.append(_Call(moment(), owners, scope.thread_id))


def forgot_since(service: MemoryService, scope: RunScope, start: int) -> bool:
    """Tell whether this user asked to forget after `start`, other than in another thread."""
    with _lock:
        calls = list(itertools.takewhile(lambda call: call.moment > start, reversed(_calls)))
    return any(
        call.owners & _owners(service, scope)
        for call in calls
        if None in (call.thread_id, scope.thread_id) or call.thread_id == scope.thread_id
    )


def _owners(service: MemoryService, scope: RunScope) -> frozenset[tuple[int, str]]:
    rules = service._runtime.scopes
    owners = rules.for_reading(scope.read).values(rules.owner) or ()
    return frozenset((id(service.store), mask(owner)) for owner in owners)
