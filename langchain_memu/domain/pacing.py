"""Letting other users' threads run during a long job."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_TURN_SECONDS = 0.01
_PAUSE_SHARE = 0.1


def paced(steps: Iterable[T]) -> Iterator[T]:
    """Yield each step, and pause between them for a share of the time that they took.

    Python does not do this itself: a loop that lets go of the GIL for a moment at a time, as NumPy
    does, takes it back before a waiting thread wakes, and is never made to hand it over.
    """
    started = time.monotonic()
    for step in steps:
        if (taken := time.monotonic() - started) >= _TURN_SECONDS:
            time.sleep(_PAUSE_SHARE * taken)
            started = time.monotonic()
        yield step
