"""The errors that this package raises."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class MemuError(Exception):
    """Base of every error raised by langchain-memu."""


class ConfigError(MemuError):
    """A setting is unknown, invalid, or does not fit the store being opened."""


class ScopeError(MemuError):
    """A call did not say whose memory it is for. Nothing was read or written."""


class InputError(MemuError):
    """A message, query, id or file cannot be used. Nothing was written."""


class StoreError(MemuError):
    """Chroma could not be opened, read or written."""


class BusyStoreError(StoreError):
    """Another process has the store's directory open."""


class ModelError(MemuError):
    """A chat model refused its credentials, or an embedding model failed."""


def shown(value: object, width: int = 40) -> str:
    """Return the start of a value's `repr`, for an error message."""
    try:
        return repr(value)[:width]
    except (ValueError, RecursionError):  # Python refuses huge integers and deep nesting.
        return f"<{type(value).__name__} too large to show>"


def explain(error: ValidationError) -> str:
    """Name each invalid field without its value, which may be a key or private text."""
    problems = []
    for problem in error.errors(include_input=False)[:5]:
        field = ".".join(str(part) for part in problem["loc"])
        reason = problem["msg"].removeprefix("Value error, ")
        problems.append(f"{field}: {reason}" if field else reason)
    return "; ".join(problems)


@contextmanager
def validating(kind: type[MemuError], subject: str, fix: str = "") -> Iterator[None]:
    """Turn pydantic's error into one of ours, worded "subject: fields at fault. fix"."""
    from pydantic import ValidationError  # Late, so that importing the package stays quick.

    try:
        yield
    except ValidationError as error:
        # Not chained: pydantic's error holds the input, which may be a key.
        raise kind(f"{subject}: {explain(error)}. {fix}".rstrip()) from None
