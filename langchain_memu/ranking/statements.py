"""Recognising lasting statements, such as "I am vegan", among filler and talk about a task."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from langchain_memu.domain.text import count_tokens
from langchain_memu.ranking.classifier import (
    CODE,
    ERRAND,
    GENERAL,
    IMPERSONAL,
    STANDING,
    features,
    shipped,
)
from langchain_memu.ranking.columns import Scores
from langchain_memu.ranking.own_words import Sentence, split_sentences
from langchain_memu.ranking.pasted import QUOTE
from langchain_memu.ranking.subjects import subjects_of
from langchain_memu.ranking.terms import normalise

KINDS = ("instruction", "constraint", "identity", "preference", "event")
LABELS = (*KINDS, "filler", "other")
LASTING = 0.5
"""The probability from which a statement is taken to last."""

_MAYBE_LASTING = 0.1
_MOST_PARTS = 8
_FRAGMENT_TOKENS = 5
_LONG_MESSAGE_TOKENS = 110
# What is left of a sentence's probabilities where a rule casts doubt on them.
_DOUBTFUL, _UNLIKELY = 0.7, 0.3
_LIFE_CHANGES = {"home", "work", "transport", "pets"}
# In "Josh said I work nights", "I" may be Josh. In "my doctor said I must rest", it is not.
_SAYS, _SAYS_IN_CHINESE = "says|said|say(?=,)|wrote|texted|sent this", "[说說写寫]"
_SPEECH_VERB = re.compile(f"{_SAYS}|{_SAYS_IN_CHINESE}")
_UNQUOTED_SPEECH = re.compile(
    rf"((?:\w+ ){{1,3}})(?:{_SAYS})[,:]? (?:hi,? )?(?:i|im|my)\b"
    rf"|(\w{{2,5}})(?<![再就话話直来來]){_SAYS_IN_CHINESE}[,: ] ?我"
)
_SPEAKS_OF_USER = re.compile(r"\b(?:i|we|you|u|to)\b|[我你您跟]|[医醫]|大夫")
# A habit of the user's or a question, unless it also says what the assistant is to do.
_NOT_A_WISH = re.compile(r"\b(?:i|we|it)(?:'\w+)?(?: \w+){0,2} (?:never|always)\b|[?？]\W*$")
_ADDRESSED = re.compile(
    r"\b(?:you|u|your|please|pls|me|so|want|prefer|answers?|repl\w+)\b|[你请請]"
)
_ABOUT_SELF = re.compile(r"\b(?:i|im|ive|my|we|our|she|he)\b|[,，;:.。 ][^\x00-\x7f]")
_CHANGE = re.compile(
    r"\b(?:now(?! on)|nowadays|these days|any ?more|no (?:longer|more)|instead|new|again|back to"
    r"|(?:mov|switch|chang|swapp|replac|start|stopp|retir|sign|resign|upgrad|migrat|dropp|join)ed"
    r"|quit|sold|left|gave up|died|finally|since|(?:up|down) to|scrap|forget what|ignore what)\b"
    r"|[现現]在|如今|已[经經]|不再|不用再|改[成用喝吃到回了]|[换換]|搬|[辞辭离離][职職了]|戒|新"
    r"|停了|[卖賣]了|[终終][于於]"
)


class Part(NamedTuple):
    """A sentence of a message, or the whole of one in which nothing seems to last."""

    start: int
    end: int
    probabilities: Scores
    """For each of `LABELS`."""
    subjects: Counter[str]
    tells_of_change: bool
    is_in_doubt: bool = False
    """Whether it may be someone else's words."""

    @property
    def lasting(self) -> float:
        """The probability that it is of one of `KINDS`."""
        return float(self.probabilities[: len(KINDS)].sum())


class Statement:
    """What a message says that is worth keeping. `parts` has the likeliest to last first."""

    __slots__ = ("is_all_parts", "lasting_quote", "main", "parts", "text")

    def __init__(self, text: str, parts: list[Part]) -> None:
        self.text, self.parts = text, parts
        self.main = parts[0]
        """It gives the message its kind."""
        # A sentence in doubt is not shown with one that may be taken for an instruction.
        own = [part for part in parts if self.main.is_in_doubt or not part.is_in_doubt]
        self.lasting_quote = self.quote([self.main, *(p for p in own[1:] if p.lasting >= LASTING)])
        self.is_all_parts = self.quote(own).strip() == text.strip()
        """Whether the parts cover the text, so that none of it is pasted or made up."""

    @classmethod
    def whole(cls, text: str, probabilities: Scores, *, has_subjects: bool = True) -> "Statement":
        """Return a statement of one part."""
        subjects = subjects_of(text[:1000]).about if has_subjects else Counter[str]()
        part = Part(0, len(text), probabilities, subjects, has_subjects and _tells_of_change(text))
        return cls(text, [part])

    @property
    def is_filler(self) -> bool:
        """Whether it is only a greeting, thanks or the like."""
        return bool(self.main.probabilities[LABELS.index("filler")] >= 0.5)

    def quote(self, parts: Iterable[Part]) -> str:
        """Return some parts in order, with an ellipsis for each gap between them."""
        pieces, end = list[str](), 0
        for part in sorted(parts, key=lambda part: part.start):
            gap = self.text[end : part.start] if pieces else ""
            pieces += [" … " if gap.strip() else gap, self.text[part.start : part.end]]
            end = part.end
        return "".join(pieces)


def certainly(label: str) -> Scores:
    """Return the probabilities of a statement that is known to have a label."""
    return np.array([name == label for name in LABELS], np.float32)


def read_statement(text: str) -> Statement:
    """Classify each sentence of a user's message. What they quote or paste does not last."""
    is_long = count_tokens(text) > _LONG_MESSAGE_TOKENS
    parts = [_classify(s, is_long=is_long) for s in joined_sentences(text) if s.own_words]
    parts.sort(key=lambda part: -part.lasting)
    if not parts:
        return Statement.whole(text, certainly("other"))
    if parts[0].lasting >= _MAYBE_LASTING:
        return Statement(text, parts[:_MOST_PARTS])
    least_filler = min(parts, key=lambda part: part.probabilities[LABELS.index("filler")])
    return Statement.whole(text, least_filler.probabilities)


def joined_sentences(text: str) -> list[Sentence]:
    """Split a message, joining a fragment such as "Resigned." to the sentence after it."""
    joined: list[Sentence] = []
    for sentence in split_sentences(text):
        last = joined[-1] if joined else None
        if (
            last
            and last.own_words
            and sentence.own_words
            and count_tokens(last.own_words) <= _FRAGMENT_TOKENS
        ):
            words = f"{last.own_words} {sentence.own_words}"
            may_instruct = last.may_instruct and sentence.may_instruct
            joined[-1] = Sentence(last.start, sentence.end, words, may_instruct)
        else:
            joined.append(sentence)
    return joined


def _classify(sentence: Sentence, *, is_long: bool) -> Part:
    words, plain = sentence.own_words, normalise(sentence.own_words)
    subjects = subjects_of(words).about
    present, is_change = features(words, subjects), _tells_of_change(words)
    probabilities = shipped("statements").predict(present)
    instruction, identity, event = map(KINDS.index, ("instruction", "identity", "event"))
    # An instruction is obeyed and not just read, so it must be the user's own and meant to last.
    if not sentence.may_instruct:
        probabilities[instruction] = 0
    elif _NOT_A_WISH.search(plain) and not _ADDRESSED.search(plain):
        probabilities[instruction] *= _UNLIKELY
    elif STANDING not in present:
        probabilities[instruction] *= _DOUBTFUL if GENERAL in present and not is_long else _UNLIKELY
    is_mostly_quoted = QUOTE in words and len(words) < 0.4 * (sentence.end - sentence.start)
    seems_pasted = is_mostly_quoted or CODE in present or (is_long and IMPERSONAL in present)
    if seems_pasted and STANDING not in present:
        probabilities[: len(KINDS)] *= _UNLIKELY
    if _is_anothers_speech(plain):
        probabilities[: len(KINDS)] *= _UNLIKELY
    if ERRAND in present and not _ABOUT_SELF.search(plain):
        probabilities[instruction + 1 : len(KINDS)] *= _UNLIKELY
    if is_change and _LIFE_CHANGES.intersection(subjects):  # "I moved" says where they live.
        moved = probabilities[event] * _DOUBTFUL
        probabilities[[identity, event]] += moved, -moved
    return Part(
        sentence.start, sentence.end, probabilities, subjects, is_change, not sentence.may_instruct
    )


def _is_anothers_speech(plain: str) -> bool:
    # The verb is rare, and far quicker to look for than the speaker before it.
    if not (_SPEECH_VERB.search(plain) and (found := _UNQUOTED_SPEECH.search(plain))):
        return False
    speaker = found[1] or found[2]
    return not (_SPEAKS_OF_USER.search(speaker) or "health" in subjects_of(speaker).about)


def _tells_of_change(text: str) -> bool:
    return bool(_CHANGE.search(normalise(text[:1000])))
