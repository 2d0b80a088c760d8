"""The flat JSON that an application attaches to items."""

from collections.abc import Mapping
from datetime import date
from enum import Enum
from numbers import Integral, Real
from pathlib import PurePath
from typing import Any
from uuid import UUID

from langchain_memu.domain import limits
from langchain_memu.domain.errors import InputError, shown
from langchain_memu.domain.text import well_formed

Value = str | int | float | bool | None
Metadata = dict[str, Value]


def parse_metadata(given: object) -> Metadata:
    """Check the metadata of a call. An error names the key."""
    if not isinstance(given, Mapping | None):
        raise InputError('metadata must be a dict, as in metadata={"project": "apollo"}.')
    metadata, problems = with_own({}, given or {})
    if problems:
        raise InputError(problems[0])
    return metadata


def with_own(metadata: Metadata, own: Mapping[Any, Any]) -> tuple[Metadata, list[str]]:
    """Lay a message's or document's own metadata over a call's. Also says why any was left out."""
    merged, problems = dict(metadata), []
    for key, value in own.items():
        try:
            name = parse_key(key)
            if name not in merged and len(merged) == limits.METADATA_KEYS:
                raise InputError(
                    f"The metadata key {shown(name)} is past the limit of {limits.METADATA_KEYS} "
                    "keys. Leave some out."
                )
            merged[name] = parse_value(value, f"The metadata key {shown(name)}")
        except InputError as error:
            problems.append(str(error))
    return merged, problems


def parse_key(key: object) -> str:
    """Check the name of a metadata key."""
    most = limits.METADATA_KEY_CHARS
    if not (isinstance(key, str) and key.strip() and len(key) <= most and key == well_formed(key)):
        raise InputError(
            f"The metadata key {shown(key, 100)} must be text of 1 to {most} characters. Rename it."
        )
    return key.value if isinstance(key, Enum) else str(key)


def parse_value(given: object, what: str) -> Value:
    """Check one value, of which `what` is the place. Dates, paths and UUIDs become text."""
    value = given.value if isinstance(given, Enum) else given
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str | date | PurePath | UUID):
        text = value.isoformat() if isinstance(value, date) else well_formed(str(value))
        if len(text) <= (most := limits.METADATA_VALUE_CHARS):
            return text
        raise InputError(f"{what} has {len(text):,} characters, over {most:,}. Shorten it.")
    if isinstance(value, Real):
        number = int(value) if isinstance(value, Integral) else float(value)
        if abs(number) < limits.METADATA_NUMBER:  # Neither infinity nor NaN is.
            return number
        raise InputError(f"{what} has a number that is too large or not finite. Give it as text.")
    raise InputError(
        f"{what} has a {type(value).__name__}. Metadata is flat: use text, a number or a boolean."
    )
