"""Telling a date on which something began, as in "since 2020", from one on which it was over."""

import re

from langchain_memu.ranking.terms import normalise

_CLAUSE_END = re.compile(r"[,.;!?，。；！？]\s*(?!\d)| (?:and|but) ")
_SINCE = re.compile(
    r"\b(?:since|as of|effective)\b(?! (?:i|you|we|s?he|they|it|my)\b)|\bonwards?\b"
    r"|(?:\bhas|\bhave|'ve|'s)\b.*\bfor (?:the (?:last|past) )?\w+ (?:day|week|month|year)"
    r"|自[从從]|以[来來]|至今|到[现現]在|(?<=[年月日号號天周週])(?:起|就.*了$)|就一直"
)
_BEGAN = re.compile(r"\b(?:start|began|begun|begin|joined)|[开開]始|入[职職]")
# "Typo, I was born in 1990" corrects what was said before, whichever year is the earlier.
_CORRECTS = re.compile(
    r"\b(?:typo|correction|i meant|mistyped|misspoke)\b|[打写寫说說记記][错錯]|更正"
)
_ENDED = re.compile(r"\b(?:until|till|left|quit|ended|used to)\b|[离離辞辭][职職]|曾[经經]")


def holds_when_said(*, when: str | None, message: str, ongoing: bool | None) -> bool:
    """Tell whether a fact with a past date still counts from now, as a start or a correction does.

    `when` is the model's copy of the date's words, and `ongoing` its own answer, if it gave one.
    """
    words, plain = normalise(when or "").strip(), normalise(message)
    clauses = _CLAUSE_END.split(plain)
    own = [clause for clause in clauses if words and words in clause] or clauses
    if any(_SINCE.search(text) and not _ENDED.search(text) for text in (words, *own)):
        return True
    if _CORRECTS.search(plain):
        return True
    if ongoing is not None:
        return ongoing
    return any(map(_BEGAN.search, own)) and not _ENDED.search(plain)
