"""What is slow to read from an item's text: its details, its dates and its lasting statements.

They are read once, when the item is written, and stored with it as `Item.features`. That has five
fields between semicolons: `VERSION`, flags, days, the item's type, and its statement's parts. What
was read under another version, or for another day or type, is read again when it is needed.
"""

import json
from collections import Counter
from collections.abc import Sequence
from datetime import date

import numpy as np

from langchain_memu.domain.records import Item
from langchain_memu.ranking.columns import Mask
from langchain_memu.ranking.cues import DETAILS, item_dates
from langchain_memu.ranking.dates import Period
from langchain_memu.ranking.statements import (
    LABELS,
    LASTING,
    Part,
    Statement,
    certainly,
    read_statement,
)

VERSION = 1
"""Raise it when a rule or a refit changes what is read. `test_features.py` notices most cases."""

Dates = tuple[tuple[int, int], tuple[int, int], bool]
"""`ItemDates` with days as ordinals, and zeros for no period."""
NO_DATES: Dates = (0, 0), (0, 0), False

_ABOUT_THE_USER = ("profile", "behavior", "skill")
_STEPS = 1000
"""Probabilities are whole numbers of these parts, whether they were stored or read just now."""


def encode(item: Item, day: int) -> str:
    """Read an item that was said on the local `day`, and return its `features`."""
    first, latest, is_anniversary = found = _read_dates(item, day)
    days = [day] if found == NO_DATES else [day, *first, *latest, int(is_anniversary)]
    parts = [] if _states_nothing(item) else _read_parts(item)
    is_lasting = bool(parts) and _part(*parts[0]).lasting >= LASTING
    flags = "".join("01"[flag] for flag in (*(t(item.text) for t in DETAILS.values()), is_lasting))
    encoded = json.dumps(parts, separators=(",", ":"))
    return f"{VERSION};{flags};{','.join(map(str, days))};{item.memory_type};{encoded}"


def stored_details(items: Sequence[Item]) -> tuple[Mask, Mask]:
    """Return which of `DETAILS` each item gives, and for which items that was stored."""
    prefix = f"{VERSION};"
    span, unknown = slice(len(prefix), len(prefix) + len(DETAILS)), "?" * len(DETAILS)
    given = "".join(i.features[span] if i.features.startswith(prefix) else unknown for i in items)
    flags = np.frombuffer(given.encode(), "S1").reshape(len(items), -1)
    return flags == b"1", flags[:, 0] != b"?"


def stored_as_undated(item: Item, day: int) -> bool:
    """Tell whether an item is known to speak of no period, if it was said on the local `day`."""
    stored = _fields(item)
    return bool(stored) and stored[2] == str(day)


def stored_as_lasting(message: Item) -> bool | None:
    """Tell whether a message's `statement` lasts, or return `None` if it has to be read."""
    stored = _fields(message)
    return stored[1].endswith("1") if stored else None


def dates(item: Item, day: int) -> Dates:
    """Return the periods that an item speaks of, if it was said on the local `day`."""
    if stored := _fields(item):
        read_on, *days = map(int, stored[2].split(","))
        if read_on == day:
            return ((days[0], days[1]), (days[2], days[3]), bool(days[4])) if days else NO_DATES
    return _read_dates(item, day)


def statement(item: Item) -> Statement:
    """Return what an item states about its user."""
    if _states_nothing(item):
        return Statement.whole(item.text, certainly("other"), has_subjects=False)
    stored = _fields(item)
    parts = json.loads(stored[4]) if stored and stored[3] == item.memory_type else _read_parts(item)
    return Statement(item.text, [_part(*part) for part in parts])


def _fields(item: Item) -> list[str]:
    fields = item.features.split(";", 4)
    return fields if fields[0] == str(VERSION) else []


def _states_nothing(item: Item) -> bool:
    return item.role == "assistant" or item.memory_type == "passage"


def _read_dates(item: Item, day: int) -> Dates:
    began = item.happened_at
    known = (began, item.happened_until or began) if began else None
    first, latest, is_anniversary = item_dates(item.text, date.fromordinal(day), known)
    return _ordinals(first), _ordinals(latest), is_anniversary


def _ordinals(period: Period | None) -> tuple[int, int]:
    return (period[0].toordinal(), period[1].toordinal()) if period else (0, 0)


def _part(start: int, end: int, steps: list[int], about: dict[str, int], *flags: int) -> Part:
    probabilities = np.array([step / _STEPS for step in steps], np.float32)
    return Part(start, end, probabilities, Counter(about), *map(bool, flags))


def _read_parts(item: Item) -> list[tuple[int, int, list[int], dict[str, int], int, int]]:
    return [
        (start, end, [round(p * _STEPS) for p in odds.tolist()], about, int(changes), int(in_doubt))
        for start, end, odds, about, changes, in_doubt in _read_statement(item).parts
    ]


def _read_statement(item: Item) -> Statement:
    if item.is_verbatim:
        return read_statement(item.text)
    # A fact's type was chosen by a model or a developer, and counts for more than its wording.
    # Models do file an allergy under "knowledge", so a constraint is looked for there too.
    worded = read_statement(item.text).main.probabilities
    is_misfiled = item.memory_type == "knowledge" and worded[LABELS.index("constraint")] >= LASTING
    if item.memory_type not in _ABOUT_THE_USER and (item.remembered or not is_misfiled):
        label = item.memory_type if item.memory_type in LABELS else "other"
        return Statement.whole(item.text, certainly(label))
    odds = worded * sum(map(certainly, ("constraint", "identity", "preference")))
    odds += 1e-3 * certainly("identity")
    return Statement.whole(item.text, odds / odds.sum())
