"""Finding the speakers that a query is about."""

import re
from functools import lru_cache

from langchain_memu.domain.text import CJK
from langchain_memu.ranking.terms import normalise, terms

_CACHED_NAMES = 1000
_CJK_NAME = re.compile(f"[{CJK}]+")
_GREETING = re.compile(r"(?:hi|hey|hello|ok|okay|so|嗨|你好)?\W*")
_REQUEST = re.compile(r"[,!] ?(?:(?:wh\w+|how|do|did|can|please|remind|tell|i)\b|[我你请帮])")
_LABEL = re.compile(rf"([A-Z][\w.'-]{{1,20}}(?: [A-Z0-9]\w{{0,20}})?): |([{CJK}]{{2,4}})[:：]")


def label(text: str) -> str | None:
    """Return the name that a line of a transcript starts with, as in "Ana: Hello"."""
    found = _LABEL.match(text)
    return found and (found[1] or found[2])


def named_speakers(text: str, plain: str, speakers: list[str]) -> tuple[tuple[str, ...], str]:
    """Return the speakers that `text` names, in order, and `plain` without their names.

    Full names are read first, so "John Smith" does not also name John Doe. Someone who is only
    addressed, as in "Aria, where do I live?", is not what the query is about.
    """
    fulls = {speaker: normalise(speaker).strip() for speaker in speakers}
    shorts = {speaker: _short(full) for speaker, full in fulls.items()}
    places: dict[str, int] = {}
    rest = plain
    for names in (fulls, shorts):
        for name in sorted({n for n in names.values() if n in rest}, key=lambda n: (-len(n), n)):
            bearers = [speaker for speaker in speakers if names[speaker] == name]
            # "will" and "the" are names only when capitalised inside the sentence.
            is_name = len(name) > 1 and (terms(name) or name.title() in text[1:])
            if is_name and (found := _pattern(name).search(rest)):
                if not _is_addressed(plain, found):
                    places = dict.fromkeys(bearers, found.start()) | places
                rest = found.re.sub(lambda mention: " " * len(mention[0]), rest)
    return tuple(sorted(places, key=places.__getitem__)), rest


@lru_cache(maxsize=_CACHED_NAMES)
def _short(full: str) -> str:
    """The given name, which comes last in Chinese and Korean."""
    return full[-2:] if _CJK_NAME.fullmatch(full) else re.split(r"[\s_]+", full)[0]


@lru_cache(maxsize=_CACHED_NAMES)
def _pattern(name: str) -> re.Pattern[str]:
    if _CJK_NAME.match(name):
        return re.compile(re.escape(name))
    return re.compile(rf"(?<![a-z0-9]){re.escape(name)}(?:'s)?(?![a-z0-9])")


def _is_addressed(plain: str, name: re.Match[str]) -> bool:
    return bool(_GREETING.fullmatch(plain, 0, name.start()) and _REQUEST.match(plain, name.end()))
