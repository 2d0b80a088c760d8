"""Checking a model's fact against the words that it was shown."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from langchain_memu.forget.echoes import content_words
from langchain_memu.memorize.background import PEOPLE_AND_PETS
from langchain_memu.memorize.state import Excerpt, Piece
from langchain_memu.ranking.cues import split_questions
from langchain_memu.ranking.subjects import subjects_of
from langchain_memu.ranking.terms import normalise, terms

_NEGATION = re.compile(r"\b(?:not?|never|cannot)\b|n['’]t\b|[不没沒]")
_LIKEWISE = re.compile(r"\b(?:too|also|same|as well|so (?:am|do)|n?either)\b|也|[一同][样樣]")
# A model words its facts with these, whatever else it was shown.
_STOCK_WORDS = frozenset(
    terms(
        """like love enjoy prefer dislike hate favorite favourite want need plan use own live work
        allergic allergy eat drink avoid named called name new old usually often always currently
        interested year day time 喜欢 喜歡 讨厌 討厭 过敏 過敏 住在 工作
        计划 計劃 打算 需要 使用 名叫"""
    )
)


class Grounds(NamedTuple):
    """Where a fact comes from."""

    pieces: list[Piece]
    """The messages that state the fact. They are in one conversation."""
    context: tuple[str, ...]
    """The ids of other items that it took words from, such as the name behind a "she"."""


def grounds(
    text: str, cited: Sequence[Piece], window: Sequence[Piece], background: Sequence[Excerpt]
) -> Grounds | None:
    """Find a fact's sources: those `cited`, or else the best match. `None` if unsupported.

    It has to share more words with them, and with the questions that they answer, than it takes
    from the assistant's statements alone. A question must hold most of it: "What do I like?"
    says nothing of tea. Nor may it merely copy the background.
    """
    words = content_words(text)

    def shared(*texts: str) -> set[str]:
        return words.intersection(terms(" ".join(texts)))

    def said(piece: Piece) -> set[str]:
        return shared(piece.text, split_questions(piece.before_text)[1])

    if not any(map(said, cited)):
        cited = [max(window, key=lambda piece: len(said(piece)))]
    home = max(reversed(cited), key=lambda piece: len(said(piece))).item.resource_id
    pieces = [piece for piece in cited if piece.item.resource_id == home]
    support = set().union(*map(said, pieces))
    by_people = shared(*(excerpt.text for excerpt in (*background, *window)))
    echoed = shared(*(piece.before_text for piece in window)) - support - by_people
    only_asks = not any(split_questions(piece.text)[0] for piece in pieces)
    if len(support) <= len(echoed) or (only_asks and len(support) <= len(words) / 2):
        return None
    own_words = " ".join(piece.text for piece in pieces)
    may_copy = len(support) <= len(words) / 2 and not _LIKEWISE.search(normalise(own_words))
    if may_copy and any(_repeats(text, known.text) for known in background):
        return None
    borrowed = words - shared(own_words)
    telling = {word for word in borrowed - _STOCK_WORDS if len(word) > 1}
    lenders = [p.before.item for p in window if p.before and shared(p.before.text) & borrowed]
    lenders += [other.item for other in (*window, *background) if shared(other.text) & telling]
    ids = (one for item in lenders for one in (item.id, *item.sources, *item.context))
    return Grounds(pieces, tuple(dict.fromkeys(ids)))


def _repeats(text: str, known: str) -> bool:
    """Tell whether `known` has all the words of `text`, on the same subjects and with its sense."""
    return (
        content_words(text) <= content_words(known)
        and subjects_of(text).about.keys() >= subjects_of(known).about.keys() & PEOPLE_AND_PETS
        and bool(_NEGATION.search(normalise(text))) == bool(_NEGATION.search(normalise(known)))
    )
