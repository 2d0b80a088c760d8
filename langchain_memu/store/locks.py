"""A lock that a few threads may share, or one may hold alone."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


class SharedLock:
    """Lets up to `width` threads through at once. It is not reentrant."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._slots = threading.Semaphore(width)
        self._turn = threading.Lock()

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Take a slot, queueing behind a thread that waits to be alone."""
        with ExitStack() as held:
            with self._turn:
                held.enter_context(self._slots)
            yield

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Wait for every slot."""
        with self._turn, ExitStack() as held:
            for _ in range(self._width):
                held.enter_context(self._slots)
            yield
