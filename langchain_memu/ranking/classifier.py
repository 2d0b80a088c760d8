"""Logistic regression over words and word pairs, which needs no embedder and no chat model."""

import re
from collections.abc import Collection, Iterable
from functools import cache
from importlib.resources import files
from itertools import pairwise

import numpy as np

from langchain_memu.domain.text import CJK
from langchain_memu.ranking.columns import Scores
from langchain_memu.ranking.pasted import QUOTE
from langchain_memu.ranking.terms import normalise, stem

_TOKEN = re.compile(rf"[{CJK}?{QUOTE}]|\d+|[^\W\d_{CJK}]+|[,.;:!。，]")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+")
_SELF = frozenset("i im ive id my me mine we our us user 我 俺 咱".split())
_OPENER = re.compile(
    r"^\W*(?:(?:note|nb|ps|fyi|btw|by the way|important|update|oh|well)[,:] "
    r"|(?:[对對]了|重要|注意|(?:[跟和]你|[顺順]便)(?:[说說]|提)(?:一[下声聲句])?)[,:] ?)(?=\w)"
)
_MOST_TOKENS = 120

STANDING = "<standing>"
"""The feature of a sentence which says that it holds from now on."""
CODE = "<code>"
ERRAND = "<errand>"
IMPERSONAL = "<none>"
GENERAL = "<general>"
"""The feature of one that may: it speaks of answers in general, or of stopping something."""
_CUES = {
    STANDING: r"\b(?:always|never|ever|whenever|(?:every|any|each) ?time|any ?more|no more"
    r"|henceforth|from (?:now|here|today)|(?:going|moving) forward|in (?:the )?future (?:please|use"
    r"|do)|in future|for (?:good|future)|permanent\w*|default|standing|call me"
    r"|as a rule|(?:when|if) (?:i|you|u) (?:ask|paste|send|write|give|draft|answer|reply|show"
    r"|suggest|explain)|any\w*(?: \w+){0,2} (?:you|u) (?:write|draft|send|give|suggest))\b"
    r"|(?<![于於])[以今往之][后後]|每[次回]|凡是|一律|一概|永[远遠]|始[终終]|[总總]是"
    r"|[别別]再|不[要用]再|[别別]老|默[认認]|[记記][住着著得一]|叫我|[从從][现現今]|[规規]矩",
    GENERAL: r"\b(?:stop|quit|again|prefer\w*|rather|stick (?:to|with)|remember|rule|only"
    r"|all (?:my|your)|in general|generally"
    r"|every\w*|anything|any \w+|answers|replies|responses|emails|messages|recipes|drafts|units"
    r"|me in \w+|back to|forget|scrap|now)\b|都|的[时時]候|只要|不管|所有|一直|回答|回[复覆]"
    r"|作[废廢]|[别別]",
    ERRAND: r"^\W*(?:(?:please|pls|now|ok|also|and|can you|could you)\W+)*(?:book|find|order|plan"
    r"|buy|get|pick|choose|reserve|suggest|recommend|create|generate|build|draft|list|explain"
    r"|compare|summari[sz]e|translate|convert|calculate|describe|write|make|help|show|tell|teach"
    r"|give)\b|^(?:请|請|麻[烦煩])?(?:[帮幫给給](?:我|忙)|推[荐薦]|[写寫][个個一]|翻[译譯])",
    "<manner>": r"^\W*(?:(?:please|pls|just|only|and|also)\W+)*(?:answer|reply|respond|speak|talk"
    r"|use|keep|be|avoid|skip|drop|no|don'?t|do not|never|always|stop|format|address)\b",
    "<says of self>": r"\b(?:i|we)(?:'m|'re|'ve| am| are| have)\b|\b(?:im|ive)\b|\b(?:my"
    r"|our) \w+ (?:is|has)",
    "<likes>": r"\b(?:lov(?:e|es|ed)|ador\w+|enjoy\w*|likes?|hate\w*|loath\w+|detest\w*|despis\w+"
    r"|dislik\w+|fond|fan|obsess\w+|passion\w*|favou?rite|keen|abide|aversion|into)\b"
    r"|喜[欢歡]|[爱愛]|[讨討][厌厭]|受不了|迷",
    "<cannot>": r"\b(?:allerg\w+|intoleran\w+|diagnos\w+|chronic|can'?t|cannot|mustn'?t|not allowed"
    r"|budget|limit|max|ceiling|afford|disease|condition|\w+(?:itis|osis|emia|phobi[ac]))\b"
    r"|[过過]敏|不能|不[让讓]|忌|[确確][诊診]|[预預]算|最多|不了|不得",
    "<this once>": r"\b(?:this (?:one|time|once)|for (?:this|now)|just this|the following|below)\b"
    r"|[这這][次回个個篇段]",
    CODE: r"[{}=<>_\\|]|\w\(|://|\w\.\w+\.\w",
    "<past>": r"\b(?:was|were|had|did|got|went|\w{3,}ed|yesterday|ago|last)\b|[了过過]",
    "<asks>": r"[?？吗嗎呢]|^\W*(?:wh(?:at|ich|ere|o|y)|how|can|could|should|is|are|do|does)\b"
    r"|怎[么麼]|咋|啥|什[么麼]",
}
_CUE_PATTERNS = {name: re.compile(pattern) for name, pattern in _CUES.items()}


def features(text: str, subjects: Iterable[str]) -> set[str]:
    """Return a sentence's words, its word pairs, how it starts and ends, and its subjects."""
    plain = _OPENER.sub("", normalise(text))
    found = _TOKEN.findall(plain.replace("'", ""))[:_MOST_TOKENS]
    words = ["0" if word.isdigit() else "," if word in ",.;:!。" else stem(word) for word in found]
    while words and words[-1] == ",":
        words.pop()
    person = "self" if _SELF.intersection(found) else "none"
    return {
        "<bias>",
        f"<length {len(words).bit_length()}>",
        *(["<name>", f"<name {person}>"] if _NAME.search(text) else []),
        f"<{person}>",
        *(name for name, pattern in _CUE_PATTERNS.items() if pattern.search(plain)),
        *words,
        *map(" ".join, pairwise(["^", *words, "$"])),
        *(name for subject in subjects for name in (f"<{subject}>", f"<{subject} {person}>")),
    }


class Classifier:
    """A table with a row for each feature and a column for each label."""

    def __init__(self, table: str) -> None:
        header, *lines = table.rstrip("\n").split("\n")
        names, numbers = zip(*(line.split("\t", 1) for line in lines), strict=True)
        self.labels = header.split("\t")[1:]
        self._rows = {name: row for row, name in enumerate(names)}
        self._weights = np.loadtxt(numbers, np.float32, delimiter="\t", ndmin=2)

    def predict(self, present: Collection[str]) -> Scores:
        """Return the probability of each label. The features are scaled to unit length."""
        rows = sorted([row for row in map(self._rows.get, present) if row is not None])
        logits = self._weights.take(rows, axis=0).sum(axis=0) / np.float32(len(present) ** 0.5)
        odds = np.exp(logits - logits.max())
        return np.asarray(odds / odds.sum(), np.float32)


@cache
def shipped(name: str) -> Classifier:
    """Load `statements` or `requests`. Both are written by `benchmarks/fit_classifiers.py`."""
    return Classifier(files(__package__).joinpath(f"{name}.tsv").read_text("utf-8"))
