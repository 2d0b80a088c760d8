"""Keyword signals: BM25 for a message, for its neighbours, and for its conversation day."""

import math
from typing import NamedTuple

import numpy as np

from langchain_memu.ranking.corpus import Corpus, Mask, Rows, Scores

_K1 = 1.2
_B = 0.5
_MOST_TERMS = 64
# How much of a word's weight reaches the messages after and before the one that has it.
_FADE_AFTER = (0.8, 0.6, 0.4, 0.4)
_FADE_BEFORE = (0.6, 0.5)


class Match(NamedTuple):
    """One query term, and the visible rows that have it."""

    rarity: float
    rows: Rows
    strength: Scores
    """BM25's saturated, length-normalised frequency."""
    only_asked: Mask
    """Whether the row has the term only inside a question."""


def rarity(having: int, among: int) -> float:
    """BM25's inverse document frequency, in the form that is never negative."""
    return math.log(1 + (among - having + 0.5) / (having + 0.5))


def matches(corpus: Corpus, visible: Mask, query_terms: tuple[str, ...]) -> list[Match]:
    """Look up each term. Statistics come from the visible rows, so no other scope sways them."""
    lengths, size = corpus.length.values, np.count_nonzero(visible)
    usual = max(float(lengths @ visible) / size, 1)
    found = []
    for term in query_terms:
        rows, counts = corpus.postings(term)
        rows, counts = rows[keep := visible[rows]], counts[keep]
        strength = abs(counts) / (abs(counts) + _K1 * (1 - _B + _B * lengths[rows] / usual))
        found.append(
            Match(rarity(len(rows), int(size)), rows, strength.astype(np.float32), counts < 0)
        )
    if len(found) > _MOST_TERMS:
        found = sorted(found, key=lambda match: len(match.rows) or size)[:_MOST_TERMS]
    return found


def bm25(found: list[Match], size: int) -> Scores:
    """Each row's own BM25 score."""
    scores = np.zeros(size, np.float32)
    for match in found:
        scores[match.rows] += match.rarity * match.strength
    return scores


def coverage(found: list[Match], size: int, *, only_asked: bool = False) -> Scores:
    """The share of the query's terms, weighted by rarity, that each row has."""
    scores = np.zeros(size, np.float32)
    for match in found:
        scores[match.rows[match.only_asked] if only_asked else match.rows] += match.rarity
    return scores / np.float32(sum(match.rarity for match in found) or 1)


def bm25_nearby(found: list[Match], before: Rows, after: Rows) -> Scores:
    """BM25 in which a term also counts, faded, for the messages around the one that has it.

    Each term counts once for a row, so this rewards an exchange that covers the whole query.
    """
    # A last slot catches the -1 that stands for no neighbour, and leads back to itself.
    links = ((np.append(after, -1), _FADE_AFTER), (np.append(before, -1), _FADE_BEFORE))
    scores = np.zeros(len(after) + 1, np.float32)
    for match in found:
        if len(match.rows):
            reached = np.zeros_like(scores)
            reached[match.rows] = match.strength
            for link, fades in links:
                rows = match.rows
                for fade in fades:
                    rows = link[rows]
                    reached[rows] = np.maximum(reached[rows], fade * match.strength)
            scores += match.rarity * reached
    return scores[:-1]


def bm25_of_groups(found: list[Match], group: Rows, visible: Mask) -> Scores:
    """For each row, the BM25 score of its whole group taken as one document."""
    sizes = np.bincount(group, visible)
    scores = np.zeros(len(sizes), np.float32)
    for match in found:
        counts = np.bincount(group[match.rows], minlength=len(sizes))
        weight = rarity(int(np.count_nonzero(counts)), int(np.count_nonzero(sizes)))
        scores += weight * counts / (counts + _K1)
    return scores[group]


def first_mentions(found: list[Match], group: Rows, position: Rows) -> Scores:
    """The share of the query's terms that each row is the first in its group to use."""
    scores = np.zeros(len(group), np.float32)
    for match in found:
        groups, places = group[match.rows], position[match.rows]
        first = np.full(groups.max(initial=0) + 1, np.iinfo(np.intp).max)
        np.minimum.at(first, groups, places)
        scores[match.rows[places == first[groups]]] += match.rarity
    return scores / np.float32(sum(match.rarity for match in found) or 1)
