"""A call that is described once and can then be made blocking or async."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")
U = TypeVar("U")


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
            return await (await asyncio.to_thread(prepare)).arun()

        return PreparedCall(lambda: prepare().run(), arun)

    def then(self, step: Callable[[T], U]) -> "PreparedCall[U]":
        """Return the call with one more quick step after it."""

        async def arun() -> U:
            return step(await self.arun())

        return PreparedCall(lambda: step(self.run()), arun)
