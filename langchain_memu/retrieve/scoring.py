"""Scoring the rows of a view in the way that a request asks for."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from langchain_memu.domain.config import ItemConfig
from langchain_memu.models.calibration import Calibration
from langchain_memu.ranking import signals
from langchain_memu.ranking.columns import Scores
from langchain_memu.ranking.cues import Query
from langchain_memu.ranking.evidence import Evidence, gather
from langchain_memu.ranking.relevance import Relevance, relevance
from langchain_memu.ranking.signals import best
from langchain_memu.store import View

_DAY_SECONDS = 86_400
# An outdated message stays findable, below the fact that replaced it.
_OUTDATED_SHARE = np.float32(0.6)
_CLOSE_SHARE = 0.7
_LEADING_MESSAGES = 50


@dataclass(frozen=True)
class Scored:
    """A score for every row, and the relevance that it started from."""

    scores: Scores
    relevance: Relevance
    ranking: str
    query: Query
    evidence: Evidence

    @property
    def confidence(self) -> float:
        """From 0 to 1: how well the best rows match the query."""
        return self.relevance.confidence

    def explain(self, row: int) -> dict[str, float]:
        """Return parts that add up to a row's score."""
        score = float(self.scores[row])
        if self.ranking == "similarity":
            return {"cosine": score}
        parts = self.relevance.explain(row)
        if change := score - float(self.relevance.scores[row]):
            parts["salience" if self.ranking == "salience" else "facts"] = change
        return parts


def score(
    view: View,
    text: str,
    vector: Scores,
    calibration: Calibration,
    now: datetime,
    config: ItemConfig,
) -> Scored:
    """Score every row against a query."""
    if not view.visible.any():
        zeros = np.zeros(len(view.corpus), np.float32)
        query, evidence = (
            Query.read(text, [], now.date()),
            Evidence({}, zeros, zeros, view.visible, {}),
        )
        return Scored(zeros, Relevance(zeros, 0.0, {}, 1.0), config.ranking, query, evidence)
    query, cosines, evidence = read_evidence(view, text, vector, calibration, now)
    ranked = relevance(view.corpus, view.visible, query, evidence)
    scores = ranked.scores
    if view.index.is_fact.values.any():
        scores = _with_facts_first(view, scores)
    if config.ranking == "salience":
        scores = _salience(view, scores, now, config.recency_decay_days)
    scores = cosines if config.ranking == "similarity" else scores
    return Scored(scores, ranked, config.ranking, query, evidence)


def read_evidence(
    view: View, text: str, vector: Scores, calibration: Calibration, now: datetime
) -> tuple[Query, Scores, Evidence]:
    """Read a query, and return it with each row's cosine and signals. Days are in `now`'s zone."""
    view.corpus.count_days_in(now.tzinfo or UTC)
    query = Query.read(text, view.corpus.speakers_among(view.visible), now.date())
    cosines = signals.cosines(view.corpus, vector)
    similarity = calibration.similarity(cosines)
    evidence = gather(view.corpus, view.visible, query, similarity, reads_cjk=calibration.reads_cjk)
    return query, cosines, evidence


def _with_facts_first(view: View, scores: Scores) -> Scores:
    """Let a current fact take the score of its source message, and lower outdated messages.

    A message keeps its place against a fact that matches much less, for then the query is
    after something else in it.
    """
    changed = np.where(view.outdated, np.minimum(scores, _OUTDATED_SHARE * scores), scores)
    for row in best(scores, view.visible, _LEADING_MESSAGES):
        facts = view.index.facts.find("source", view.corpus.item(row).id)
        current = [r for r in view.rows_of(map(view.timeline.current, facts)) if view.visible[r]]
        if current:
            fact = max(current, key=lambda r: scores[r])
            if view.outdated[row] or scores[fact] >= _CLOSE_SHARE * scores[row]:
                changed[fact] = max(changed[fact], scores[row])
                changed[row] = min(changed[row], np.nextafter(changed[fact], -np.inf))
    return changed


def _salience(view: View, scores: Scores, now: datetime, half_life: float) -> Scores:
    last_said, repeats = view.corpus.said_at.values.copy(), np.ones_like(scores)
    for item_id, version in view.timeline.versions.items():
        row = view.index.rows[item_id]
        repeats[row] = version.count
        last_said[row] = max(mention.said_at for mention in version.mentions).timestamp()
    age = ((now.timestamp() - last_said) / _DAY_SECONDS).astype(np.float32)
    return signals.salience(scores, repeats, age, half_life)
