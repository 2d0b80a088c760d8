"""Placing items in categories."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from langchain_memu.domain.config import DEFAULT_CATEGORIES, Category
from langchain_memu.domain.records import Item, Record
from langchain_memu.models.embedder import Embedder, Vectors
from langchain_memu.ranking.terms import normalise, terms
from langchain_memu.store import Stored

_WORD_BONUS = 0.1
_KEYWORD_BONUS = 0.3
# A second category is taken only if it fits well, and nearly as well as the first.
_GOOD_FIT = 0.25
_CLOSE_SECOND = 0.03
_FEWEST_TERMS = 2


class Categorizer:
    """Compares items with the descriptions of the configured categories."""

    def __init__(self, categories: Sequence[Category], embedder: Embedder) -> None:
        self._categories = categories
        described = tuple(f"{c.name.replace('_', ' ')}: {c.description}" for c in categories)
        self._terms = [frozenset(terms(text)) for text in described]
        self._keywords = [[normalise(word) for word in c.keywords] for c in categories]
        self._vectors = embedder.fixed(described)

    def place(self, item: Item, vectors: Vectors) -> dict[str, float]:
        """Return the one or two categories of an item, and how well it would stand for each."""
        if not self._categories:
            return {}
        words, plain = set(terms(item.text)), normalise(item.text)
        cosines = (self._vectors @ vectors.T).max(axis=1).tolist()
        fits = {
            category.name: cosine
            + _WORD_BONUS * bool(words & described)
            + _KEYWORD_BONUS * any(keyword in plain for keyword in keywords)
            for category, cosine, described, keywords in zip(
                self._categories, cosines, self._terms, self._keywords, strict=True
            )
        }
        first, *second = sorted(fits, key=lambda name: -fits[name])[:2]
        floor = max(_GOOD_FIT, fits[first] - _CLOSE_SECOND)
        chosen = list(item.categories) or [first, *(name for name in second if fits[name] >= floor)]
        # A summary should quote facts and statements, not questions, replies or small talk.
        flaws = (item.role == "assistant") + plain.rstrip().endswith("?")
        flaws += len(words) < _FEWEST_TERMS
        flaws -= not item.is_verbatim
        return {name: round(fits[name] - flaws, 4) for name in chosen}


def recategorizer(records: Iterable[Record], embedder: Embedder) -> Callable[[Stored], Stored]:
    """Return what places an item again after a change of embedder.

    A store has the names of its categories and not their descriptions, so with any but the
    default ones it changes nothing. A fact keeps its categories, which their summaries cover.
    """
    used = {name for record in records if isinstance(record, Item) for name in record.categories}
    if not used or not used <= {category.name for category in DEFAULT_CATEGORIES}:
        return lambda stored: stored
    categorizer = Categorizer(DEFAULT_CATEGORIES, embedder)

    def placed(stored: Stored) -> Stored:
        item, vectors = stored
        if not isinstance(item, Item) or vectors is None or not item.categories:
            return stored
        unplaced = replace(item, categories={}) if item.is_verbatim else item
        return Stored(replace(item, categories=categorizer.place(unplaced, vectors)), vectors)

    return placed
