"""Reading the options whose text stands for something else: metadata, filters and imports."""

import json
import pkgutil
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import click

from langchain_memu.domain.errors import shown

# Narrower than JSON, in which a commit such as 12e3 would be a number.
_TYPED = re.compile(r'-?(0|[1-9][0-9]*)(\.[0-9]+)?|true|false|".*"')


def metadata(given: Sequence[str]) -> dict[str, Any]:
    """Read each KEY=VALUE."""
    pairs = []
    for entry in given:
        key, equals, value = entry.partition("=")
        if not equals:
            raise click.BadParameter(f"{shown(entry, 100)} has no value. Give KEY=VALUE.")
        pairs.append((key, _value(value)))
    return _without_repeats(pairs)


def conditions(given: Sequence[str]) -> dict[str, Any] | None:
    """Read filters, all of which must hold. Only leaving the option out gives `None`."""
    filters = [_filter(text) for text in given]
    return {"$and": filters} if len(filters) > 1 else next(iter(filters), None)


def imported(name: str) -> object:
    """Import the object that MODULE:NAME names."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise click.UsageError(
            f"Could not import {name}: {error}. Give MODULE:NAME, with the module on PYTHONPATH."
        ) from error


def function(name: str) -> Callable[..., Any]:
    """Import a function. A name that holds `None` must not pass for having no hook."""
    if not callable(found := imported(name)):
        raise click.UsageError(f"{name} is not a function. Give MODULE:NAME of one.")
    return found


def _value(text: str) -> object:
    with suppress(ValueError):  # Such as "a" or "b", which only looks like one JSON string.
        if _TYPED.fullmatch(text):
            return json.loads(text)
    return text


def _filter(text: str) -> dict[str, Any]:
    usage = 'Give a JSON object, such as \'{"metadata.project": "apollo"}\'.'
    try:
        found = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"It cannot be read as JSON ({error}). {usage}") from None
    if not isinstance(found, dict):
        raise click.BadParameter(usage)
    return found


def _without_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A dict would keep only the last, and a filter that loses a condition forgets too much."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise click.BadParameter(f"The key {shown(key, 100)} is repeated. Give it once.")
        found[key] = value
    return found
