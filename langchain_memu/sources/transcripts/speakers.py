"""Telling a speaker's name from other words before a colon, and talk from other text."""

import re
import unicodedata
from collections.abc import Sequence

from langchain_memu.domain.messages import ROLES, Role
from langchain_memu.domain.text import CJK

SPEAKER_ROLES: dict[str, Role | None] = {
    **{label: role for label, role in ROLES.items() if role},
    "chatgpt": "assistant",
    **dict.fromkeys(["system", "tool", "系统"]),
}
CONVERSATIONAL = re.compile(
    r"\b(i|me|my|we|you|your|hi|hello|hey|thanks|yes)\b|[?？我你您吗吧呢]", re.I
)
SENTENCE_ENDS = tuple(".!?。！？")
COLON = r"\s?(?:：|:(?![/\\:])(?!(?<=\d:)\d\d))"
"""The colon after a name, as opposed to one in a URL, a path or a time."""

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
_PHONE = re.compile(r"\+\d[\d ()\u2011-]{6,}|\d{7,}")


def tidy(name: str) -> str:
    """Return a name without extra spaces, or the `~` that WhatsApp puts before a stranger's."""
    return " ".join(name.strip().lstrip("~@").split()) or name.strip()


def is_header(name: str) -> bool:
    """Whether it is a word that labels notes and fields, such as `Note` or `Date`."""
    words = _undecorated(name).casefold().split() or [""]
    return words[0] in _HEADERS and (len(words) == 1 or len(words[0]) > 1)


def is_name(name: str) -> bool:
    """Whether it reads as a name even if it is seen only once."""
    if _PHONE.fullmatch(name):
        return True
    name = _undecorated(re.split(r" ?[(（\[]", name)[0])
    if re.search(f"[{CJK}]", name):
        return bool(_CJK_NAME.fullmatch(name.rstrip("0123456789")))
    if re.match(r'[\W\d_]|.*["!?=<>{}`*]', name):
        return False
    words = name.split()
    return len(words) <= 1 or (
        len(words) <= 4 and all(not word[0].islower() or word in _PARTICLES for word in words)
    )


def is_conversational(texts: Sequence[str]) -> bool:
    """Whether a third of the texts ask something, or speak of "I" or "you"."""
    return 3 * sum(bool(CONVERSATIONAL.search(text)) for text in texts) >= len(texts)


def _undecorated(name: str) -> str:
    """Leave out emoji, with their skin tones and joiners."""
    kept = (
        character
        for character in name
        if character.isascii()
        or (unicodedata.category(character) not in ("So", "Sk", "Cf") and character != "\ufe0f")
    )
    return "".join(kept).strip()
