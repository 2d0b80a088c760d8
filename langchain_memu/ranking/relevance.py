"""The default ranking: a weighted sum of signals, scaled by an absolute confidence."""

import json
import math
from collections import Counter
from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from langchain_memu.ranking.columns import Mask, Rows, Scores
from langchain_memu.ranking.corpus import Corpus
from langchain_memu.ranking.cues import Query
from langchain_memu.ranking.evidence import Evidence
from langchain_memu.ranking.signals import best
from langchain_memu.ranking.terms import normalise

_FITTED = json.loads(files(__package__).joinpath("weights.json").read_bytes())
WEIGHTS: dict[str, dict[str, float]] = _FITTED["signals"]
"""For each signal, its weight in each of `kinds.KINDS`."""
CONFIDENCE: dict[str, float] = _FITTED["confidence"]
"""Like the weights, it is written by `benchmarks/fit_ranking.py`."""

JUDGED_ROWS = 3
_EXACT_CANDIDATES = 50
_EXACT_LEAD = 0.5
_FREE_COPIES = 3
_COPY_SHARE = 0.4
_CROWDED_ROWS = 30


@dataclass(frozen=True)
class Relevance:
    """A score for every row. The best row's is `confidence`, and the rest are in proportion."""

    scores: Scores
    confidence: float
    """From 0 to 1: how well the best rows match the query, whatever else is stored."""
    _parts: dict[str, Scores]
    _scale: float

    def explain(self, row: int) -> dict[str, float]:
        """Return what each signal added to a row's score."""
        return {name: float(p[row]) * self._scale for name, p in self._parts.items() if p[row]}


def relevance(corpus: Corpus, visible: Mask, query: Query, evidence: Evidence) -> Relevance:
    """Score every row against a query."""
    weights = _blended_weights(evidence)
    parts = {name: np.float32(weights[name]) * values for name, values in evidence.signals.items()}
    totals = np.zeros(len(corpus), np.float32)
    for part in parts.values():
        totals += part
    if exact := _exact_rows(corpus, query, best(totals, evidence.has_all_terms, _EXACT_CANDIDATES)):
        # A rule, not a weight: whatever else speaks for other rows, an exact match comes first.
        parts["exact_match"] = np.zeros_like(totals)
        rivals = visible.copy()
        rivals[exact] = False
        behind = totals[rivals].max(initial=-np.inf) - totals[exact].max()
        parts["exact_match"][exact] = max(behind + _EXACT_LEAD, 0)
        totals += parts["exact_match"]
    parts["repeated"] = _repeat_penalty(totals, visible, corpus.wording.values)
    totals += parts["repeated"]
    top = best(totals, visible, JUDGED_ROWS)
    strengths = match_strength(evidence, top)
    odds = sum(CONFIDENCE[name] * value for name, value in strengths.items())
    confidence = 1 / (1 + math.exp(-odds))
    if (lift := 1 - totals[top[0]]) > 0:
        # Scaling needs a positive best total, which a store of one poor match may not have.
        parts["baseline"] = np.full_like(totals, lift)
        totals += lift
    scale = confidence / float(totals[top[0]])
    return Relevance(totals * np.float32(scale), confidence, parts, scale)


def match_strength(evidence: Evidence, rows: Rows) -> dict[str, float]:
    """The inputs of the confidence. Unlike the signals, none is relative to other rows."""
    dated = evidence.signals.get("said_within")
    similarity, coverage = (float(v[rows].max()) for v in (evidence.similarity, evidence.coverage))
    return {
        "bias": 1.0,
        "similarity": similarity,
        "coverage": coverage,
        # The two tell much the same, so together they are worth less than their sum.
        "overlap": similarity * coverage,
        "date": 0.0 if dated is None else float(dated[rows].max()),
        # What serves a task or a long query is less like it than an answer is like its question.
        "task_similarity": evidence.kinds["task"] * similarity,
        "long_similarity": evidence.kinds["long"] * similarity,
        "keywords_only": evidence.kinds["keywords_only"],
    }


def _blended_weights(evidence: Evidence) -> dict[str, float]:
    weights = dict.fromkeys(evidence.signals, 0.0)
    for kind, share in evidence.kinds.items():
        if share:
            for name in weights:
                weights[name] += share * WEIGHTS[name][kind]
    return weights


def _repeat_penalty(totals: Scores, visible: Mask, wording: Rows) -> Scores:
    """Lower all but the best few copies of a leading text, so that they cannot fill the results."""
    penalty = np.zeros_like(totals)
    seen: set[int] = set()
    for _ in range(_CROWDED_ROWS // _FREE_COPIES):
        leading = Counter(wording[best(totals + penalty, visible, _CROWDED_ROWS)].tolist())
        if not (crowding := {w for w, count in leading.items() if count > _FREE_COPIES} - seen):
            break
        seen |= crowding
        for text in crowding:
            copies = visible & (wording == text)
            copies[best(totals, copies, _FREE_COPIES)] = False
            penalty[copies] = np.maximum(totals[copies], 0) * (_COPY_SHARE - 1)
    return penalty


def _exact_rows(corpus: Corpus, query: Query, candidates: Rows) -> list[int]:
    """Return the rows that are the query, or else those that hold it word for word."""
    plain = {row: normalise(corpus.item(row).text).strip() for row in candidates.tolist()}
    wanted = query.plain.rstrip(".!。")
    same = [row for row, text in plain.items() if text.rstrip(".!。") == wanted]
    if same or query.is_question or not query.terms:
        return same
    return [row for row, text in plain.items() if wanted in text]
