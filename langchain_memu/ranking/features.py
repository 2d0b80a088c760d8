"""What is slow to read from an item's text: its details, its dates and its lasting statements.

They are read once, when the item is written, and stored with it as `Item.features`. A checksum ties
that to the item and to `VERSION`. Where it does not match, the text is read again when needed.
"""

import json
import zlib
from collections import Counter
from datetime import date

import numpy as np

from langchain_memu.domain.records import Item
from langchain_memu.ranking.columns import Scores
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
_PLACES = {name: place for place, name in enumerate(DETAILS)}
_CHECKSUM_CHARS = 8
_STEPS = 1000
"""Probabilities are whole numbers of these parts, whether they were stored or read just now."""


def encode(item: Item, day: int) -> str:
    """Read an item that was said on the local `day`, and return its `features`."""
    details = "".join("01"[test(item.text)] for test in DETAILS.values())
    first, latest, is_anniversary = found = _read_dates(item, day)
    days = [day] if found == NO_DATES else [day, *first, *latest, int(is_anniversary)]
    parts = "" if _states_nothing(item) else json.dumps(_read_parts(item), separators=(",", ":"))
    payload = f"{details};{','.join(map(str, days))};{parts}"
    return _checksum(item, payload) + payload


def has_detail(item: Item, name: str) -> bool:
    """Tell whether an item gives one of `DETAILS`."""
    stored = _payload(item)
    return stored[_PLACES[name]] == "1" if stored else DETAILS[name](item.text)


def dates(item: Item, day: int) -> Dates:
    """Return the periods that an item speaks of, if it was said on the local `day`."""
    if stored := _payload(item):
        read_on, *days = map(int, stored.split(";", 2)[1].split(","))
        if read_on == day:
            return ((days[0], days[1]), (days[2], days[3]), bool(days[4])) if days else NO_DATES
    return _read_dates(item, day)


def statement(item: Item) -> Statement:
    """Return what an item states about its user."""
    if _states_nothing(item):
        return Statement.whole(item.text, certainly("other"), has_subjects=False)
    stored = _payload(item)
    parts = json.loads(stored.split(";", 2)[2]) if stored else _read_parts(item)
    return Statement(
        item.text,
        [
            Part(start, end, _probabilities(odds), Counter(about), *map(bool, flags))
            for start, end, odds, about, *flags in parts
        ],
    )


def _payload(item: Item) -> str:
    payload = item.features[_CHECKSUM_CHARS:]
    return payload if payload and item.features.startswith(_checksum(item, payload)) else ""


def _checksum(item: Item, payload: str) -> str:
    inputs = item.memory_type, item.role, item.remembered, item.happened_at, item.happened_until
    return f"{zlib.crc32(f'{VERSION}{inputs}{payload}{item.text}'.encode()):08x}"


def _states_nothing(item: Item) -> bool:
    return item.role == "assistant" or item.memory_type == "passage"


def _read_dates(item: Item, day: int) -> Dates:
    began = item.happened_at
    known = (began, item.happened_until or began) if began else None
    first, latest, is_anniversary = item_dates(item.text, date.fromordinal(day), known)
    return _ordinals(first), _ordinals(latest), is_anniversary


def _ordinals(period: Period | None) -> tuple[int, int]:
    return (period[0].toordinal(), period[1].toordinal()) if period else (0, 0)


def _probabilities(steps: list[int]) -> Scores:
    return np.array([step / _STEPS for step in steps], np.float32)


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
