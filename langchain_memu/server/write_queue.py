"""Queueing one user's writes without holding a thread for each."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import TypeVar
from weakref import WeakValueDictionary

from starlette.concurrency import run_in_threadpool

from langchain_memu.domain.scope import ScopeRules

T = TypeVar("T")


class OwnerWriteQueue:
    """Queues writes by owner, on the event loop.

    The store would make them wait too, but each in a worker thread, so that a few dozen writes
    behind one long `memorize` would leave no thread for anybody else.
    """

    def __init__(self, rules: ScopeRules) -> None:
        self._rules = rules
        self._locks: WeakValueDictionary[tuple[object, str], asyncio.Lock] = WeakValueDictionary()

    async def run(self, where: object, write: Callable[[], T]) -> T:
        """Run `write` in a thread, once the earlier writes of the scope's owners are done."""
        owners = self._rules.for_reading(where).values(self._rules.owner) or ()
        loop = asyncio.get_running_loop()
        async with AsyncExitStack() as held:
            for owner in sorted(owners):
                lock = self._locks.setdefault((loop, owner), asyncio.Lock())
                await held.enter_async_context(lock)
            return await run_in_threadpool(write)
