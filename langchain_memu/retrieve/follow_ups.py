"""Telling by rule whether a message leans on the turns before it, and making it stand alone."""

import re
from collections.abc import Sequence

from langchain_memu.domain.messages import Message
from langchain_memu.domain.text import clip, count_tokens
from langchain_memu.ranking.small_talk import is_small_talk
from langchain_memu.ranking.terms import normalise, terms

_POINTS_BACK = re.compile(
    r"\b(he|she|it|they|him|her|them|his|its|their|that|those|then|else|more)\b"
    r"|(?<!is )(?<!are )(?<!was )(?<!were )\bthere\b(?! is| are|'s)"
    r"|^\W*(and|but|(what|how) about)\b|[他她它那呢]|[这這][个個]|[还還]有"
)
_SELF = re.compile(r"\b(i|my|me|we|our)\b|我")
_BARE_QUESTION = re.compile(
    r"\W*((wh\w+|how)( \w+)?|[为為]什[么麼]|什[么麼][时時]候|在?哪[里裡儿兒个個]?|多[少久大]\w?)\W*"
)
# A request made of these words alone, such as "Fine, what would you suggest?", has no topic.
_VAGUE = frozenset(
    terms(
        """fine ok okay alright right well good great sure yes yeah hmm please thanks suggest
        suggestion recommend recommendation idea advice advise think option alternative instead
        choose pick best better one another anything something go ahead try next give tell u
        好 行 可以 嗯 有 建议 推荐 觉得 意见 主意 办法 选
        别的 其他 怎么办 怎么样 该怎么 啥 咋办 说说
        建議 推薦 覺得 意見 辦法 選 別的 怎麼辦 怎麼樣 該怎麼 說說"""
    )
)
_FOLLOW_UP_TOKENS = 15
_BORROWED_TOKENS = {"user": 40, "assistant": 20}
_PERSON = re.compile(r"\b(?:s?he|hers?|him|his)\b|(?<!其)[他她]", re.IGNORECASE)
_INTRODUCED = re.compile(
    r"\b(?:[Mm]y|[Oo]ur|the|an?) \w|(?<=[a-z,] )[A-Z][a-z]|我[^想要该該能得给給]"
)


def leans_on(earlier: Sequence[Message], last: str) -> bool:
    """Tell whether a message is a short follow-up, or speaks of someone whom it does not name."""
    if not earlier or is_small_talk(last, after=earlier[-1].text):
        return False
    person = _PERSON.search(last)
    return _is_follow_up(last) or bool(person and not _INTRODUCED.search(last, 0, person.start()))


def standalone(earlier: Sequence[Message], last: str) -> str:
    """Prefix a follow-up with the turns that it depends on, back to one that stands alone."""
    parts, depends = [last], bool(earlier) and _is_follow_up(last)
    for turn in reversed(earlier):
        if not depends:
            break
        if turn.role == "user" or len(parts) == 1:
            parts.insert(0, clip(turn.text, _BORROWED_TOKENS[turn.role]))
        depends = turn.role != "user" or _is_follow_up(turn.text)
    return " ".join(parts)


def _is_follow_up(text: str) -> bool:
    if count_tokens(text) > _FOLLOW_UP_TOKENS:
        return False
    plain = normalise(text)
    is_fragment = _BARE_QUESTION.fullmatch(plain) or not (terms(text) or _SELF.search(plain))
    is_fragment = is_fragment or _is_vague(text)
    return bool(is_fragment or _POINTS_BACK.search(plain))


def _is_vague(text: str) -> bool:
    # Chinese terms include pairs that straddle two words, so its single characters decide.
    words = [term for term in terms(text) if term.isascii() or len(term) == 1]
    return bool(words) and _VAGUE.issuperset(words)
