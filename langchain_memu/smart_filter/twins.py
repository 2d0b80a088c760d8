"""Making a coroutine of a blocking function, so that the two cannot drift apart."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def in_thread(blocking: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Return a coroutine function that runs `blocking`, and has its name without `_sync`."""

    @wraps(blocking)
    async def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(blocking, *args, **kwargs)

    twin.__name__ = blocking.__name__.removesuffix("_sync")
    twin.__qualname__ = blocking.__qualname__.removesuffix("_sync")
    return twin
