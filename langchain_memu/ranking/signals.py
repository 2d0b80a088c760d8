"""The things that ranking notices, each a pure function over arrays."""

import math
from collections.abc import Iterable

import numpy as np

from langchain_memu.ranking.corpus import Corpus, Mask, Scores

_K1 = 1.2
_B = 0.75


def cosines(corpus: Corpus, vector: Scores) -> Scores:
    """The cosine between the query and each row's closest window."""
    assert corpus.vectors is not None
    by_window: Scores = corpus.vectors.values @ vector
    if len(by_window) == len(corpus):
        return by_window
    return np.maximum.reduceat(by_window, corpus.first_vector.values)


def bm25(corpus: Corpus, visible: Mask, query_terms: Iterable[str]) -> Scores:
    """Okapi BM25, with statistics taken from the visible rows alone."""
    scores = np.zeros(len(corpus), np.float32)
    lengths, size = corpus.length.values, int(visible.sum())
    usual = max(float(lengths[visible].mean()), 1)
    for term in set(query_terms):
        rows, counts = corpus.postings(term)
        having = int(visible[rows].sum())
        rarity = math.log(1 + (size - having + 0.5) / (having + 0.5))
        scores[rows] += rarity * counts / (counts + _K1 * (1 - _B + _B * lengths[rows] / usual))
    return scores


def standardised(scores: Scores, visible: Mask) -> Scores:
    """Scores in standard deviations from the mean of the visible rows."""
    seen = scores[visible]
    return np.asarray((scores - seen.mean()) / max(float(seen.std()), 1e-6), np.float32)


def salience(relevance: Scores, repeats: Scores, age_days: Scores, half_life: float) -> Scores:
    """Relevance, raised by repetition and halved for every `half_life` days of age."""
    recency = np.exp2(-np.maximum(age_days, 0).astype(np.float64) / half_life)
    return np.asarray(relevance * np.log2(1 + repeats) * recency)
