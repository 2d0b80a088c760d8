"""Turning the failures of Chroma and of the disk into `StoreError`."""

from collections.abc import Iterator
from contextlib import contextmanager

from langchain_memu.domain.errors import MemuError, StoreError


@contextmanager
def translated(action: str, place: str, *, is_remote: bool = False) -> Iterator[None]:
    """Raise any failure but one of ours as a `StoreError` that names `action` and `place`."""
    try:
        yield
    except BaseException as error:
        # A panic in Chroma's Rust core is not an Exception.
        failed = isinstance(error, Exception) or type(error).__name__ == "PanicException"
        if isinstance(error, MemuError) or not failed:
            raise
        hint = "the server is up" if is_remote else "there is room to write"
        raise StoreError(
            f"Could not {action} the store in {place}: {error}. "
            f"Check that {hint}, then repeat the call."
        ) from error
