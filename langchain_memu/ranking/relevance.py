"""The default ranking: vectors and keywords together."""

from dataclasses import dataclass

from langchain_memu.ranking import signals
from langchain_memu.ranking.corpus import Corpus, Mask, Scores
from langchain_memu.ranking.terms import terms


@dataclass(frozen=True)
class Relevance:
    """A score and a cosine for every row."""

    scores: Scores
    cosines: Scores


def relevance(corpus: Corpus, visible: Mask, query: str, vector: Scores) -> Relevance:
    """Score every row against a query."""
    cosines = signals.cosines(corpus, vector)
    keywords = signals.bm25(corpus, visible, terms(query))
    scores = 0.6 * signals.standardised(cosines, visible) + signals.standardised(keywords, visible)
    return Relevance(scores, cosines)
