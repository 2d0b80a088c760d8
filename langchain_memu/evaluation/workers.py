"""Running one job for each question, and saying why one failed."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextvars import copy_context
from threading import Event
from typing import TypeVar

from langchain_memu.domain.errors import ConfigError, MemuError
from langchain_memu.evaluation.clients import RefusedError
from langchain_memu.models.failures import describe, is_refusal
from langchain_memu.runtime import report

T = TypeVar("T")

MOST_THREADS = 256


def run_each(
    job: Callable[[T], object], inputs: Sequence[T], concurrency: int, done: Callable[[], object]
) -> None:
    """Run `job` on each input. On an error or Ctrl-C, those begun finish and no more begin."""
    stopped = Event()

    def guarded(given: T) -> None:
        try:
            if not stopped.is_set():
                job(given)
        except BaseException:
            stopped.set()
            raise

    if concurrency == 1:
        # The caller's own thread, for a memory that is bound to it, as one on SQLite is.
        for given in inputs:
            job(given)
            done()
        return
    with ThreadPoolExecutor(concurrency) as pool:
        try:
            for future in as_completed(
                [pool.submit(copy_context().run, guarded, i) for i in inputs]
            ):
                future.result()
                done()
        finally:
            stopped.set()


def failure(error: Exception, llm: object) -> str:
    """Describe the failure of one question, or raise it if all the others would fail alike."""
    if isinstance(error, ConfigError | RefusedError) or is_refusal(error):
        raise error
    return str(error) if isinstance(error, MemuError) else describe(error, llm)


def warn_if_all_failed(errors: Sequence[str | None]) -> None:
    """Log that a score of zero comes from a fault, and is no measurement."""
    if errors and all(errors):
        report([f"Every question failed, so the scores mean nothing. The first: {errors[0]}"])
