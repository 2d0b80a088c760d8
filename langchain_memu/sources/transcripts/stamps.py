"""The timestamps in transcripts, whose order of day and month is decided for the whole file."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date

from langchain_memu.domain.errors import InputError

_MORNING = "上午|凌晨|清晨|早上|半夜|午前|오전|ÖÖ"
_AFTERNOON = "下午|中午|傍晚|晚上|午後|오후|ÖS"
_HALF_BEFORE = rf"(?:(?:{_MORNING}|{_AFTERNOON}) ?)?"
_EARLY = "in the morning|da manhã|da madrugada"
_LATE = "in the afternoon|in the evening|da tarde|da noite"
# The look-aheads leave Amy and Zoe their first letters.
_HALF_AFTER = (
    r"(?: ?(?:[AaPp]\.? ?[Mm]\.|[AaPp][Mm]|vorm\.|nachm\."
    rf"|(?:[صم]|{_EARLY}|{_LATE}|at night)(?=\]| -))(?![^\W\d_]))?"
)
_OFFSET = r"(?: ?(?:(?:Z|UTC|GMT)(?![^\W\d_])|[+-]\d\d:?\d\d))?"
_NAMED_DAY = r"(?:\d\d? [A-Z][a-z]{2,8}\.?|[A-Z][a-z]{2,8}\.? \d\d?),? \d{4}"
_BETWEEN = r"\.?[,،]? (?:(?:at|à|às|klo|kl\.) )?"

CLOCK = rf"{_HALF_BEFORE}\d\d?:\d\d(?::\d\d(?:\.\d+)?)?{_HALF_AFTER}"
DAY = r"\d{1,4}(?:[-/年]|\. ?)\d\d?(?:[-/月]|\. ?)\d{1,4}日?"
DAY_AND_MINUTE = rf"{DAY}{_BETWEEN}{_HALF_BEFORE}\d\d?[:.]\d\d{_HALF_AFTER}"
DAY_AND_TIME = rf"{DAY}{_BETWEEN}{_HALF_BEFORE}\d\d?[:.]\d\d(?:[:.]\d\d)?{_HALF_AFTER}"
TIME_AND_DAY = rf"{CLOCK}, {DAY}"
MOMENT = rf"(?:{DAY}|{_NAMED_DAY})(?:T|,? ?){CLOCK}{_OFFSET}|{DAY_AND_TIME}|{TIME_AND_DAY}"
STAMP = rf"{MOMENT}|{DAY}|{_NAMED_DAY}|{CLOCK}|\d{{9,13}}(?:\.\d+)?"
DAY_LINE = re.compile(rf"[\W_]*(?:(?:date|日期)\W*)?({DAY})[\W_]*", re.IGNORECASE)

_ORDERS = {"day/month/year": (2, 1, 0), "month/day/year": (2, 0, 1), "year/month/day": (0, 1, 2)}
ORDER_LINE = re.compile(rf'\s*"?dates: *({"|".join(_ORDERS)})"?\s*', re.IGNORECASE)
_NUMERIC = re.compile(rf"({DAY})(?:{_BETWEEN}|T)?(.*)")
_TIME = re.compile(r"\D*(\d\d?)[:.](\d\d)(?:[:.](\d\d(?:\.\d+)?))?(.*?)(Z|UTC|GMT|[+-][\d:]+)?")
_LAST_SHORT_YEAR = 50


class UnclearDateError(ValueError):
    """A date that several orders of day and month fit, or none that fits the dates before it."""

    def __init__(self, key: int, orders: Sequence[str]) -> None:
        super().__init__(key, orders)
        self.key, self.orders = key, orders


def shape(prefix: str) -> str:
    """Return the punctuation around and in a timestamp, which the turns of one file share."""
    return re.sub(r"[\w\s]", "", re.sub(r"(?i)[ap]\. ?m\.|m\.", "", prefix))


def year_first(stamps: Mapping[int, str], order: str | None, name: str) -> dict[int, str]:
    """Respell each row's timestamp so that it has one reading."""
    turned = {row: re.sub(rf"^({CLOCK}), ({DAY})$", r"\2 \1", one) for row, one in stamps.items()}
    numeric = {row: found for row, stamp in turned.items() if (found := _NUMERIC.fullmatch(stamp))}
    days = {row: found[1] for row, found in numeric.items() if not re.match(r"\d{3}", found[1])}
    try:
        dates = read_dates(days, order)
    except UnclearDateError as error:
        choices = " or ".join(f'"Dates: {one}"' for one in error.orders)
        problem = (
            "has more than one reading, and no other date in the file settles it. Add the line "
            f"{choices} at the top of the file."
            if choices
            else "is not a date in the order of day and month that the lines above allow. Write "
            "it year first, as in 2024-03-01."
        )
        raise InputError(f"{name}, line {error.key + 1}: {days[error.key]} {problem}") from None
    return dict(stamps) | {
        row: f"{dates.get(row) or '-'.join(map(str, _numbers(found[1])))} {_clock(found[2])}"
        for row, found in numeric.items()
    }


def passes_midnight(before: str, after: str) -> bool:
    """Whether a time of day is so much earlier than the last that it is on the next day."""
    first, second = (_numbers(_clock(clock))[:2] for clock in (before, after))
    return first[0] < 24 and [first[0] - 12, first[1]] > second


def is_earlier(day: str, other: str) -> bool:
    """Whether a date is before another in every order of day and month that fits both."""
    pairs = [(_date(day, order), _date(other, order)) for order in _ORDERS]
    return all(one < two for one, two in pairs if one and two)


def is_date(day: str) -> bool:
    """Whether some order of day and month fits it."""
    return any(_date(day, order) for order in _ORDERS)


def _numbers(day: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", day)]


def _clock(text: str) -> str:
    if not (found := _TIME.fullmatch(text)):
        return text
    hour = int(found[1])
    if "at night" in text:
        hour = hour + 12 if 6 <= hour < 12 else hour % 12
    elif hour <= 12 and re.search(rf"(?i){_MORNING}|{_EARLY}|a\.? ?m|vorm|ص", text):
        hour %= 12
    elif hour < 12 and re.search(rf"(?i){_AFTERNOON}|{_LATE}|p\.? ?m|nachm|م", text):
        hour += 0 if "中午" in text and hour == 11 else 12
    elif hour == 12 and "晚上" in text:
        hour = 0
    minutes_on = ":".join(filter(None, found.group(2, 3)))
    in_ascii = re.sub(r"\d", lambda digit: str(int(digit[0])), minutes_on)
    return f"{hour}:{in_ascii}{found[5] or ''}"


def _date(day: str, order: str) -> date | None:
    numbers = _numbers(day)
    year, month, number = (numbers[place] for place in _ORDERS[order])
    with suppress(ValueError):
        # Other years are in another calendar, such as the Thai one.
        if year <= _LAST_SHORT_YEAR or 1900 < year < 2100:
            return date(year if year > 1900 else 2000 + year, month, number)
    return None


def read_dates(days: Mapping[int, str], order: str | None = None) -> dict[int, date]:
    """Read a chat's dates in the one order of day and month that fits them all."""
    if not days:
        return {}
    readings: dict[str, list[date]] = {one: [] for one in ([order] if order else _ORDERS)}
    for row, day in days.items():
        for one in list(readings):
            if found := _date(day, one):
                readings[one].append(found)
            else:
                del readings[one]
        if not readings:
            raise UnclearDateError(row, [])
    if "day/month/year" in readings and all(re.match(r"\d+\.\d", day) for day in days.values()):
        readings = {"day/month/year": readings["day/month/year"]}
    elif not order:
        _drop_unlikely(readings)
    possible = {tuple(dates) for dates in readings.values()}
    possible = {dates for dates in possible if list(dates) == sorted(dates)} or possible
    if len(possible) != 1:
        raise UnclearDateError(next(iter(days)), list(readings or _ORDERS))
    return dict(zip(days, possible.pop(), strict=True))


def _drop_unlikely(readings: dict[str, list[date]]) -> None:
    """Few locales put a two-digit year first, so that counts only if it brings the dates closer."""
    spans = {order: max(dates) - min(dates) for order, dates in readings.items()}
    own = spans.pop("year/month/day", None)
    if own is not None and (not spans or own >= min(spans.values())):
        del readings["year/month/day"]
