"""Queueing one user's requests without holding a thread for each."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from typing import TypeVar
from weakref import WeakValueDictionary

from langchain_memu.calls import in_thread
from langchain_memu.domain.scope import Filter, ScopeRules

T = TypeVar("T")
_EVERYONE = ("",)  # No owner's id is blank.


class OwnerQueue:
    """Runs `at_once` calls for each owner, while the rest wait on the event loop.

    Calls that waited in worker threads, for a lock, a load or an embedder, could leave no thread
    for anybody else.
    """

    def __init__(self, rules: ScopeRules, at_once: int) -> None:
        self._rules = rules
        self._at_once = at_once
        self._slots: WeakValueDictionary[tuple[object, str], asyncio.Semaphore] = (
            WeakValueDictionary()
        )

    async def run(self, where: object, call: Callable[[], T], shared: Iterable[Filter] = ()) -> T:
        """Run `call` in a thread, once each owner of the scopes has room for it."""
        scopes, field = (self._rules.for_reading(where), *shared), self._rules.owner
        owners = {owner for scope in scopes for owner in scope.values(field) or _EVERYONE}
        loop = asyncio.get_running_loop()
        async with AsyncExitStack() as held:
            for owner in sorted(owners):
                slots = self._slots.setdefault((loop, owner), asyncio.Semaphore(self._at_once))
                await held.enter_async_context(slots)
            return await in_thread(call)
