"""Working out when a fact happened. This is done here, because models are poor at calendars."""

import re
from dataclasses import replace
from datetime import date, datetime, tzinfo

from langchain_memu.domain.times import local_day
from langchain_memu.ranking.dates import Mention, Period, Tense, date_text, mentions, tense_of
from langchain_memu.ranking.terms import terms

_NUMERIC_DATE = re.compile(r"(?<![\d.])(\d\d?)(?:/|[-.](?=\d\d?[-.]))(\d\d?)(?:[-./](\d{2,4}))?")


def period_of(
    *, fact: str, when: str | None, message: str, said_at: datetime, zone: tzinfo, is_event: bool
) -> Period | None:
    """Return the days that a fact refers to, or `None` if they are in doubt.

    `when` is the model's copy of the message's words. It only points to a date in the message,
    whose own clause says whether that is a date at all, and whether it lies ahead.
    """
    said_on = local_day(said_at, zone)
    found = [_with_tense_of(fact, one, is_event=is_event) for one in mentions(message, said_on)]
    words = date_text(re.sub(r"(?<=\d)T\d.*", "", when or "")).strip()
    named = mentions(words, said_on) or mentions(f"in {words}", said_on)
    if not (pointed := _copied(words, message, found)) and named:
        if exact := _worked_out(named[0].readings, message, found):
            return exact
        pointed = [one for one in found if _is_same_date(one, named[0])]
    elif not pointed and is_event and not re.search(r"\d", words):
        sure = [one for one in found if not one.is_doubtful and _is_about(fact, one)]
        pointed = sure if len(sure) == 1 else []
    meant = {_settled(one, is_event=is_event) for one in _closest_to(fact, pointed)}
    return meant.pop() if len(meant) == 1 else None


def _with_tense_of(fact: str, mention: Mention, *, is_event: bool) -> Mention:
    """Let the fact's tense decide where the message's does not, or only tells of planning."""
    tense = tense_of(fact)
    deciding = {
        None: (Tense.PAST, Tense.FUTURE, Tense.SCHEDULED if is_event else Tense.FUTURE),
        Tense.PRESENT: (Tense.PAST, Tense.FUTURE),
        Tense.SCHEDULED: (Tense.FUTURE,),
        Tense.UNCLEAR: (Tense.FUTURE, Tense.SCHEDULED if is_event else Tense.FUTURE),
        Tense.PAST: (Tense.FUTURE,),
    }
    return replace(mention, tense=tense) if tense in deciding.get(mention.tense, ()) else mention


def _is_about(fact: str, mention: Mention) -> bool:
    """Whether a date's clause shares a word with the fact, or has no words of its own."""
    own = set(terms(mention.clause))
    return not own or not own.isdisjoint(terms(date_text(fact)))


def _copied(words: str, message: str, found: list[Mention]) -> list[Mention]:
    """Return the dates at the places where the message has these very words."""
    pattern = rf"(?<![a-z\d]){re.escape(words)}(?![a-z\d])"
    places = [place.span() for place in re.finditer(pattern, date_text(message))] if words else []
    return [
        one
        for one in found
        if any(start < one.phrase.end and one.phrase.start < end for start, end in places)
    ]


def _worked_out(named: list[Period], message: str, found: list[Mention]) -> Period | None:
    """Return a full date that the model worked out, if the message bears it out."""
    if len(named) != 1:
        return None
    first, last = named[0]
    possible = (period for one in found for period in one.readings)
    is_inside = any(start <= first and last <= end for start, end in possible)
    return named[0] if is_inside or (first == last and _in_digits(first, message)) else None


def _in_digits(day: date, message: str) -> bool:
    """Whether the message has the day as in 01/02/2024, where the model chose the order."""
    return any(
        sorted((int(one), int(other))) == sorted((day.day, day.month))
        and str(day.year).endswith(year)
        for one, other, year in _NUMERIC_DATE.findall(message)
    )


def _is_same_date(mention: Mention, named: Mention) -> bool:
    """Whether `named` rewords the mention, or only puts it in the wrong year or week."""
    return not set(named.readings).isdisjoint(mention.phrase.occurrences.around(mention.today))


def _closest_to(fact: str, found: list[Mention]) -> list[Mention]:
    """Return the dates whose clauses have most of the fact's words, and then its tense."""
    words, is_past = set(terms(date_text(fact))), tense_of(fact) is Tense.PAST
    likeness = [
        (len(words.intersection(terms(one.clause))), (one.tense is Tense.PAST) == is_past)
        for one in found
    ]
    return [one for one, like in zip(found, likeness, strict=True) if like == max(likeness)]


def _settled(mention: Mention, *, is_event: bool) -> Period | None:
    """Return the one period that a date means. The present tense is a plan only for an event."""
    likeliest, *others = mention.readings
    if mention.tense is Tense.PRESENT and mention.is_open:
        return likeliest if is_event and likeliest[1] >= mention.today else None
    return None if others else likeliest
