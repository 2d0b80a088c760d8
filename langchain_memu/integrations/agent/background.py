"""Saving turns behind the reply: in order, within a bound, and never failing unseen."""

import atexit
import concurrent.futures.thread  # noqa: F401
import logging
import threading
from collections import deque
from collections.abc import Callable
from weakref import WeakSet

from langchain_memu.domain.errors import StoreError

_queues: WeakSet["SaveQueue"] = WeakSet()


class SaveQueue:
    """Runs saves one at a time, on a thread that lives only while there are some."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._saves: deque[Callable[[], object]] = deque()
        self._changed = threading.Condition()
        self._finished = 0
        self._failures = 0
        self._first_failure: BaseException | None = None
        _queues.add(self)

    def put(self, save: Callable[[], object]) -> None:
        """Add a save, first waiting for room if the queue is full."""
        with self._changed:
            self._changed.wait_for(lambda: len(self._saves) < self._size)
            if not self._saves:
                threading.Thread(target=self._work, name="memu-save", daemon=False).start()
            self._saves.append(save)

    def wait(self, timeout: float | None = None) -> bool:
        """Wait for the saves added so far, and tell whether they ended in time."""
        with self._changed:
            goal = self._finished + len(self._saves)
            return self._changed.wait_for(lambda: self._finished >= goal, timeout)

    def flush(self, timeout: float | None) -> None:
        """Wait, then raise if any save has failed since the last flush."""
        if not self.wait(timeout):
            raise TimeoutError(f"Turns are still being saved after {timeout} s. Flush again.")
        with self._changed:
            count, first = self._failures, self._first_failure
            self._failures, self._first_failure = 0, None
        if count:
            raise StoreError(
                f"{count} of the turns saved in the background failed. The first: {first}"
            ) from first

    def _work(self) -> None:
        with self._changed:
            save = self._saves[0]
        while True:
            failure = None
            try:
                save()
            except BaseException as error:  # Anything that ended this thread would hang `wait`.
                logging.getLogger("langchain_memu").exception("A background save failed.")
                failure = error
            with self._changed:
                self._saves.popleft()
                self._finished += 1
                self._failures += failure is not None
                self._first_failure = self._first_failure or failure
                self._changed.notify_all()
                if not self._saves:
                    return
                save = self._saves[0]


def _drain() -> None:
    for queue in list(_queues):
        queue.wait()


# By the time of `atexit`, thread pools refuse work, and models and LangGraph use them. These
# hooks run earlier and last first, so this one precedes that of the pools, imported above.
getattr(threading, "_register_atexit", atexit.register)(_drain)
