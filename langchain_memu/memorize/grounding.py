"""Checking a model's fact against the words that it was shown."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from langchain_memu.forget.echoes import content_words
from langchain_memu.memorize.state import Excerpt, Piece
from langchain_memu.ranking.cues import split_questions
from langchain_memu.ranking.terms import normalise, terms

_NEGATION = re.compile(r"\b(?:not?|never|cannot)\b|n['’]t\b|[不没沒]")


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
    if len(support) <= len(words) / 2 and any(
        shared(known.text) == words and _denies(known.text) == _denies(text) for known in background
    ):
        return None
    borrowed = words - shared(*(piece.text for piece in pieces))
    shown = (*window, *(piece.before for piece in window if piece.before), *background)
    lenders = [excerpt.item for excerpt in shown if shared(excerpt.text) & borrowed]
    ids = (one for item in lenders for one in (item.id, *item.sources, *item.context))
    return Grounds(pieces, tuple(dict.fromkeys(ids)))


def _denies(text: str) -> bool:
    return bool(_NEGATION.search(normalise(text)))
