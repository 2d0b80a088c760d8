"""Choosing the days that each date in a text means, by the words around it."""

import re
from dataclasses import dataclass, replace
from datetime import date, timedelta

from langchain_memu.ranking.dates import wording as w
from langchain_memu.ranking.dates.compounds import joined, within
from langchain_memu.ranking.dates.days import ONCE, WEEKLY, YEARLY, Period
from langchain_memu.ranking.dates.phrases import Form, Phrase, phrases
from langchain_memu.ranking.dates.tense import RESCHEDULES, Tense, sentence_around, tense_at

# "The invoice is dated 10 March", said on the 12th, is not about next year.
_JUST_PASSED = timedelta(60)

_OLD_DATE = re.compile(
    rf"({RESCHEDULES}[^.,]{{0,30}}? )from (?:(?! in | on )[^.]){{1,25}}?(?= to )"
)
_PREPOSITION = re.compile(
    r"\b(?:in|during|since|until|till|early|late|mid|starting|as of|class of"
    r"|(?:end|start|beginning|middle|half|quarter|week|weekend|month) of)[ -]$"
)
# These also come before amounts and people: "up by 2000", "a gift for April".
_LOOSE_PREPOSITION = re.compile(r"\b(?:by|before|after|from|between|for|to|of|around|through) $")
_ALSO_A_NAME = re.compile(r"(?:jan|mar|march|april|may|june?|august)")
_AMOUNT = re.compile(
    r"\b(?:rent|price|cost|salary|pay|paid|budget|fee|bill|score|rating|up|down|rose|fell|grew|cut"
    r"|(?:rais|increas|decreas|reduc|dropp|lower|jump|earn|spend|sav)\w*)s?\b"
)
_DATES_A_YEAR = re.compile(r"\b(?:by|before|after|from|between) $")
_DATES_A_DAY = re.compile(r"\b(?:on|by|since|until|till|from|between) $")
_DATES_A_WEEKDAY = re.compile(r"\b(?:on|(?:over|at|on|for|during) the|since|until|till|by) $")
_NOT_ONE_WEEKDAY = re.compile(
    r"\b(?:an?|the|that|one|any|my|our|first|second|third|last|next|following|long|black|good"
    r"|cyber|easter|palm|ash) $"
)
_EVERY = re.compile(r"(?:\b(?:every|each)(?: other| single)? |每个?[年月逢]?的?)$")
_HABIT = re.compile(r"\b(?:every|each|usually|always|often|normally|annually)\b|每|[通经常]常|总是")
_LIMIT = re.compile(r"(?:\b(?:since|until|till|from|starting|by|for|to) |[从到])$")
_OWN_BIRTH = re.compile(r"\bi was born\b|^我是?(?:出?生[于在]|#出?生的?$)")
_ANNIVERSARY = re.compile(
    r"\b(?:birthday|anniversary)(?:'s| is| was| falls| on|:| #|\s*$)|(?:生日|纪念日)(?:[是在#]|$)"
)


@dataclass(frozen=True)
class Mention:
    """A date in a text."""

    phrase: Phrase
    today: date
    clause: str
    """The words around it, with a # in its place."""
    tense: Tense | None
    is_doubtful: bool
    """Whether the words may be no date at all, as in "for April" or 3号."""

    @property
    def is_open(self) -> bool:
        """Whether its words leave out which year, month or week is meant."""
        return self.phrase.occurrences.cycle != ONCE and self.phrase.form is not Form.THIS

    @property
    def is_anniversary(self) -> bool:
        """Whether the day comes round every year, as a birthday does."""
        return names_anniversary(self.clause)

    @property
    def readings(self) -> list[Period]:
        """The periods that it may mean, likeliest first. There is one if its tense settles that."""
        behind, ahead = self._candidates()
        if not (behind and ahead) or behind == ahead:
            only = behind or ahead
            return [only] if only else []
        cycle, since = self.phrase.occurrences.cycle, self.today - behind[1]
        if self.tense is Tense.PAST:
            return [behind]
        if self.tense is Tense.FUTURE:
            return [ahead]
        if self.tense is Tense.SCHEDULED:
            is_odd = cycle == YEARLY and since <= _JUST_PASSED and not self.is_anniversary
            return [behind, ahead] if is_odd else [ahead]
        if self.phrase.form is Form.THIS:
            current = self.phrase.occurrences.nth(self.today, 0)
            return [behind if current == behind else ahead]
        is_near = cycle != YEARLY or ahead[0] - self.today < since
        return [ahead, behind] if self.tense is Tense.PRESENT and is_near else [behind, ahead]

    def _candidates(self) -> tuple[Period | None, Period | None]:
        phrase, today = self.phrase, self.today
        origin = phrase.origin or phrase
        behind, ahead = origin.occurrences.behind(today), origin.occurrences.ahead(today)
        if origin.occurrences.cycle == WEEKLY and origin.form is not Form.THIS:
            # On a Friday, "on Friday" is a week away, or it would be "today".
            is_today = ahead == (today, today) and today < date.max
            ahead = origin.occurrences.ahead(today + timedelta(1)) if is_today else ahead
        if phrase.origin is None:
            return behind, ahead
        # Both lists hold the same occurrences, but for any that fall off the calendar.
        moved = dict(zip(*(p.occurrences.around(today) for p in (origin, phrase)), strict=False))
        return behind and moved.get(behind), ahead and moved.get(ahead)


def names_anniversary(text: str) -> bool:
    """Whether `text` dates a birthday or the like, as against a party or a present for one."""
    return bool(_ANNIVERSARY.search(w.date_text(text).rstrip(".。")))


def periods(text: str, today: date) -> list[Period]:
    """Return the likeliest period for each date in `text`. Relative ones count from `today`."""
    return [found.readings[0] for found in mentions(text, today) if not found.is_doubtful]


def mentions(text: str, today: date) -> list[Mention]:
    """Return the dates in `text`, in order. Their places are those in its `date_text`.

    Habits such as "on Fridays" are not dates, and nor is 01/02/2024, which has two meanings.
    """
    plain = w.date_text(text)
    if " from " in plain:
        # What was moved from 10 to 14 April is on the 14th, and does not last five days.
        plain = _OLD_DATE.sub(lambda found: found[1].ljust(len(found[0]), "_"), plain)
    found: list[Mention] = []
    for phrase in joined(phrases(plain, today), plain, today):
        before, after = sentence_around(plain, phrase.start, phrase.end)
        words = plain[phrase.start : phrase.end]
        if (is_doubtful := _doubt(phrase.form, before[-1], words, after[0])) is None:
            continue
        clause = f"{before[-1]}#{after[0]}"
        mention = Mention(phrase, today, clause, tense_at(before, after), is_doubtful)
        if found and phrase.start - found[-1].phrase.end <= len(" ".join(before)):
            mention = _in_year_of(found[-1], mention)
        if mention.readings and _is_one_occasion(mention, before[-1]):
            found.append(mention)
    return found


def _doubt(form: Form, before: str, words: str, after: str) -> bool | None:
    """Return whether a phrase may be something other than a date, or `None` if it surely is."""
    if form is Form.BARE_WEEKDAY:
        stands_alone = words != "weekend" and re.match(w.NO_NOUN, after)
        is_date = stands_alone and not _NOT_ONE_WEEKDAY.search(before)
        return False if is_date or _DATES_A_WEEKDAY.search(before) else None
    if form is Form.BARE_DAY:
        return not _DATES_A_DAY.search(before)
    if form not in (Form.BARE_MONTH, Form.BARE_YEAR) or _PREPOSITION.search(before):
        return False
    if form is Form.BARE_YEAR:
        is_span = not words.isdigit()
        is_year = (is_span or _DATES_A_YEAR.search(before)) and not _AMOUNT.search(before)
        return False if is_year else None
    if _LOOSE_PREPOSITION.search(before) and re.match(w.NO_NOUN, after):
        return bool(_ALSO_A_NAME.fullmatch(words))
    return None


def _is_one_occasion(mention: Mention, before: str) -> bool:
    if mention.phrase.form is Form.DELAY:
        return mention.tense is not Tense.PAST
    if not mention.is_open:
        return True
    if _EVERY.search(before) or _OWN_BIRTH.search(mention.clause):
        return False
    is_bounded = mention.tense in (Tense.PAST, Tense.FUTURE) or _LIMIT.search(before)
    return bool(is_bounded or mention.is_anniversary or not _HABIT.search(mention.clause))


def _in_year_of(earlier: Mention, mention: Mention) -> Mention:
    """Place the May of "In 2019 I went to Rome in May" in the year that its sentence names."""
    first, last = year = earlier.readings[0]
    is_year = (last - first).days >= YEARLY - 2 and earlier.phrase.occurrences.cycle == ONCE
    is_same_event = earlier.tense is mention.tense and earlier.clause.endswith(
        mention.clause.partition("#")[2]
    )
    if is_year and is_same_event and (inside := within(mention.phrase.occurrences, year)):
        return replace(mention, phrase=replace(mention.phrase, occurrences=inside, origin=None))
    return mention
