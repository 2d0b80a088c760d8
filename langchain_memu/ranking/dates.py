"""Finding the days that English or Chinese text refers to."""

import calendar
import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta

from langchain_memu.ranking.terms import normalise

Period = tuple[date, date]
"""A first and a last day."""
Reader = Callable[[re.Match[str], date], Period]

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_SEASONS |= {"春": 3, "夏": 6, "秋": 9, "冬": 12}
_COUNTS = dict(
    zip(
        ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"],
        range(1, 11),
        strict=True,
    )
)
_COUNTS |= {"a": 1, "an": 1, "a couple of": 2, "a couple": 2, "a few": 3, "few": 3}
_DIGITS = dict(zip("零一二三四五六七八九", range(10), strict=True)) | {"〇": 0, "两": 2, "几": 3}
_STEPS = {"last": -1, "previous": -1, "past": -1, "this": 0, "next": 1, "上上": -2, "上": -1}
_STEPS |= {"这": 0, "本": 0, "下": 1, "前": -2, "去": -1, "今": 0, "明": 1}
_DAYS = {"day before yesterday": -2, "yesterday": -1, "last night": -1, "today": 0, "tonight": 0}
_DAYS |= {"this morning": 0, "tomorrow": 1}
_ZH_DAYS = {"大前天": -3, "前天": -2, "昨天": -1, "昨晚": -1, "昨日": -1, "今天": 0, "今晚": 0}
_ZH_DAYS |= {"今早": 0, "明天": 1, "后天": 2}
_UNITS = {"天": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month", "年": "year"}
_UNIT_DAYS = {"day": 1, "week": 7, "month": 31, "year": 366}

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
_OF_YEAR = rf"(?:,? ?(?:of )?(?:{_YEAR}|(?P<step>last|this|next) year))"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"
_SEASON = "(?P<season>spring|summer|autumn|fall|winter)"
_WEEKDAY = f"(?P<name>weekend|{'|'.join(_WEEKDAYS)})"
_UNIT = r"(?P<unit>day|week|month|year)s?"
_ZH_NUMBER = "[0-9一二两三四五六七八九十几]{1,3}"
# Unlike a count, a date cannot be "a few": 几月几号 asks which day.
_ZH_ORDINAL = _ZH_NUMBER.replace("几", "")
# Chinese has no spaces, so 以前天天 (formerly, every day) holds 前天 and 晚上月亮 holds 上月.
_ZH_START = "(?!(?<=[以之目提从])前|(?<=[以之然最])后|(?<=[晚早马网路])上|(?<=一)下)"
_ZH_YEAR = (
    r"(?:(?P<year>(?:19|20)\d\d|[一二][九零〇][零〇一二三四五六七八九]{2})"
    rf"|{_ZH_START}(?P<step>[前去今明])) ?年的? ?"
)
_ZH_STEP = f"{_ZH_START}(?P<step>上上|[上这本下])个?"
_ZH_UNIT = "个?(?P<unit>天|周|星期|礼拜|月|年)"
_ZH_WEEK = f"(?:{_ZH_STEP})?(?:周|星期|礼拜)"


def periods(text: str, today: date) -> list[Period]:
    """Return the periods that `text` names. Relative ones count from `today`.

    A month, season or weekday with no year or week is the latest one that has begun. Dates such
    as 01/02/2024, which could be read in two ways, are not read.
    """
    return list(_periods(normalise(text), today))


def _periods(text: str, today: date) -> Iterator[Period]:
    for pattern, read in _READERS:
        if text.isascii() and not pattern.pattern.isascii():
            continue
        for found in pattern.finditer(text):
            text = text[: found.start()] + " " * len(found[0]) + text[found.end() :]
            try:
                yield read(found, today)
            except (ValueError, OverflowError):
                continue  # It looked like a date but is none, as with 31 June.


def _number(word: str) -> int:
    if word.isdigit():
        return int(word)
    if word in _COUNTS:
        return _COUNTS[word]
    if word[:3] in _MONTHS:
        return _MONTHS.index(word[:3]) + 1
    tens, ten, ones = word.partition("十")
    if ten:
        return 10 * _number(tens or "1") + _number(ones or "0")
    return int("".join(str(_DIGITS.get(digit, digit)) for digit in word))


def _months(year: int, month: int, count: int = 1) -> Period:
    (first_year, first), (last_year, last) = (
        divmod(12 * year + month - 1 + later, 12) for later in (0, count - 1)
    )
    last_day = calendar.monthrange(last_year, last + 1)[1]
    return date(first_year, first + 1, 1), date(last_year, last + 1, last_day)


def _days(first: date, count: int = 1) -> Period:
    return first, first + timedelta(count - 1)


def _calendar(found: re.Match[str], today: date) -> Period:
    parts = {key: value for key, value in found.groupdict().items() if value}
    season = _SEASONS.get(parts.get("season", ""))
    month = season or (_number(parts["month"]) if "month" in parts else None)
    day = _number(parts["day"]) if "day" in parts else None
    if "year" in parts:
        year = _number(parts["year"])
    elif "step" in parts:
        year = today.year + _STEPS[parts["step"]]
    elif parts.get("which") == "next":
        year = today.year + ((month or 1) <= today.month)
    else:
        year = today.year - ((month or 1, day or 1) > (today.month, today.day))
    if month is None:
        return _months(year, 1, 12)
    first = date(year, month, day or 1)
    period = _days(first) if day else _months(year, month, 3 if season else 1)
    if parts.get("which") == "last" and not {"year", "step"} & parts.keys() and period[1] >= today:
        return _months(year - 1, month, 3 if season else 1)
    return period


def _shifted(unit: str, steps: int, today: date) -> Period:
    unit = _UNITS.get(unit, unit)
    if unit == "year":
        return _months(today.year + steps, 1, 12)
    if unit == "month":
        return _months(today.year, today.month + steps)
    if unit == "day":
        return _days(today + timedelta(steps))
    return _days(today + timedelta(7 * steps - today.weekday()), 7)


def _stepped(found: re.Match[str], today: date) -> Period:
    return _shifted(found["unit"], _STEPS[found["step"]], today)


def _ago(found: re.Match[str], today: date) -> Period:
    return _shifted(found["unit"], -_number(found["count"]), today)


def _lately(found: re.Match[str], today: date) -> Period:
    days = _number(found["count"] or "1") * _UNIT_DAYS[_UNITS.get(found["unit"], found["unit"])]
    return today - timedelta(days), today


def _weekday(found: re.Match[str], today: date) -> Period:
    name, step = found["name"], found["step"]
    length = 2 if name in ("weekend", "末") else 1
    names = [*_WEEKDAYS, *"一二三四五六日"]
    weekday = 5 if length == 2 else names.index(name.replace("天", "日")) % 7
    if step not in (None, "last", "past"):
        return _days(today + timedelta(7 * _STEPS[step] + weekday - today.weekday()), length)
    back = (today.weekday() - weekday) % 7
    return _days(today - timedelta(back + 7 * bool(step and back < length)), length)


def _named_day(found: re.Match[str], today: date) -> Period:
    return _days(today + timedelta((_DAYS | _ZH_DAYS)[found[0]]))


# The more specific come first, and what one has read is hidden from the rest.
_READERS: list[tuple[re.Pattern[str], Reader]] = [
    (re.compile(pattern), read)
    for pattern, read in [
        (rf"(?<!\d){_YEAR}[-/](?P<month>\d\d?)(?:[-/](?P<day>\d\d?))?(?!\d)", _calendar),
        (rf"\b{_DAY} (?:of )?{_MONTH}{_OF_YEAR}?", _calendar),
        (rf"\b{_MONTH} (?:the )?{_DAY}{_OF_YEAR}?", _calendar),
        (rf"\b{_MONTH}{_OF_YEAR}", _calendar),
        # Alone, "may" and "march" are verbs, and "April" may be a person.
        (rf"\b(?P<which>in|during|since|last|this|next|early|late|mid|(?:end|start|beginning) of)"
         rf"[ -]{_MONTH}", _calendar),
        (rf"\b{_SEASON}{_OF_YEAR}", _calendar),
        (rf"\b(?P<which>last|this|next) {_SEASON}\b", _calendar),
        (rf"\b(?:(?:the )?past|the last|last(?= \S+ \w+s\b)) (?:{_COUNT} )?{_UNIT}\b(?! of)",
         _lately),
        (rf"\b{_COUNT} {_UNIT} (?:ago|back)\b", _ago),
        (rf"\b(?:(?P<step>last|past|this|next)|on|over the) {_WEEKDAY}\b(?! of)", _weekday),
        (rf"\b(?P<step>last|previous|this|next) {_UNIT}\b(?! of)", _stepped),
        ("|".join(_DAYS), _named_day),
        (f"{_ZH_START}(?:{'|'.join(_ZH_DAYS)})", _named_day),
        (rf"(?:最近|过去)的?(?P<count>{_ZH_NUMBER}){_ZH_UNIT}", _lately),
        (rf"(?<!\d)(?P<count>{_ZH_NUMBER}){_ZH_UNIT}[以之]?前", _ago),
        (rf"(?:{_ZH_YEAR})?(?P<month>{_ZH_ORDINAL}) ?月(?: ?(?P<day>{_ZH_ORDINAL}) ?[日号])?",
         _calendar),
        (rf"(?:{_ZH_YEAR})?(?P<season>[春夏秋冬])[天季]", _calendar),
        (rf"(?<!每){_ZH_WEEK}(?P<name>[一二三四五六日天末])", _weekday),
        (f"{_ZH_STEP}(?P<unit>周|星期|礼拜|月)", _stepped),
        (_ZH_YEAR, _calendar),
        (rf"\b(?:in|during|since|of) {_YEAR}", _calendar),
    ]
]  # fmt: skip
