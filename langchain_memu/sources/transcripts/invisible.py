"""Removing the invisible characters that phones, editors and terminals put in text."""

import re

_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\(B)|\ufeff")
_MARK = re.compile("[\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069]")
_SPACE = re.compile("[\xa0\u2007\u2009\u202f]")
# Emoji, Persian and Indic scripts need joiners, but only after a character of their own.
_STRAY_JOINER = re.compile("(?<![^\x00-\u024f\u3000-\u9fff\uff00-\uffef])[\u200c\u200d]+")


def without_codes(text: str) -> str:
    """Remove colour codes and byte-order marks, which are never part of what was said."""
    return _TERMINAL_CODE.sub("", text)


def visible(text: str) -> str:
    """Remove direction marks and zero-width spaces, and make no-break spaces plain."""
    return _STRAY_JOINER.sub("", _SPACE.sub(" ", _MARK.sub("", text)))
