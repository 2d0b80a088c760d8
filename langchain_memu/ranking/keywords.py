"""Keyword signals: BM25 for a message, for its neighbours, and for its conversation day."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from langchain_memu.ranking.columns import Mask, Rows, Scores
from langchain_memu.ranking.corpus import Corpus

_K1 = 1.2
_B = 0.5
_MOST_TERMS = 64
_NEVER = np.iinfo(np.intp).max
# How much of a word's weight reaches the messages after and before the one that has it.
_FADE_AFTER = (0.8, 0.6, 0.4, 0.4)
_FADE_BEFORE = (0.6, 0.5)


class Matches(NamedTuple):
    """The query's terms, and an entry for each visible row that has one of them."""

    rarity: Scores
    """For each term. The other fields are for each entry."""
    term: Rows
    row: Rows
    strength: Scores
    """BM25's saturated, length-normalised frequency."""
    only_asked: Mask
    """Whether the row has the term only inside a question."""

    @property
    def weight(self) -> Scores:
        """The rarity of each entry's term."""
        return self.rarity[self.term]


def rarity(having: Rows, among: int) -> Scores:
    """BM25's inverse document frequency, in the form that is never negative."""
    return np.log1p((among - having + 0.5) / (having + 0.5)).astype(np.float32)


def matches(corpus: Corpus, visible: Mask, query_terms: Sequence[str]) -> Matches:
    """Look up the terms. Statistics come from the visible rows, so no other scope sways them."""
    lengths, size = corpus.length.values, int(np.count_nonzero(visible))
    entries = corpus.postings.find(query_terms)
    term, row, count = entries[:, visible[entries[1]]]
    having = np.bincount(term, minlength=len(query_terms))
    if len(query_terms) > _MOST_TERMS:
        rarest = np.argsort(np.where(having, having, size), kind="stable")[:_MOST_TERMS]
        return matches(corpus, visible, [query_terms[place] for place in rarest])
    usual, times = max(float(lengths @ visible) / size, 1), abs(count).astype(np.float32)
    strength = times / (times + _K1 * (1 - _B) + _K1 * _B / usual * lengths[row])
    return Matches(rarity(having, size), term, row, strength, count < 0)


def bm25(found: Matches, size: int) -> Scores:
    """Each row's own BM25 score."""
    return np.bincount(found.row, found.weight * found.strength, size).astype(np.float32)


def coverage(found: Matches, size: int) -> Scores:
    """The share of the query's terms, weighted by rarity, that each row has."""
    return _share(found.row, found.weight, size, found.rarity)


def asked_coverage(found: Matches, size: int) -> Scores:
    """The share of the terms that any row has which each row has only inside a question."""
    return _share(found.row, found.weight * found.only_asked, size, _of_present_terms(found))


def bm25_nearby(found: Matches, before: Rows, after: Rows) -> Scores:
    """BM25 in which a term also counts, faded, for the messages around the one that has it.

    Each term counts once for a row, so this rewards an exchange that covers the whole query.
    """
    reached = np.zeros((len(found.rarity), len(after)), np.float32)
    reached[found.term, found.row] = found.strength
    for link, fades in ((after, _FADE_AFTER), (before, _FADE_BEFORE)):
        row, strength = found.row, found.strength
        for fade in fades:
            row = link[row]
            strength = strength * (row >= 0)  # Past the end of a conversation, nothing is left.
            np.maximum.at(reached, (found.term, row), fade * strength)
    return found.rarity @ reached


def bm25_of_groups(found: Matches, group: Rows, visible: Mask) -> Scores:
    """For each row, the BM25 score of its whole group taken as one document."""
    sizes = np.bincount(group, visible)
    cells = found.term * len(sizes) + group[found.row]
    counts = np.bincount(cells, minlength=len(found.rarity) * len(sizes)).reshape(-1, len(sizes))
    weights = rarity((counts > 0).sum(axis=1), int(np.count_nonzero(sizes)))
    return (weights @ (counts / (counts + _K1))).astype(np.float32)[group]


def first_mentions(found: Matches, group: Rows, position: Rows) -> Scores:
    """The share of the terms that any row has which each row is the first in its group to use."""
    groups, places = int(group.max()) + 1, position[found.row]
    cells = found.term * groups + group[found.row]
    first = np.full(len(found.rarity) * groups, _NEVER)
    np.minimum.at(first, cells, places)
    weight = found.weight * (places == first[cells])
    return _share(found.row, weight, len(group), _of_present_terms(found))


def _of_present_terms(found: Matches) -> Scores:
    return found.rarity * (np.bincount(found.term, minlength=len(found.rarity)) > 0)


def _share(rows: Rows, weights: Scores, size: int, among: Scores) -> Scores:
    return np.bincount(rows, weights / (among.sum() or 1), size).astype(np.float32)
