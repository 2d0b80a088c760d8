"""Fit the ranking's weights, and check them by leaving one conversation out.

python -m benchmarks.fit_ranking --locomo FILE [--ablate groups] [--write]
"""

import argparse
import json
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np

from benchmarks import corpora
from benchmarks.embedders import VECTORS, Recorded
from langchain_memu import MemoryService
from langchain_memu.domain.scope import Filter
from langchain_memu.engine import engine_of
from langchain_memu.ranking import relevance
from langchain_memu.ranking.evidence import Evidence
from langchain_memu.ranking.signals import best
from langchain_memu.retrieve.scoring import read_evidence
from langchain_memu.store import viewing

RIDGE = 1.0
NEWTON_STEPS = 12
# Signals overlap, so one alone is often missed less than its group is.
GROUPS = {
    "neighbours": "keywords_nearby answers_by_keywords answers_by_meaning continues_topic "
    "reply_matches",
    "sitting": "sitting_keywords sitting_meaning first_mention new_in_sitting",
    "dates": "said_within said_near speaks_of_date",
    "speakers": "other_speaker by_assistant by_assistant_as_asked",
    "kind of answer": "gives_time gives_name gives_number",
    "priors": "only_asks about_self substance",
}


@dataclass
class Case:
    """One query against one conversation."""

    data_set: str
    conversation: str
    evidence: Evidence
    wanted: np.ndarray
    """For each message, its share of the question's evidence. All zero if it is unrelated."""
    _names = None

    def matrix(self, names: list[str]) -> np.ndarray:
        if names != self._names:
            absent = np.zeros(len(self.wanted), np.float32)
            columns = [self.evidence.signals.get(name, absent) for name in names]
            self._names, self._matrix = names, np.array(columns).T
        return self._matrix

    def top(self, weights: dict[str, float], count: int) -> np.ndarray:
        scores = self.matrix(list(weights)) @ np.array(list(weights.values()))
        return best(scores, np.ones(len(scores), bool), count)

    def loss(self, weights: dict[str, float]) -> float:
        scores = self.matrix(list(weights)) @ np.array(list(weights.values()))
        return float(np.logaddexp.reduce(scores) - scores @ self.wanted)

    def recall(self, weights: dict[str, float]) -> float:
        return float(self.wanted[self.top(weights, 10)].sum())


def collect(data_sets: dict[str, list], vectors: Path) -> list[Case]:
    """Compute every signal for every query, with the code that retrieval uses."""
    cases = []
    with MemoryService(embeddings=Recorded(vectors, "recorded")) as service:
        store = engine_of(service).runtime.store
        for data_set, samples in data_sets.items():
            for sample in samples:
                corpora.memorize(service, sample)
                scope = Filter.exactly({"user_id": sample.id})
                queries = [(q.question, set(q.evidence)) for q in sample.qa_pairs]
                queries += [(text, set()) for text in corpora.unrelated_queries()]
                with viewing(store.index(scope), scope) as view:
                    ids = [view.corpus.item(row).message_ids[0] for row in range(len(view.corpus))]
                    for text, wanted in queries:
                        _, _, evidence = read_evidence(
                            view,
                            text,
                            store.embedder.query(text),
                            store.embedder.calibration,
                            corpora.asked_at(sample),
                        )
                        shares = np.isin(ids, list(wanted)) / max(len(wanted), 1)
                        cases.append(Case(data_set, sample.id, evidence, shares))
    return cases


def newton(derivatives, start: np.ndarray, steps: int) -> np.ndarray:
    """Minimise a convex loss, with a ridge penalty, by damped Newton steps."""
    weights = start
    for _ in range(steps):
        gradient, curvature = derivatives(weights)
        step = np.linalg.solve(
            curvature + 2 * RIDGE * np.eye(len(weights)), gradient + 2 * RIDGE * weights
        )
        weights = weights - step / max(1, np.abs(step).max())
    return weights


def fit_signals(cases: list[Case], start: dict[str, float], steps: int) -> dict[str, float]:
    """Minimise the cross-entropy between a softmax over a conversation and the evidence."""
    matrices = [case.matrix(list(start)) for case in cases]

    def derivatives(weights):
        gradient, curvature = 0, 0
        for case, matrix in zip(cases, matrices, strict=True):
            scores = matrix @ weights.astype(np.float32)
            shares = np.exp(scores - scores.max())
            shares /= shares.sum()
            mean = shares @ matrix
            gradient += mean - case.wanted.astype(np.float32) @ matrix
            curvature += (matrix.T * shares) @ matrix - np.outer(mean, mean)
        return gradient, curvature

    fitted = newton(derivatives, np.array(list(start.values())), steps)
    return dict(zip(start, fitted.tolist(), strict=True))


def held_out_recall(cases: list[Case], weights: dict[str, float]) -> dict[str, float]:
    """Recall@10 by data set, and the loss, with each conversation held out of the fit."""
    recalls: dict[str, list[float]] = {}
    losses = []
    for name in dict.fromkeys(case.conversation for case in cases):
        fitted = fit_signals([case for case in cases if case.conversation != name], weights, 2)
        for case in cases:
            if case.conversation == name:
                recalls.setdefault(case.data_set, []).append(case.recall(fitted))
                losses.append(case.loss(fitted))
    return {name: float(np.mean(values)) for name, values in (recalls | {"loss": losses}).items()}


def ablate(cases: list[Case], weights: dict[str, float], groups: dict[str, str]) -> None:
    """Refit without each group of signals, and show the held-out recall."""
    for label, dropped in groups.items():
        start = {name: w for name, w in weights.items() if name not in dropped.split()}
        show(f"  without {label}", held_out_recall(cases, fit_signals(cases, start, 3)))


def fit_confidence(cases: list[Case], weights: dict[str, float]) -> dict[str, float]:
    """Fit a logistic model of whether any evidence is among the first three results."""
    tops = [case.top(weights, relevance.JUDGED_ROWS) for case in cases]
    rows = [relevance.match_strength(c.evidence, top) for c, top in zip(cases, tops, strict=True)]
    inputs = np.array([list(row.values()) for row in rows])
    found = np.array([case.wanted[top].any() for case, top in zip(cases, tops, strict=True)])

    def derivatives(coefficients):
        chance = 1 / (1 + np.exp(-inputs @ coefficients))
        return (chance - found) @ inputs, (inputs.T * chance * (1 - chance)) @ inputs

    fitted = newton(derivatives, np.zeros(inputs.shape[1]), NEWTON_STEPS)
    chance = 1 / (1 + np.exp(-inputs @ fitted))
    answerable = np.array([case.wanted.any() for case in cases])
    for floor in (0.2, 0.3, 0.5):
        print(
            f"confidence from {floor}: {(chance[found] >= floor).mean():.3f} of found, "
            f"{(chance[answerable & ~found] >= floor).mean():.3f} of missed, "
            f"{(chance[~answerable] >= floor).mean():.3f} of unrelated queries"
        )
    return dict(zip(rows[0], fitted.tolist(), strict=True))


def show(label: str, recalls: dict[str, float]) -> None:
    print(f"{label:36}", "  ".join(f"{name} {value:.3f}" for name, value in recalls.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", required=True, help="a file in LoCoMo's format")
    parser.add_argument("--keep", type=Path, default=".bench", help="where vectors are kept")
    parser.add_argument("--ablate", choices=["groups", "signals"], help="refit without each")
    parser.add_argument("--write", action="store_true", help="replace the package's weights")
    arguments = parser.parse_args()

    data_sets = {"locomo": corpora.locomo(arguments.locomo)}
    data_sets |= {language: corpora.chats(language) for language in ("en", "zh")}
    everything = collect(data_sets, arguments.keep / VECTORS)
    cases = [case for case in everything if case.wanted.any()]
    names = sorted({name for case in cases for name in case.evidence.signals})
    weights = fit_signals(cases, dict.fromkeys(names, 0.0), NEWTON_STEPS)

    for label, using in (("keywords alone", {"keywords": 1}), ("fitted on all", weights)):
        recalls = {
            d: np.mean([c.recall(using) for c in cases if c.data_set == d]) for d in data_sets
        }
        show(label, recalls)
    show("leaving one conversation out", held_out_recall(cases, weights))
    if arguments.ablate:
        ablate(cases, weights, GROUPS if arguments.ablate == "groups" else {n: n for n in names})

    fitted = {"signals": weights, "confidence": fit_confidence(everything, weights)}
    rounded = {part: {n: round(w, 3) for n, w in values.items()} for part, values in fitted.items()}
    if arguments.write:
        target = files("langchain_memu.ranking") / "weights.json"
        target.write_text(json.dumps(rounded, indent=2) + "\n")


if __name__ == "__main__":
    main()
