"""Comparing an answer with its reference, without a model."""

import re
import string
import unicodedata
from collections import Counter

from langchain_memu.domain.text import CJK

_TOKEN = re.compile(rf"[{CJK}]|[^\s{CJK}]+")
_ARTICLES = frozenset(["a", "an", "the"])
_THOUGHT = re.compile(r"\A\s*<(think(?:ing)?)>.*?(?:</\1>|\Z)\s*", re.DOTALL)
# These match an answer's tokens, which have no capitals, punctuation or articles.
_DECLINING = (
    r"(?:i )?(?:do not|dont) (?:know|remember|recall)"
    r"|(?:i )?(?:do not|dont) have (?:that |this |enough |any )?information"
    r"|(?:it is |its |that is |this is )?(?:not|never) (?:mentioned|known|stated|specified)"
    r"|(?:does not|doesnt|did not|didnt) (?:mention|say|specify)"
    r"|(?:no|not enough|insufficient) (?:information|mention)(?: available)?"
    r"|(?:i )?(?:cannot|cant|can not) (?:answer|tell|determine|be determined)|unknown"
    r"|(?:我 )?不 (?:知 道|清 楚|记 得)|(?:没 有|未|没) 提 (?:到|及|过)|无 法 (?:回 答|确 定)"
    r"|没 有 (?:相 关 )?信 息"
)
_DECLINES = re.compile(rf"(?<!\S)(?:{_DECLINING})(?!\S)")
_ONLY_DECLINES = re.compile(rf"(?:sorry |抱 歉 )?(?:{_DECLINING})(?: in (?:conversation|context))?")


def tokens(text: str) -> list[str]:
    """Split as SQuAD does, with Chinese, Japanese and Korean by character."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    bare = "".join(
        character
        for character in folded
        if character not in string.punctuation and unicodedata.category(character)[0] != "P"
    )
    return [token for token in _TOKEN.findall(bare) if token not in _ARTICLES]


def token_f1(prediction: str, truth: str) -> float:
    """Return the harmonic mean of token precision and recall."""
    predicted, wanted = Counter(tokens(prediction)), Counter(tokens(truth))
    if not wanted:
        # An answer such as "A" or "?" has no tokens, and an empty reply must not match it.
        return float(prediction.strip().casefold() == truth.strip().casefold() != "")
    return 2 * (predicted & wanted).total() / (predicted.total() + wanted.total())


def declines(prediction: str) -> bool:
    """Tell whether an answer holds one of the usual phrases for not knowing."""
    return bool(_DECLINES.search(" ".join(tokens(prediction))))


def only_declines(prediction: str) -> bool:
    """Tell whether an answer is such a phrase and nothing else."""
    return bool(_ONLY_DECLINES.fullmatch(" ".join(tokens(prediction))))


def without_thoughts(reply: str) -> str:
    """Drop a reasoning model's opening `<think>` block, which is not part of its answer."""
    return _THOUGHT.sub("", reply)
