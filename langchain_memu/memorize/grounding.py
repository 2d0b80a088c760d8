"""Checking a model's fact against the words that it was shown."""

from collections.abc import Sequence
from typing import NamedTuple

from langchain_memu.forget.echoes import content_words
from langchain_memu.memorize.state import Piece
from langchain_memu.ranking.cues import split_questions
from langchain_memu.ranking.terms import terms


class Grounds(NamedTuple):
    """Where a fact comes from."""

    pieces: list[Piece]
    """The messages that state the fact."""
    context: tuple[str, ...]
    """The ids of other messages that it took words from, such as the name behind a "she"."""


def grounds(text: str, cited: Sequence[int], window: list[Piece]) -> Grounds | None:
    """Find a fact's sources: those `cited`, or else the best match. `None` if unsupported.

    It has to share more words with them, and with the questions that they answer, than it takes
    from the assistant's statements alone. A question must hold most of it: "What do I like?"
    says nothing of tea.
    """
    words = content_words(text)

    def shared(*texts: str) -> set[str]:
        return words.intersection(terms(" ".join(texts)))

    said = [shared(piece.text, split_questions(piece.before_text)[1]) for piece in window]
    if not any(said[place] for place in cited):
        cited = [max(range(len(window)), key=lambda place: len(said[place]))]
    pieces = [window[place] for place in cited]
    support = set().union(*(said[place] for place in cited))
    echoed = shared(*(piece.before_text for piece in window)) - support
    only_asks = not any(split_questions(piece.text)[0] for piece in pieces)
    if len(support) <= len(echoed) or (only_asks and len(support) <= len(words) / 2):
        return None
    borrowed = words - shared(*(piece.text for piece in pieces))
    shown = [(piece.item.id, piece.text) for piece in window]
    shown += [(piece.before.id, piece.before_text) for piece in window if piece.before]
    return Grounds(pieces, tuple(dict.fromkeys(i for i, seen in shown if shared(seen) & borrowed)))
