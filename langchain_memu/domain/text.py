"""Small operations on text that every layer needs."""

import hashlib
import json
import math
import re
from collections.abc import Callable

CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uac00-\ud7af\U00020000-\U0002fa1f"
"""Chinese, Japanese and Korean letters, as the inside of a character class."""

_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|(?<=[。！？；])|\n+")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

WINDOW_TOKENS = 128
"""The shortest window among common sentence embedders."""


def digest(*parts: object) -> str:
    """Return a stable id for JSON-like values. Stored ids depend on it: never change it."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def well_formed(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot encode, with U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def printable(text: str) -> str:
    """Spell out, as JSON does, the control characters that a terminal would obey."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", well_formed(text))


def word_matcher(search: str) -> Callable[[str], bool]:
    """Return a test that a text has each word of `search`, in any case, whole or inside another."""
    words = set(search.casefold().split())
    return lambda text: all(map(text.casefold().__contains__, words))


def count_tokens(text: str) -> int:
    """Estimate tokens: one for four ASCII characters, and one for any other character."""
    plain = len(text.encode("ascii", "ignore"))
    return math.ceil(plain / 4) + len(text) - plain


def clip(text: str, tokens: int) -> str:
    """Shorten `text` to at most `tokens` tokens, ending in an ellipsis if it was cut."""
    if len(text) <= 4 * tokens and count_tokens(text) <= tokens:
        return text
    return text[: _fitting(text, 0, tokens - 1)].rstrip() + "…"


def sentences(text: str) -> list[str]:
    """Split at sentence ends and line breaks."""
    return [part.strip() for part in _SENTENCE_END.split(text) if part.strip()]


def windows(text: str, tokens: int) -> list[str]:
    """Cover `text` with pieces of at most `tokens` tokens, cut at sentence ends if possible."""
    pieces, start = [], 0
    while (end := _fitting(text, start, tokens)) < len(text):
        middle = (start + end + 1) // 2
        breaks = [found.end() for found in _SENTENCE_END.finditer(text, middle, end)]
        end = breaks[-1] if breaks else (text.rfind(" ", middle, end) + 1 or end)
        pieces.append(text[start:end])
        start = end
    return [piece for piece in (*pieces, text[start:]) if piece.strip()]


def _fitting(text: str, start: int, tokens: int) -> int:
    """Return an end such that `text[start:end]` nearly fills `tokens` tokens."""
    length = min(len(text) - start, 4 * max(tokens, 0))
    while (used := count_tokens(text[start : start + length])) > max(tokens, 0):
        length = length * tokens // used
    return start + length
