"""Calendar arithmetic on periods. Weeks start on Monday."""

import calendar
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

Period = tuple[date, date]
"""A first and a last day."""

UNIT_DAYS = {"day": 1, "week": 7, "fortnight": 14, "month": 31, "year": 366}
WEEKLY, MONTHLY, YEARLY, ONCE = 7, 31, 366, 10**7


@dataclass(frozen=True)
class Occurrences:
    """The periods that a phrase can mean: "20 March" has one a year, and "yesterday" only one."""

    cycle: int
    """The most days from one to the next."""
    nth: Callable[[date, int], Period]
    """The one that is some cycles from a day's own year, month or week."""

    @classmethod
    def once(cls, period: Period) -> "Occurrences":
        """Return the occurrences of a phrase that has one meaning."""
        return cls(ONCE, lambda day, steps: period)

    def around(self, day: date) -> list[Period]:
        """Return those near `day` in order, leaving out what no calendar has, such as 31 June."""
        found = []
        for steps in (0,) if self.cycle == ONCE else range(-2, 3):
            with suppress(ValueError, OverflowError):
                found.append(self.nth(day, steps))
        return found

    def behind(self, day: date) -> Period | None:
        """Return the latest that has begun by `day`."""
        return next((period for period in reversed(self.around(day)) if period[0] <= day), None)

    def ahead(self, day: date) -> Period | None:
        """Return the earliest that is not over by `day`."""
        return next((period for period in self.around(day) if period[1] >= day), None)


def days(first: date, count: int = 1) -> Period:
    """Return `count` days from `first`."""
    return first, first + timedelta(count - 1)


def months(year: int, month: int, count: int = 1) -> Period:
    """Return `count` months from one whose number may run over into other years."""
    (first_year, first), (last_year, last) = (
        divmod(12 * year + month - 1 + later, 12) for later in (0, count - 1)
    )
    last_day = calendar.monthrange(last_year, last + 1)[1]
    return date(first_year, first + 1, 1), date(last_year, last + 1, last_day)


def whole(unit: str, steps: int, day: date) -> Period:
    """Return the whole day, week, month or year that is `steps` from the one that holds `day`."""
    if unit == "year":
        return months(day.year + steps, 1, 12)
    if unit == "month":
        return months(day.year, day.month + steps)
    moved = shifted(day, unit, steps)
    return days(moved) if unit == "day" else days(moved - timedelta(moved.weekday()), 7)


def shifted(day: date, unit: str, steps: int) -> date:
    """Return the day that is `steps` units from `day`, or the last of a month that is too short."""
    if unit not in ("month", "year"):
        return day + timedelta(steps * UNIT_DAYS[unit])
    last = months(day.year, day.month + steps * (12 if unit == "year" else 1))[1]
    return last.replace(day=min(day.day, last.day))
