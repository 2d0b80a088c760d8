"""A call that is described once and can then be made blocking or async."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import cache, partial
from typing import Generic, ParamSpec, TypeVar

T = TypeVar("T")
U = TypeVar("U")
P = ParamSpec("P")

# Threads are started as they are needed. Most of a crowd would only be waiting.
_MOST_THREADS = 512


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="memu")


async def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Like `asyncio.to_thread`, but not in the loop's own pool.

    That has only a few threads. One user's calls, waiting for a load or a slow embedder, would take
    them all from other users and from the application.
    """
    call = partial(copy_context().run, function, *args, **kwargs)
    return await asyncio.get_running_loop().run_in_executor(_pool(os.getpid()), call)


@dataclass(frozen=True)
class PreparedCall(Generic[T]):
    """`run()` makes the call and waits. `await arun()` makes it without blocking the event loop."""

    run: Callable[[], T]
    arun: Callable[[], Awaitable[T]]

    @staticmethod
    def returning(value: U) -> "PreparedCall[U]":
        """Return a call that has nothing to do."""

        async def arun() -> U:
            return value

        return PreparedCall(lambda: value, arun)

    @staticmethod
    def deferred(prepare: "Callable[[], PreparedCall[U]]") -> "PreparedCall[U]":
        """Return a call whose preparation may itself block, as reading a file does."""

        async def arun() -> U:
            return await (await in_thread(prepare)).arun()

        return PreparedCall(lambda: prepare().run(), arun)

    def recovering(
        self, errors: tuple[type[Exception], ...], instead: "Callable[[Exception], PreparedCall[T]]"
    ) -> "PreparedCall[T]":
        """Return the call with another to make if it raises one of `errors`."""

        def run() -> T:
            try:
                return self.run()
            except errors as error:
                return instead(error).run()

        async def arun() -> T:
            try:
                return await self.arun()
            except errors as error:
                return await instead(error).arun()

        return PreparedCall(run, arun)

    def before(self, other: "PreparedCall[U]") -> "PreparedCall[U]":
        """Return a call that makes this one and then `other`."""

        def run() -> U:
            self.run()
            return other.run()

        async def arun() -> U:
            await self.arun()
            return await other.arun()

        return PreparedCall(run, arun)

    def then(self, step: Callable[[T], U]) -> "PreparedCall[U]":
        """Return the call with one more quick step after it."""

        async def arun() -> U:
            return step(await self.arun())

        return PreparedCall(lambda: step(self.run()), arun)
