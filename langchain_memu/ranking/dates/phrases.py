"""Finding the phrases that name days, and the periods that each can mean."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from enum import Enum, auto

from langchain_memu.ranking.dates import wording as w
from langchain_memu.ranking.dates.days import (
    MONTHLY,
    UNIT_DAYS,
    WEEKLY,
    YEARLY,
    Occurrences,
    Period,
    days,
    months,
    shifted,
    whole,
)

Parts = dict[str, str]
Reader = Callable[[Parts, date], Occurrences]


class Form(Enum):
    """What a phrase needs of the words around it, to count as a date."""

    COMPLETE = auto()
    THIS = auto()
    """As "this Friday", which is the current week's unless the tense says otherwise."""
    DELAY = auto()
    """As "in two weeks", which in a report is how long something took."""
    BARE_WEEKDAY = auto()
    BARE_MONTH = auto()
    BARE_YEAR = auto()
    BARE_DAY = auto()


@dataclass(frozen=True)
class Phrase:
    """A place in a text, and the periods that it can mean."""

    start: int
    end: int
    occurrences: Occurrences
    form: Form
    origin: "Phrase | None" = None
    """What it counts from: the Friday of "a week from Friday"."""


def phrases(text: str, today: date) -> list[Phrase]:
    """Return the phrases of a `date_text` in order. Relative ones count from `today`."""
    found = []
    for clue, patterns in _PATTERNS:
        for pattern, read, form in patterns if clue.search(text) else ():
            for match in pattern.finditer(text):
                text = text[: match.start()] + "#" * len(match[0]) + text[match.end() :]
                parts = {name: value for name, value in match.groupdict().items() if value}
                # It may look like a date and be none, as with 31 June 2024.
                with suppress(ValueError, OverflowError):
                    is_this = parts.get("which") in ("this", "这", "本")
                    occurrences = read(parts, today)
                    found.append(Phrase(*match.span(), occurrences, Form.THIS if is_this else form))
    return sorted(found, key=lambda phrase: phrase.start)


def _unit(parts: Parts) -> str:
    return w.ZH_UNITS.get(parts["unit"], parts["unit"])


def _calendar(parts: Parts, today: date) -> Occurrences:
    season = w.SEASONS.get(parts.get("season", ""))

    def in_year(year: int) -> Period:
        if not (season or "month" in parts):
            return months(year, 1, 12)
        first = date(year, season or w.number(parts["month"]), w.number(parts.get("day", "1")))
        if "day" not in parts:
            return months(year, first.month, 3 if season else 1)
        last = first.replace(day=w.number(parts.get("last_day", parts["day"])))
        if last < first:
            raise ValueError("not a span")
        return first, last

    if "year" in parts:
        return Occurrences.once(in_year(w.number(parts["year"])))
    if "step" in parts:
        return Occurrences.once(in_year(today.year + w.STEPS[parts["step"]]))
    yearly = Occurrences(YEARLY, lambda day, steps: in_year(day.year + steps))
    return _last_or_next(yearly, parts.get("which"), today)


def _last_or_next(occurrences: Occurrences, which: str | None, today: date) -> Occurrences:
    if which in ("last", "past"):
        return Occurrences.once(max(p for p in occurrences.around(today) if p[1] < today))
    if which in ("next", "coming"):
        return Occurrences.once(min(p for p in occurrences.around(today) if p[0] > today))
    return occurrences


def _day_of_month(parts: Parts, today: date) -> Occurrences:
    number = w.number(parts["day"])
    return Occurrences(MONTHLY, lambda day, n: days(whole("month", n, day)[0].replace(day=number)))


def _weekday(parts: Parts, today: date) -> Occurrences:
    name, which = parts["name"], parts.get("which", parts.get("step"))
    length = 2 if name in ("weekend", "末") else 1
    names = [*w.WEEKDAYS, *"一二三四五六日"]
    weekday = timedelta(5 if length == 2 else names.index(name.replace("天", "日")) % 7)
    weekly = Occurrences(WEEKLY, lambda day, n: days(whole("week", n, day)[0] + weekday, length))
    if which not in ("last", "past") and (steps := w.STEPS.get(which or "")):
        return Occurrences.once(weekly.nth(today, steps))
    return _last_or_next(weekly, which, today)


def _stepped(parts: Parts, today: date) -> Occurrences:
    return Occurrences.once(whole(_unit(parts), w.STEPS[parts["step"]], today))


def _ago(parts: Parts, today: date) -> Occurrences:
    unit, steps = _unit(parts), -w.number(parts["count"])
    if "exactly" in parts:
        return Occurrences.once(days(shifted(today, unit, steps) + _offset(parts["exactly"])))
    return Occurrences.once(whole(unit, steps, today))


def _hence(parts: Parts, today: date) -> Occurrences:
    unit, steps = _unit(parts), w.number(parts["count"])
    is_rough = unit in ("month", "year")
    return Occurrences.once(
        whole(unit, steps, today) if is_rough else days(shifted(today, unit, steps))
    )


def _length(parts: Parts) -> timedelta:
    return timedelta(w.number(parts.get("count", "1")) * UNIT_DAYS[_unit(parts)])


def _lately(parts: Parts, today: date) -> Occurrences:
    return Occurrences.once((today - _length(parts), today))


def _shortly(parts: Parts, today: date) -> Occurrences:
    return Occurrences.once((today, today + _length(parts)))


def _offset(name: str) -> timedelta:
    return timedelta((w.DAYS | w.ZH_DAYS)[name])


def _named_day(parts: Parts, today: date) -> Occurrences:
    return Occurrences.once(days(today + _offset(parts["name"])))


def _group(
    clue: str, *rows: tuple[str, Reader] | tuple[str, Reader, Form]
) -> tuple[re.Pattern[str], list[tuple[re.Pattern[str], Reader, Form]]]:
    """Compile patterns, with a quicker one that every text that they match also matches."""
    forms = [row[2] if len(row) == 3 else Form.COMPLETE for row in rows]
    return re.compile(clue), [(re.compile(r[0]), r[1], f) for r, f in zip(rows, forms, strict=True)]


# "My last year at school" and "the next week" do not count from today.
_UNOWNED = r"\b(?<!\bmy )(?<!\bour )(?<!\bhis )(?<!\btheir )(?<!\byour )(?<!\bthe )(?<!\bevery )"
_ZH_MONTH = rf"(?:{w.ZH_YEAR}|{w.ZH_NO_DIGIT})(?P<month>{w.ZH_ORDINAL})"
_ZH_WEEK = "(?:周|星期|礼拜)"
# 一周三次 is three times a week.
_ZH_WEEKDAY = "(?P<name>[一二三四五六日天末])(?![次遍趟]|天(?!气)|个?小时)"

# The more specific come first, and what one has read is hidden from the rest.
_PATTERNS = [
    _group(
        r"\d[-/]\d",
        (rf"(?<![\d$€£¥-]){w.YEAR}[-/](?P<month>[01]?\d)(?:[-/](?P<day>\d\d?))?(?!\d){w.NO_UNIT}",
         _calendar),
    ),
    _group(
        rf"\b(?:{'|'.join(w.MONTHS)})",
        (rf"(?P<between>between (?:the )?)?\b(?<![:.]){w.DAY}"
         rf"(?(between) and |{w.LINK})(?:the )?{w.LAST_DAY} (?:of )?{w.MONTH}{w.OF_YEAR}?",
         _calendar),
        (rf"(?P<between>between )?\b{w.MONTH} {w.DAY}(?(between) and |{w.LINK})(?:the )?"
         rf"{w.LAST_DAY}(?! (?:{'|'.join(w.MONTHS)})){w.NO_UNIT}{w.OF_YEAR}?", _calendar),
        (rf"\b(?<!\d[:.]){w.DAY} (?:of )?{w.MONTH}{w.OF_YEAR}?", _calendar),
        (rf"\b{w.MONTH} (?:the )?{w.DAY}{w.NO_UNIT}{w.OF_YEAR}?", _calendar),
        (rf"\b{w.MONTH}{w.OF_YEAR}", _calendar),
        (rf"\b(?:this (?=past|coming))?(?P<which>last|past|this|next|coming) "
         rf"(?!may\b(?!{w.NO_NOUN})){w.MONTH}", _calendar),
        (rf"\b{w.MONTH}", _calendar, Form.BARE_MONTH),
    ),
    _group(
        w.SEASON,
        (rf"\b{w.SEASON}{w.OF_YEAR}", _calendar),
        (rf"{_UNOWNED}(?:this )?(?P<which>last|past|this|next|coming) {w.SEASON}\b", _calendar),
    ),
    _group(
        "day|week|night|month|year|tomorrow|morning|afternoon|evening",
        (rf"\b(?:(?:the )?past|the last|last(?= \S+ \w+s\b)) (?:{w.COUNT} )?{w.UNIT}\b(?! of)",
         _lately),
        (rf"\b(?:(?:the )?coming|(?:(?<=in )|(?<=over )|(?<=for )|(?<=during ))the next"
         rf"|next(?= (?:\S+ ){{1,2}}(?:day|week|month|year)s\b)) (?:{w.COUNT} )?{w.UNIT}\b(?! of)",
         _shortly),
        (rf"\b{w.COUNT} {w.UNIT} (?:ago|back)\b(?: (?P<exactly>today|yesterday|tomorrow)\b)?",
         _ago),
        (rf"\b(?:in )?{w.COUNT} {w.UNIT} from now\b", _hence),
        (rf"\bin (?:about |around |just )?{w.COUNT} {w.UNIT}\b(?! (?:of|from|after|before)\b)",
         _hence, Form.DELAY),
        (rf"\b{w.WEEKDAY} (?P<step>before last|after next)\b{w.NO_NOUN}", _weekday),
        (rf"\b(?P<unit>week|month|year) (?P<step>before last|after next)\b"
         rf"(?! (?:night|week|month|year)){w.NO_NOUN}", _stepped),
        (rf"{_UNOWNED}(?:this )?(?P<which>last|past|this|next|coming) {w.WEEKDAY}\b(?! of)",
         _weekday),
        (rf"(?:{_UNOWNED}|\b(?=previous))(?P<step>last|previous|this|next) "
         rf"(?P<unit>week|month|year)\b(?! of)", _stepped),
        (rf"\b(?P<name>{'|'.join(w.DAYS)})\b", _named_day),
        (rf"\b{w.WEEKDAY}\b(?! of)", _weekday, Form.BARE_WEEKDAY),
    ),
    _group(
        "[天日号晚早周期拜月年季]",
        # 后天 also means "acquired".
        (rf"{w.ZH_START}(?!后天(?:性|的?(?:努力|形成|培养|养成|因素)))"
         rf"(?P<name>{'|'.join(w.ZH_DAYS)})", _named_day),
        (rf"(?:最近|过去)的?(?P<count>{w.ZH_NUMBER}){w.ZH_UNIT}", _lately),
        (rf"(?:未来|接下来|今后)的?(?P<count>{w.ZH_NUMBER}){w.ZH_UNIT}", _shortly),
        # Without 个, 三月前 is "before March".
        (rf"{w.ZH_NO_DIGIT}(?P<count>{w.ZH_NUMBER})(?!月){w.ZH_UNIT}[以之]?前", _ago),
        (rf"{w.ZH_NO_DIGIT}(?P<count>{w.ZH_NUMBER})(?!月){w.ZH_UNIT}[以之]?后", _hence, Form.DELAY),
        (rf"{_ZH_MONTH} ?月 ?(?P<day>{w.ZH_ORDINAL})"
         rf"(?: ?[日号]|(?={w.ZH_LINK}{w.ZH_ORDINAL}[日号月])|(?<=\d)(?!\d){w.ZH_NO_NOUN})",
         _calendar),
        (rf"{_ZH_MONTH}(?={w.ZH_LINK}{w.ZH_ORDINAL}月)", _calendar),
        (rf"{_ZH_MONTH} ?月(?(year)|(?(step)|(?:(?<=[\d ]月)(?![薪租供])|{w.ZH_NO_NOUN})))份?",
         _calendar),
        (rf"(?:{w.ZH_YEAR})?(?P<season>[春夏秋冬])[天季](?(year)|(?(step)|{w.ZH_NO_NOUN}))",
         _calendar),
        (rf"{w.ZH_START}(?P<which>上上|下下|[上这本下])个?{_ZH_WEEK}{_ZH_WEEKDAY}", _weekday),
        (rf"{w.ZH_STEP}(?P<unit>周|星期|礼拜|月)", _stepped),
        (rf"{w.ZH_NO_DIGIT}(?<![每个]){_ZH_WEEK}{_ZH_WEEKDAY}", _weekday),
        (w.ZH_YEAR, _calendar),
        (rf"{w.ZH_NO_DIGIT}(?P<day>{w.ZH_ORDINAL})[日号]", _day_of_month, Form.BARE_DAY),
    ),
    _group(
        r"\d",
        (rf"\bthe (?P<day>\d\d?)(?:st|nd|rd|th)\b{w.NO_NOUN}(?! of (?!#))",
         _day_of_month, Form.BARE_DAY),
        (rf"\b(?<![$€£¥])(?<!\d[.,]){w.YEAR}\b{w.NO_UNIT}{w.NO_PLURAL}", _calendar, Form.BARE_YEAR),
    ),
]  # fmt: skip
