"""Checking a data set's records, with errors that name the record and the field."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, TypeAdapter, ValidationError

from langchain_memu.domain.errors import InputError, explain
from langchain_memu.domain.text import well_formed

T = TypeVar("T")


def _spelled(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{value} is not a value")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if type(value) in (int, float) else value


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("it is blank")
    return text.strip()


Text = Annotated[str, BeforeValidator(_spelled), AfterValidator(well_formed)]
"""Text, or a number as text."""

Filled = Annotated[Text, AfterValidator(_filled)]
"""Text that is not blank."""


def checked(kind: TypeAdapter[T], value: object, place: str) -> T:
    """Read `value` as `kind`, or raise an `InputError` that names `place` and the field."""
    try:
        return kind.validate_python(value)
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error)}. Correct the record.") from None


def require_unique(ids: Iterable[str], what: str) -> None:
    """Raise `InputError` if an id occurs twice."""
    for id_, count in Counter(ids).items():
        if count > 1:
            raise InputError(f"{what} {id_!r:.60} occurs {count} times. Give each its own.")
