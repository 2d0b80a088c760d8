"""Reading moments in time from what callers and files hold."""

import re
from datetime import UTC, date, datetime, time, tzinfo

from langchain_memu.errors import InputError

Moment = datetime | date | str | int | float

_EPOCH = re.compile(r"\d{9,13}(\.\d+)?")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?(?:[T ]*(\d\d?)(:.*))?")
# As seconds this is the year 5138, and as milliseconds 1973.
_MILLISECONDS_FROM = 1e11
# Smaller numbers are spreadsheet serials or dates without separators, not times before 1973.
_SECONDS_FROM = 1e8


def parse_time(value: object, zone: tzinfo, what: str) -> datetime:
    """Read a datetime, a date, ISO text, or epoch seconds or milliseconds.

    An offset is kept. A time without one is taken to be in `zone`.
    """
    try:
        moment = _read(value)
        if not 1 < moment.year < 9999:
            raise ValueError("year out of range")
    except (ValueError, OverflowError, OSError) as error:
        raise InputError(
            f"{what} is not a time: {value!r:.60}. Use ISO 8601, as in "
            "2024-03-01T09:30:00+01:00, or epoch seconds or milliseconds."
        ) from error
    if moment.utcoffset() is None:
        moment = moment.replace(tzinfo=zone)
    elif _is_epoch(value):
        moment = moment.astimezone(zone)
    # A named zone becomes its offset, which is all that the store keeps.
    return datetime.fromisoformat(moment.isoformat())


def _is_epoch(value: object) -> bool:
    if isinstance(value, str):
        return bool(_EPOCH.fullmatch(value.strip()))
    return isinstance(value, int | float) and value >= _SECONDS_FROM


def _read(value: object) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime.combine(value, time())
    if _is_epoch(value):
        number = float(str(value))
        return datetime.fromtimestamp(number / (1000 if number >= _MILLISECONDS_FROM else 1), UTC)
    if not isinstance(value, str):
        raise ValueError("not a supported type")
    text = value.strip().upper().removesuffix(" UTC") + ("Z" if value.endswith(" UTC") else "")
    if found := _YEAR_FIRST.fullmatch(text):
        year, month, day, hour, rest = found.groups()
        text = f"{year}-{month:0>2}-{day:0>2}" + (f"T{hour:0>2}{rest}" if hour else "")
    return datetime.fromisoformat(text)
