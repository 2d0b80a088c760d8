"""Parsing timestamps, in a fixed set of spellings that each have one reading.

dateutil is not used: it reads "GMT+8" as eight hours behind, fills in a missing day or year, and
refuses "Tues 5 Mar 2024" and Chinese dates.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from langchain_memu.domain.errors import InputError, shown

Moment = datetime | date | str | int | float

_EPOCH = re.compile(r"\d{9,13}(\.\d+)?")
_MONTHS = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"
_WEEKDAY = r"(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? )?"
_MONTH, _DAY = r"(?P<month>[A-Z]{3,9})\.?", r"(?P<day>\d\d?)(?:ST|ND|RD|TH)?"
_CLOCK = (
    r"(?:(?:T|,? (?:AT )?|(?<=日))(?P<half>上午|下午)? ?(?P<hour>\d\d?)"
    r"(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<meridiem>AM|PM)?"
    r" ?(?P<offset>Z|UTC|GMT|[+-][\d:]+)?)?"
)
# Day and month as two numbers before the year are left out: 01/02/2024 has two readings.
_SPELLINGS = [
    re.compile(day + _CLOCK)
    for day in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
        rf"{_WEEKDAY}{_DAY}[ -]{_MONTH},?[ -](?P<year>\d{{4}})",
        rf"{_WEEKDAY}{_MONTH} {_DAY},? (?P<year>\d{{4}})",
    )
]
# As milliseconds these would be in 1976, but they are a date and time run together.
_RUN_TOGETHER = re.compile(r"(19|20)\d{10}")
# As seconds this is the year 5138, and as milliseconds 1973.
_MILLISECONDS_FROM = 1e11
# Smaller numbers are spreadsheet serials or dates without separators, not times before 1973.
_SECONDS_FROM = 1e8


def parse_time(value: object, zone: tzinfo, what: str, *, day_at: time = time.min) -> datetime:
    """Read a datetime, a date, ISO or spelled-out text, or epoch seconds or milliseconds.

    An offset is kept. A time without one is taken to be in `zone`, and a day without a time
    to be at `day_at`.
    """
    try:
        given = _read(value)
        moment = given if isinstance(given, datetime) else datetime.combine(given, day_at)
        if not 1 < moment.year < 9999:
            raise ValueError("year out of range")
    except (ValueError, OverflowError, OSError) as error:
        raise InputError(
            f"{what} is not a time: {shown(value, 60)}. Use ISO 8601, as in "
            "2024-03-01T09:30:00+01:00, or epoch seconds or milliseconds, up to the year 9998."
        ) from error
    if moment.utcoffset() is None:
        moment = moment.replace(tzinfo=zone)
    elif _is_epoch(value):
        moment = moment.astimezone(zone)
    # A named zone becomes its offset, which is all that the store keeps.
    return datetime.fromisoformat(moment.isoformat())


def local_day(moment: datetime, zone: tzinfo) -> date:
    """Return the speaker's day."""
    return (moment + timedelta(minutes=local_minutes(moment, zone))).date()


def local_minutes(moment: datetime, zone: tzinfo) -> int:
    """Return how far the speaker's clock is ahead of a time.

    A time in UTC says nothing of where they are, so `zone` does.
    """
    ahead = None if moment.utcoffset() else moment.astimezone(zone).utcoffset()
    return ahead // timedelta(minutes=1) if ahead else 0


def _is_epoch(value: object) -> bool:
    if isinstance(value, str):
        return bool(_EPOCH.fullmatch(value.strip()))
    return isinstance(value, int | float) and value >= _SECONDS_FROM


def _read(value: object) -> datetime | date:
    if isinstance(value, date):
        return value
    if _is_epoch(value) and not _RUN_TOGETHER.fullmatch(str(value).strip()):
        number = float(str(value))
        return datetime.fromtimestamp(number / (1000 if number >= _MILLISECONDS_FROM else 1), UTC)
    if not isinstance(value, str):
        raise ValueError("not a supported type")
    text = " ".join(unicodedata.normalize("NFKC", value).upper().split())
    found = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if found is None and _RUN_TOGETHER.fullmatch(text):
        raise ValueError("no separators")
    iso = _as_iso(found) if found else text
    with suppress(ValueError):
        return date.fromisoformat(iso)
    return datetime.fromisoformat(iso)


def _as_iso(found: re.Match[str]) -> str:
    month = found["month"]
    if month.isalpha():
        month = str([name.startswith(month) for name in _MONTHS.split()].index(True) + 1)
    day = f"{found['year']}-{month:0>2}-{found['day']:0>2}"
    if found["hour"] is None:
        return day
    hour = int(found["hour"])
    if (half := found["meridiem"] or found["half"]) and hour <= 12:
        hour = hour % 12 + 12 * (half in ("PM", "下午"))
    return f"{day}T{hour:02}{found['rest']}{re.sub('UTC|GMT', 'Z', found['offset'] or '')}"
