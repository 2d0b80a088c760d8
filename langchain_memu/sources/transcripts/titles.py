"""Deciding whether the lines above the first turn are a title."""

import re
from collections.abc import Sequence

from langchain_memu.domain.text import count_tokens
from langchain_memu.sources.transcripts.labels import read_label
from langchain_memu.sources.transcripts.speakers import CONVERSATIONAL, SENTENCE_ENDS
from langchain_memu.sources.transcripts.stamps import DAY_LINE
from langchain_memu.sources.transcripts.turns import Doubt

_TITLE_LINES = 5
_TITLE_TOKENS = 25
_WECHAT_COVER = re.compile(r"聊天记录如下|chat history .*(?:below|as follows)", re.IGNORECASE)
_GREETING = re.compile(r"(?:hi|hello|hey|thanks|i|i['’]\w+|we) ", re.IGNORECASE)


def first_content_row(above: Sequence[str]) -> int | None:
    """Find the first line that is too much like speech or prose to drop."""
    filled = ((row, line) for row, line in enumerate(above) if line)
    for count, (row, line) in enumerate(filled):
        if count >= _TITLE_LINES or (_is_content(line) and not _WECHAT_COVER.search(line)):
            return row
    return None


def title_doubts(above: Sequence[str]) -> dict[int, Doubt]:
    """Return the lines of a title that are not plainly a heading, a rule, a date or a field."""
    doubts = {}
    for row, (line, below) in enumerate(zip(above, [*above[1:], ""], strict=False)):
        label = read_label(line)
        is_field = label and label.is_header and not CONVERSATIONAL.search(label.text)
        is_heading = line.startswith("#") or re.fullmatch("={3,}|-{3,}", below)
        if re.search(r"\w", line) and not (is_field or is_heading or DAY_LINE.fullmatch(line)):
            doubts[row] = Doubt.TITLE
    return doubts


def _is_content(line: str) -> bool:
    label = read_label(line)
    return bool(
        (label and not label.is_header and CONVERSATIONAL.search(label.text))
        or _GREETING.match(line)
        or (line.endswith(SENTENCE_ENDS) and not line.startswith("#"))
        or count_tokens(line) > _TITLE_TOKENS
    )
