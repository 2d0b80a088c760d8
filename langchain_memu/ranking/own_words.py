"""Telling a user's own words from what they quote, paste or make up, in English and Chinese."""

import re
from itertools import pairwise
from typing import NamedTuple

from langchain_memu.ranking.caseless import CaselessPattern
from langchain_memu.ranking.pasted import QUOTE, find_pasted

_QUOTED = re.compile(
    r"""```.*?(?:```|\Z)|"[^"]*(?:"|\Z)|“[^”]*(?:”|\Z)|「[^」]*(?:」|\Z)|『[^』]*(?:』|\Z)"""
    r"""|(?<![^\s:：(])['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){2,600}['’](?!\w)""",
    re.DOTALL,
)
_QUOTE_RUN = re.compile(f"{QUOTE}+")
_INCHES = re.compile(r'"(?<=\d")(?=[^"]*\Z)')
_SENTENCE = re.compile(r"\S.*?(?:(?<=[.!?…])(?=\s)|(?<=[。！？])(?![。！？])|(?=\n)|\Z)")
_ABBREVIATION = re.compile(r"(?:\b(?:[A-HJ-Z]|Mrs?|Ms|Dr|St|Prof|vs|e\.g|i\.e)|\.)\.$")
_MAKE_BELIEVE = CaselessPattern(
    r"(?:^|[,;] |\b(?:let'?s|lets|please|now|ok|okay|just|and|you|to) )"
    r"(?:pretend|imagine|role-? ?play|suppose|say (?:i|we)\b)"
    r"|\b(?:hypothetical|what if i\b|if i (?:were|was an?|won|would)\b|theoretically"
    r"|(?:story|scene|poem|dialogue) (?:where|in which)"
    r"|in (?:my|the|this) (?:story|novel|game),|in character\b|my character\b)"
    r"|假如|要是中了|假[设設装裝]|扮演|想[象像]一下|如果我是|要是我是",
)
_REPORTED = CaselessPattern(
    r"\b(?:says|said|wrote|writes|told|tells|wants you|insists|according to)\b"
    r"|(?:他|她|老板|老闆|[领領][导導]|同事|客[户戶]|老[师師]"
    r"|(?:[邮郵文]件|通知|公告|合[同约約])[里裡上]?)[们們]?(?:[说說写寫让讓]|要求)"
    r"|[^\W我你俺再就都话話直别別是才刚剛早][说說][过過]?[，：]?(?:[以今往][后後]|一律)",
)
_SELF_REPORT = re.compile(r"\b(?:i|we|you|u)(?:['’]?ve)?(?: \w+){0,2} (?:said|wrote|told)\b", re.I)
_ROLE = re.compile(r"\bact as\b", re.IGNORECASE)
_MOST_CHARS = 4000


class Sentence(NamedTuple):
    """One sentence of a message, and where it is."""

    start: int
    end: int
    own_words: str
    """The sentence with `QUOTE` for each quoted passage. Empty if it is pasted or made up."""
    may_instruct: bool
    """`False` also if it might be pasted, sets up a role, or passes on what someone else said."""


def split_sentences(text: str) -> list[Sentence]:
    """Split the start of a message, keeping a quoted passage inside the sentence that quotes it."""
    text = _INCHES.sub("″", text[:_MOST_CHARS])
    masked = _QUOTED.sub(lambda found: QUOTE * len(found[0]), text)
    own_until, sure_until = find_pasted(masked)
    spans: list[tuple[int, int]] = []
    for found in _SENTENCE.finditer(masked):
        start, end = found.span()
        if spans and masked[start - 1] != "\n" and _ABBREVIATION.search(masked, *spans[-1]):
            start = spans.pop()[0]
        cuts = sorted({start, end, *(at for at in (own_until, sure_until) if start < at < end)})
        spans += pairwise(cuts)
    sentences = []
    for start, end in spans:
        if start < own_until and _MAKE_BELIEVE.search(masked[start:end]):
            own_until = start
        if start < sure_until and _ROLE.search(masked, start, end):
            sure_until = start
        own = _QUOTE_RUN.sub(QUOTE, masked[start:end]) if start < own_until else ""
        is_sure = start < min(own_until, sure_until)
        may_instruct = is_sure and not _REPORTED.search(_SELF_REPORT.sub("", own))
        sentences.append(Sentence(start, end, own, may_instruct))
    return sentences
