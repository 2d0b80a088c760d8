"""Reading "Name: text" transcripts, and telling them from prose."""

import re
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from itertools import groupby

from langchain_memu.domain import limits
from langchain_memu.domain.errors import InputError
from langchain_memu.domain.messages import Message, parse_message
from langchain_memu.domain.text import count_tokens
from langchain_memu.sources.speakers import (
    CLOCK,
    DAY,
    SPEAKER_ROLES,
    Label,
    has_both_roles,
    labels,
    speakers,
)

_TITLE_LINES = 5
_TITLE_TOKENS = 25
_DAY_LINE = re.compile(rf"[\W_]*(?:(?:date|日期)\W*)?({DAY})[\W_]*", re.IGNORECASE)
_TALK = re.compile(r"\b(i|me|my|we|you|your|hi|hello|hey|thanks|yes)\b|[?？我你您吗吧呢]", re.I)
_SENTENCE_ENDS = tuple(".!?。！？")


def read_transcript(text: str, name: str, zone: tzinfo, *, certain: bool) -> list[Message]:
    """Return a transcript's messages, or `[]` for other text, unless `certain` that it is one."""
    lines = [line.rstrip() for line in text.split("\n")]
    found = list(labels(lines))
    turns = speakers(found)
    if certain and not turns:
        turns = found
    stray = _first_stray(lines[: turns[0].row] if turns else lines)
    if not certain and (stray is not None or not _is_dialogue(lines, found, turns)):
        return []
    if stray is not None or not turns:
        raise InputError(
            f"{name}, line {(stray or 0) + 1}: this text has no speaker. Start it with "
            '"Name: ", or set modality to "document".'
        )
    limits.enforce("messages", len(turns), limits.MESSAGES_PER_CALL, "Split the file.")
    messages = list(_messages(lines, turns, name, zone))
    if certain and not messages:
        raise InputError(f"{name} has no text from a user or an assistant. Check the file.")
    return messages


def _first_stray(above: Sequence[str]) -> int | None:
    """Find the first line above the turns that is too much like content to drop as a title."""
    filled = [(row, line) for row, line in enumerate(above) if line]
    said = {f.row for f in labels(above) if not f.is_header and _TALK.search(f.text)}
    for count, (row, line) in enumerate(filled):
        is_sentence = row in said or (line.endswith(_SENTENCE_ENDS) and not line.startswith("#"))
        if count >= _TITLE_LINES or is_sentence or count_tokens(line) > _TITLE_TOKENS:
            return row
    return None


def _is_dialogue(lines: Sequence[str], found: Sequence[Label], turns: Sequence[Label]) -> bool:
    if len(turns) < 2:
        return False
    if has_both_roles(turns):
        return True
    body = [line for line in lines[turns[0].row :] if line]
    fields = sum(label.is_header and label.row > turns[0].row for label in found)
    if fields >= len(turns) or any(re.match(r"#{1,6} ", line) for line in body):
        return False
    talks = 3 * sum(bool(_TALK.search(t.text or _next_line(lines, t))) for t in turns) >= len(turns)
    voices = len({turn.key for turn in turns})
    changes = sum(1 for _ in groupby(turn.key for turn in turns))
    if changes > voices:
        in_sentences = 2 * sum(turn.text.endswith(_SENTENCE_ENDS) for turn in turns) > len(turns)
        is_timed = all(turn.stamp for turn in turns)
        return (talks or in_sentences or is_timed) and 6 * len(turns) >= len(body)
    # Nobody answers back, as in a glossary, so nothing else may be there.
    return talks and len(turns) == len(body)


def _next_line(lines: Sequence[str], turn: Label) -> str:
    return "".join(lines[turn.row + 1 : turn.row + 3])


def _messages(
    lines: Sequence[str], turns: Sequence[Label], name: str, zone: tzinfo
) -> Iterator[Message]:
    clocks = {turn.row for turn in turns if turn.stamp and re.fullmatch(CLOCK, turn.stamp)}
    # Where turns have only a time of day, a date on a line of its own completes those below it.
    days = {
        row: found[1]
        for row, line in enumerate(lines)
        if clocks and (found := _DAY_LINE.fullmatch(line))
    }
    day = next((days[row] for row in reversed(range(turns[0].row)) if row in days), None)
    for turn, end in zip(turns, [*(turn.row for turn in turns[1:]), len(lines)], strict=True):
        rows = range(turn.row + 1, end)
        text = "\n".join([turn.text, *(lines[row] for row in rows if row not in days)])
        fields = {
            "role": SPEAKER_ROLES.get(turn.key, "user") or "system",
            "name": None if turn.key in SPEAKER_ROLES else turn.name,
            "content": re.sub(r"\n{3,}", "\n\n", text).strip(),
            "created_at": (day and f"{day} {turn.stamp}") if turn.row in clocks else turn.stamp,
        }
        if message := parse_message(fields, zone, f"{name}, line {turn.row + 1}: the message"):
            yield message
        day = next((days[row] for row in reversed(rows) if row in days), day)
