"""Finding the lines of a transcript on which someone starts to speak."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from langchain_memu.domain.messages import ROLES, Role
from langchain_memu.domain.text import CJK

SPEAKER_ROLES: dict[str, Role | None] = {
    **{label: role for label, role in ROLES.items() if role},
    "chatgpt": "assistant",
    **dict.fromkeys(["system", "tool", "系统"]),
}
CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?"
DAY = r"\d{1,4}[-/.年]\d\d?[-/.月]\d{1,4}日?"

_NAMED_DAY = r"(?:\d\d? [A-Z][a-z]{2,8}\.?|[A-Z][a-z]{2,8}\.? \d\d?),? \d{4}"
_STAMP = (
    rf"(?:{DAY}|{_NAMED_DAY})(?:(?:T|,? ?){CLOCK}(?: ?(?:Z|UTC|GMT|[+-]\d\d:?\d\d))?)?"
    rf"|{CLOCK}|\d{{9,13}}(?:\.\d+)?"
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


class Label(NamedTuple):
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


def labels(lines: Sequence[str]) -> Iterator[Label]:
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
            yield Label(index, " ".join(found["name"].split()), stamp, found["text"])


def has_both_roles(found: Sequence[Label]) -> bool:
    """Whether someone is labelled as the user and someone as the assistant."""
    return {"user", "assistant"} <= {SPEAKER_ROLES.get(label.key) for label in found}


def speakers(found: Sequence[Label]) -> list[Label]:
    """Keep the labels that name a speaker. The others are part of what someone said."""
    counts = Counter(label.key for label in found if label.text)
    timed = {label.key for label in found if label.stamp}
    # An assistant's answers are full of "Label: text", and so may be a timed message.
    is_strict = has_both_roles(found) or 2 * sum(bool(f.stamp) for f in found) > len(found)

    def speaks(label: Label) -> bool:
        if label.key in SPEAKER_ROLES:
            return label.key != "model" or "assistant" not in counts
        if label.is_header or is_strict:
            return label.key in timed and not label.is_header
        return counts[label.key] > 1 or _is_name(label.name)

    return list(_in_place([label for label in found if speaks(label)]))


def _in_place(turns: Sequence[Label]) -> Iterator[Label]:
    """Leave out a `System:` or `Tool:` where it may be part of a message, as in a bug report.

    What such a turn says is not stored, so a mistake here would lose text.
    """
    last: Role | None = None
    waiting: list[Label] = []
    for turn in turns:
        if (role := SPEAKER_ROLES.get(turn.key, "user")) is None:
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
