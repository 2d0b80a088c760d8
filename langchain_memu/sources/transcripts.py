"""Reading "Name: text" transcripts: finding the speakers, and telling a dialogue from prose."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from itertools import groupby
from typing import NamedTuple

from langchain_memu.domain import limits
from langchain_memu.domain.errors import InputError
from langchain_memu.domain.messages import ROLES, Message, Role, parse_message
from langchain_memu.domain.text import CJK, count_tokens

_SPEAKER_ROLES: dict[str, Role | None] = {
    **{label: role for label, role in ROLES.items() if role},
    "chatgpt": "assistant",
    **dict.fromkeys(["system", "tool", "系统"]),
}
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?"
_DAY = r"\d{1,4}[-/.年]\d\d?[-/.月]\d{1,4}日?"

_NAMED_DAY = r"(?:\d\d? [A-Z][a-z]{2,8}\.?|[A-Z][a-z]{2,8}\.? \d\d?),? \d{4}"
_STAMP = (
    rf"(?:{_DAY}|{_NAMED_DAY})(?:(?:T|,? ?){_CLOCK}(?: ?(?:Z|UTC|GMT|[+-]\d\d:?\d\d))?)?"
    rf"|{_CLOCK}|\d{{9,13}}(?:\.\d+)?"
)
_LABELLED = re.compile(
    rf"(?:[\[(（【]?(?P<before>{_STAMP})[\])）】]?[\s–-]*)?"
    r"(?P<bold>\*\*)?@?(?P<name>[^\W\d_][\w\u0300-\u036f .'’·&-]{0,39}?"
    r"(?: ?[(（][^\W\d][\w ]{0,20}[)）])?)(?:\*\*)?"
    rf"(?:\s*[\[(（【]?(?P<after>{_STAMP})[\])）】]?)?"
    r"\s?(?:：|:(?![/\\:])(?!(?<=\d:)\d\d))(?(bold)(?:\*\*)?)\s*(?P<text>.*)"
)
_HEADERS = frozenset(
    """note notes nb ps p.s. tip example warning error info debug todo update edit step item pros
    cons title subject topic meeting chat transcript conversation date time location attendees
    participants agenda summary author source tags status name age address email phone from to cc
    q a question answer description exported generated created chapter section part day
    monday tuesday wednesday thursday friday saturday sunday
    注 注意 备注 提示 例如 比如 示例 标题 主题 会议 日期 时间 地点 参会人 参会人员 摘要 总结 结论
    作者 来源 姓名 年龄 地址 电话 问 答 问题 答案 优点 缺点 步骤 说明 原因 导出时间""".split()
)
_CJK_NAME = re.compile(f"[{CJK}]{{1,4}}(?<![是说有下道括])|[{CJK}]+·[{CJK}·]+")
_PARTICLES = ("de", "da", "del", "van", "von", "der", "bin", "al", "&")

_TITLE_LINES = 5
_TITLE_TOKENS = 25
_DAY_LINE = re.compile(rf"[\W_]*(?:(?:date|日期)\W*)?({_DAY})[\W_]*", re.IGNORECASE)
_CONVERSATIONAL = re.compile(
    r"\b(i|me|my|we|you|your|hi|hello|hey|thanks|yes)\b|[?？我你您吗吧呢]", re.I
)
_SENTENCE_ENDS = tuple(".!?。！？")


class _LabelledLine(NamedTuple):
    """A line of the form `Name: text`."""

    row: int
    name: str
    stamp: str | None
    text: str

    @property
    def key(self) -> str:
        """The name, however it was capitalised."""
        return self.name.casefold()

    @property
    def is_header(self) -> bool:
        """Whether it is a word that labels notes and fields, such as `Note` or `Date`."""
        words = self.key.split()
        return words[0] in _HEADERS and (len(words) == 1 or len(words[0]) > 1)


def read_transcript(text: str, name: str, zone: tzinfo, *, certain: bool) -> list[Message]:
    """Return a transcript's messages. Other text gives `[]`, or an error if `certain` is set."""
    lines = [line.rstrip() for line in text.split("\n")]
    found = list(_labelled_lines(lines))
    turns = _speaker_lines(found)
    if certain and not turns:
        turns = found
    content_row = _first_content_line(lines[: turns[0].row] if turns else lines)
    if not certain and (content_row is not None or not _is_dialogue(lines, found, turns)):
        return []
    if content_row is not None or not turns:
        raise InputError(
            f"{name}, line {(content_row or 0) + 1}: this text has no speaker. Start it with "
            '"Name: ", or set modality to "document".'
        )
    limits.enforce("messages", len(turns), limits.MESSAGES_PER_CALL, "Split the file.")
    messages = list(_messages(lines, turns, name, zone))
    if certain and not messages:
        raise InputError(f"{name} has no text from a user or an assistant. Check the file.")
    return messages


def _first_content_line(above: Sequence[str]) -> int | None:
    """Find the first line above the turns that is too much like content to drop as a title."""
    filled = [(row, line) for row, line in enumerate(above) if line]
    said = {
        f.row for f in _labelled_lines(above) if not f.is_header and _CONVERSATIONAL.search(f.text)
    }
    for count, (row, line) in enumerate(filled):
        is_sentence = row in said or (line.endswith(_SENTENCE_ENDS) and not line.startswith("#"))
        if count >= _TITLE_LINES or is_sentence or count_tokens(line) > _TITLE_TOKENS:
            return row
    return None


def _is_dialogue(
    lines: Sequence[str], found: Sequence[_LabelledLine], turns: Sequence[_LabelledLine]
) -> bool:
    if len(turns) < 2:
        return False
    if _has_both_roles(turns):
        return True
    body = [line for line in lines[turns[0].row :] if line]
    fields = sum(label.is_header and label.row > turns[0].row for label in found)
    if fields >= len(turns) or any(re.match(r"#{1,6} ", line) for line in body):
        return False
    is_conversational = 3 * sum(
        bool(_CONVERSATIONAL.search(t.text or _next_line(lines, t))) for t in turns
    ) >= len(turns)
    speaker_count = len({turn.key for turn in turns})
    changes = sum(1 for _ in groupby(turn.key for turn in turns))
    if changes > speaker_count:
        in_sentences = 2 * sum(turn.text.endswith(_SENTENCE_ENDS) for turn in turns) > len(turns)
        is_timed = all(turn.stamp for turn in turns)
        return (is_conversational or in_sentences or is_timed) and 6 * len(turns) >= len(body)
    # No speaker has a second turn, as in a glossary, so every line must be a turn.
    return is_conversational and len(turns) == len(body)


def _next_line(lines: Sequence[str], turn: _LabelledLine) -> str:
    return "".join(lines[turn.row + 1 : turn.row + 3])


def _messages(
    lines: Sequence[str], turns: Sequence[_LabelledLine], name: str, zone: tzinfo
) -> Iterator[Message]:
    clocks = {turn.row for turn in turns if turn.stamp and re.fullmatch(_CLOCK, turn.stamp)}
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
            "role": _SPEAKER_ROLES.get(turn.key, "user") or "system",
            "name": None if turn.key in _SPEAKER_ROLES else turn.name,
            "content": re.sub(r"\n{3,}", "\n\n", text).strip(),
            "created_at": (day and f"{day} {turn.stamp}") if turn.row in clocks else turn.stamp,
        }
        if message := parse_message(fields, zone, f"{name}, line {turn.row + 1}: the message"):
            yield message
        day = next((days[row] for row in reversed(rows) if row in days), day)


def _labelled_lines(lines: Sequence[str]) -> Iterator[_LabelledLine]:
    """Yield the labelled lines that are outside code fences."""
    fences = [index for index, line in enumerate(lines) if line.lstrip().startswith("```")]
    # A fence may open after a label, as in "User: ```python".
    fences += [i for i, line in enumerate(lines) if re.search(r"[:：]\s*```\w*$", line)]
    fences.sort()
    pairs = zip(fences[::2], fences[1::2], strict=False)
    code = {index for start, end in pairs for index in range(start + 1, end)}
    for index, line in enumerate(lines):
        if index not in code and (found := _LABELLED.fullmatch(line.strip())):
            stamp = found["before"] or found["after"]
            yield _LabelledLine(index, " ".join(found["name"].split()), stamp, found["text"])


def _has_both_roles(found: Sequence[_LabelledLine]) -> bool:
    """Whether someone is labelled as the user and someone as the assistant."""
    return {"user", "assistant"} <= {_SPEAKER_ROLES.get(label.key) for label in found}


def _speaker_lines(found: Sequence[_LabelledLine]) -> list[_LabelledLine]:
    """Keep the labels that name a speaker. The others are part of what someone said."""
    counts = Counter(label.key for label in found if label.text)
    timed = {label.key for label in found if label.stamp}
    # An assistant's answers are full of "_LabelledLine: text", and so may be a timed message.
    is_strict = _has_both_roles(found) or 2 * sum(bool(f.stamp) for f in found) > len(found)

    def speaks(label: _LabelledLine) -> bool:
        if label.key in _SPEAKER_ROLES:
            return label.key != "model" or "assistant" not in counts
        if label.is_header or is_strict:
            return label.key in timed and not label.is_header
        return counts[label.key] > 1 or _is_name(label.name)

    return list(_drop_doubtful_system_lines([label for label in found if speaks(label)]))


def _drop_doubtful_system_lines(turns: Sequence[_LabelledLine]) -> Iterator[_LabelledLine]:
    """Leave out a `System:` or `Tool:` where it may be part of a message, as in a bug report.

    What such a turn says is not stored, so a mistake here would lose text.
    """
    last: Role | None = None
    waiting: list[_LabelledLine] = []
    for turn in turns:
        if (role := _SPEAKER_ROLES.get(turn.key, "user")) is None:
            waiting.append(turn)
            continue
        if last is None or last == role == "assistant":
            yield from waiting
        yield turn
        last, waiting = role, []


def _is_name(name: str) -> bool:
    name = re.split(" ?[(（]", name)[0]
    if re.search(f"[{CJK}]", name):
        return bool(_CJK_NAME.fullmatch(name.rstrip("0123456789")))
    words = name.split()
    return len(words) == 1 or (
        len(words) <= 4 and all(not word[0].islower() or word in _PARTICLES for word in words)
    )
