"""Running work in a forked child, and killing it after a delay or as it touches a file."""

import ctypes
import fcntl
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

Say = Callable[[str], object]

PATIENCE_SECONDS = 300
# The events of inotify.
MODIFIED, CLOSED, MOVED_OUT, MOVED_IN = 0x2, 0x8, 0x40, 0x80


def in_child(
    work: Callable[[Say], None], kill_after: float | None = None, *, may_die: bool = False
) -> list[str]:
    """Return what `work` said in a child. The delay before the kill runs from its first word."""
    reading, writing = os.pipe()
    if (pid := os.fork()) == 0:
        signal.alarm(PATIENCE_SECONDS)
        try:
            work(lambda word: os.write(writing, f"{word}\n".encode()))
        except BaseException:  # noqa: BLE001
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        first = pipe.readline()
        if kill_after is not None:
            time.sleep(kill_after)
            os.kill(pid, signal.SIGKILL)
        said = (first + pipe.read()).split()
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if status and not (status == -signal.SIGKILL and (may_die or kill_after is not None)):
        sys.exit(f"A child failed with status {status}.")
    return said


def die_on(path: Path, event: int) -> None:
    """Have Linux kill this process at an event on a file. Polling would miss so short a moment."""
    libc = ctypes.CDLL(None, use_errno=True)
    watcher = libc.inotify_init()
    if watcher < 0 or libc.inotify_add_watch(watcher, bytes(path), event) < 0:
        raise OSError(ctypes.get_errno(), "inotify failed", str(path))
    fcntl.fcntl(watcher, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(watcher, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(watcher, fcntl.F_SETFL, os.O_ASYNC)
