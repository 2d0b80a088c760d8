"""Joining phrases that name one period together: spans, "Friday next week", "a week from today"."""

import re
from datetime import date, timedelta

from langchain_memu.ranking.dates import wording as w
from langchain_memu.ranking.dates.days import ONCE, WEEKLY, Occurrences, Period, shifted
from langchain_memu.ranking.dates.phrases import Form, Phrase

_BESIDE = re.compile(r"[ ,(]*(?:(?:on|in|of) |的)?")
_LINK = re.compile(rf"\)?(?:{w.LINK}|{w.ZH_LINK})")
_BETWEEN = re.compile(r"\bbetween $")
_OFFSET = re.compile(
    rf"\b(?P<lasts>for )?(?:{w.COUNT}|the|(?=day)) ?{w.UNIT} (?P<way>from|after|before) $"
)
_OFFSET_CHARS = 40


def joined(found: list[Phrase], text: str, today: date) -> list[Phrase]:
    """Return the phrases of `text`, with each compound as one."""
    for join in (_narrowed, _span):
        merged: list[Phrase] = []
        previous: Phrase | None = None
        for phrase in found:
            if previous and (both := join(previous, phrase, text, today)):
                merged[-1], previous = both, None
            else:
                merged.append(previous := phrase)
        found = merged
    return [_with_offset(phrase, text) for phrase in found]


def within(inner: Occurrences, outer: Period) -> Occurrences | None:
    """Return the only occurrence in a longer period, as May in 2019. `None` unless there is one."""
    first, last = outer
    if inner.cycle == ONCE or (last - first).days >= inner.cycle:
        return None
    inside = [period for period in inner.around(first) if first <= period[0] <= period[1] <= last]
    return Occurrences.once(inside[0]) if inside else None


def _narrowed(left: Phrase, right: Phrase, text: str, today: date) -> Phrase | None:
    if not _BESIDE.fullmatch(text, left.end, right.start):
        return None
    inner, outer = sorted((left.occurrences, right.occurrences), key=lambda found: found.cycle)
    if inner.cycle == outer.cycle or not (around := outer.around(today)):
        return None
    # A weekday beside a date only repeats it.
    is_repeated = inner.cycle == WEEKLY and outer.cycle != ONCE and around[0][0] == around[0][1]
    both = outer if is_repeated else within(inner, around[0]) if outer.cycle == ONCE else None
    return Phrase(left.start, right.end, both, Form.COMPLETE) if both else None


def _span(left: Phrase, right: Phrase, text: str, today: date) -> Phrase | None:
    gap, start, end = text[left.end : right.start], left.occurrences, right.occurrences
    is_between = (gap == " and " and _BETWEEN.search(text, 0, left.start)) or (
        gap in ("和", "与") and text.startswith(("之间", "期间"), right.end)
    )
    # A dash with spaces also parts clauses: "Lovely today - tomorrow I fly".
    is_pause = re.fullmatch(r" \W ", gap) and text[left.start : left.end] in w.DAYS
    if is_pause or not (is_between or _LINK.fullmatch(gap)):
        return None

    def nth(day: date, steps: int) -> Period:
        # The end that says more, such as the month or the year, places the other.
        if start.cycle >= end.cycle:
            first: Period | None = start.nth(day, steps)
            last = first and end.ahead(first[0])
        else:
            last = end.nth(day, steps)
            first = start.behind(last[1])
        if not (first and last):
            raise ValueError("not a span")
        return first[0], last[1]

    both = Occurrences(max(start.cycle, end.cycle), nth)
    is_bare = left.form is right.form and left.form in (Form.BARE_YEAR, Form.BARE_DAY)
    form = left.form if is_bare else Form.COMPLETE
    return Phrase(left.start, right.end, both, form) if both.around(today) else None


def _with_offset(phrase: Phrase, text: str) -> Phrase:
    found = _OFFSET.search(text, max(phrase.start - _OFFSET_CHARS, 0), phrase.start)
    if not found or phrase.form in (Form.BARE_MONTH, Form.BARE_YEAR):
        return phrase
    unit, steps = found["unit"], w.number(found["count"] or "1")
    steps *= -1 if found["way"] == "before" else 1

    def nth(day: date, cycles: int) -> Period:
        first, last = phrase.occurrences.nth(day, cycles)
        if (last - first).days > 1:
            return first, last
        if found["lasts"] and steps > 0:
            return first, shifted(first, unit, steps) - timedelta(1)
        return shifted(first, unit, steps), shifted(last, unit, steps)

    cycle = phrase.occurrences.cycle
    return Phrase(found.start(), phrase.end, Occurrences(cycle, nth), Form.COMPLETE, phrase)
