"""Fit the ranking's weights, and check them on histories that are left out of the fit.

python -m benchmarks.fit_ranking --locomo FILE --prefeval FILE --longmemeval FILE [--write]
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import numpy as np

from benchmarks import corpora
from benchmarks.bench import print_table
from benchmarks.embedders import VECTORS
from benchmarks.ranking_cases import Case, collect
from langchain_memu.ranking import relevance
from langchain_memu.ranking.kinds import KINDS

FOLDS = 7
NEWTON_STEPS = 12
RIDGE = 0.02
CONFIDENCE_RIDGE = 0.1
# How hard each kind's weights are drawn to the mean of all, which fills in what its data lacks.
POOLING = 1.0
# A signal keeps its sign, so that no quirk of a data set can make a match count against an item.
LOWERING = ("by_assistant", "only_asks", "other_speaker", "very_long")
LEAST_WEIGHT = 0.1
# PrefEval's statements were placed with no reply after them, so it must not set this weight.
HIDDEN = {"PrefEval": ["reply_matches"]}
# A data set counts by the square root of its size. One of this size counts 1 for each query.
USUAL_SIZE = 300
# Signals overlap, so one alone is often missed less than its group is.
GROUPS = {
    "neighbours": "keywords_nearby answers_by_keywords answers_by_meaning continues_topic "
    "reply_matches",
    "the conversation day": "sitting_keywords sitting_meaning first_mention new_in_sitting",
    "dates": "said_within said_near speaks_of_date",
    "speakers": "other_speaker by_assistant by_assistant_as_asked",
    "the kind of answer": "gives_time gives_name gives_number",
    "priors": "only_asks about_self substance very_long",
}


class Fit:
    """Minimises the cross-entropy between a softmax over a history and the evidence.

    Weights have a row for each kind and a column for each signal.
    """

    def __init__(self, cases: list[Case], names: list[str]) -> None:
        self.cases, self.names = [case for case in cases if case.wanted.any()], names
        self.signs = np.array([-1 if name in LOWERING else 1 for name in names], "f")
        self.matrices = [
            case.matrix(names) * self.signs * ~np.isin(names, HIDDEN.get(case.data_set, []))
            for case in self.cases
        ]
        sizes = Counter(case.data_set for case in self.cases)
        self.counts = np.array([(USUAL_SIZE / sizes[c.data_set]) ** 0.5 for c in self.cases])
        spread = POOLING * (np.eye(len(KINDS)) - 1 / len(KINDS))
        self.penalty = 2 * np.kron(spread + RIDGE * np.eye(len(KINDS)), np.eye(len(names)))
        self.weights = self._solve(np.tile(self.signs, (len(KINDS), 1)), NEWTON_STEPS)

    def held_out(self, cases: list[Case]) -> list[np.ndarray]:
        """Score each case with weights that were fitted without its history."""
        folds = [self._solve(self.weights, 3, without=fold) for fold in range(FOLDS)]
        return [c.matrix(self.names) @ (c.shares @ folds[c.history % FOLDS]) for c in cases]

    def _solve(self, start: np.ndarray, steps: int, without: int | None = None) -> np.ndarray:
        used = [n for n, case in enumerate(self.cases) if case.history % FOLDS != without]
        sizes = (start * self.signs).ravel().astype(float)
        for _ in range(steps):
            step = bounded_step(*self._derivatives(sizes, used), LEAST_WEIGHT - sizes)
            sizes = sizes + step / max(1, np.abs(step).max())
        return sizes.reshape(start.shape) * self.signs

    def _derivatives(self, sizes: np.ndarray, used: list[int]) -> tuple[np.ndarray, np.ndarray]:
        shares = np.array([self.cases[n].shares for n in used])
        gradients, curvatures = [], []
        for n, weights in zip(used, shares @ sizes.reshape(len(KINDS), -1), strict=True):
            matrix = self.matrices[n]
            scores = matrix @ weights.astype("f")
            chances = np.exp(scores - scores.max())
            chances /= chances.sum()
            mean = chances @ matrix
            gradients.append(mean - self.cases[n].wanted @ matrix)
            curvatures.append((matrix.T * chances) @ matrix - np.outer(mean, mean))
        counted = shares * self.counts[used, None]
        curvature = np.einsum("na,nb,nij->aibj", counted, shares, curvatures, optimize=True)
        gradient = (counted.T @ gradients).ravel() + self.penalty @ sizes
        return gradient, curvature.reshape(self.penalty.shape) + self.penalty


def bounded_step(gradient: np.ndarray, curvature: np.ndarray, least: np.ndarray) -> np.ndarray:
    """The Newton step that is nowhere below `least`, found by coordinate descent."""
    step, slope = np.zeros_like(gradient), gradient.copy()
    for _ in range(100):
        for n in range(len(step)):
            change = max(step[n] - slope[n] / curvature[n, n], least[n]) - step[n]
            step[n] += change
            slope += change * curvature[n]
    return step


def fit_confidence(cases: list[Case], scores: list[np.ndarray]) -> dict[str, float]:
    """Fit a logistic model of whether any evidence is among the first three results."""
    tops = [case.top(s, relevance.JUDGED_ROWS) for case, s in zip(cases, scores, strict=True)]
    rows = [relevance.match_strength(c.evidence, top) for c, top in zip(cases, tops, strict=True)]
    inputs = np.array([list(row.values()) for row in rows])
    found = np.array([case.wanted[top].any() for case, top in zip(cases, tops, strict=True)])
    fitted, penalty = np.zeros(inputs.shape[1]), 2 * CONFIDENCE_RIDGE * np.eye(inputs.shape[1])
    for _ in range(NEWTON_STEPS):
        chance = 1 / (1 + np.exp(-inputs @ fitted))
        curvature = (inputs.T * chance * (1 - chance)) @ inputs + penalty
        fitted -= np.linalg.solve(curvature, (chance - found) @ inputs + penalty @ fitted)
    report_confidence(cases, found, 1 / (1 + np.exp(-inputs @ fitted)))
    return dict(zip(rows[0], fitted.tolist(), strict=True))


def report_confidence(cases: list[Case], found: np.ndarray, chance: np.ndarray) -> None:
    answerable = np.array([case.wanted.any() for case in cases])
    groups = (found, answerable & ~found, ~answerable)
    print_table(
        "Queries that reach a confidence",
        ["Floor", "Evidence is in the first three", "Evidence is lower", "Unrelated query"],
        ([f, *(f"{(chance[g] >= f).mean():.3f}" for g in groups)] for f in (0.2, 0.3, 0.5)),
    )
    bands = {f"{n / 5} to {(n + 1) / 5}": (chance * 5).astype(int) == n for n in range(5)}
    print_table(
        "Calibration",
        ["Confidence", "Queries", "Mean confidence", "Evidence is in the first three"],
        (
            [n, b.sum(), f"{chance[b].mean():.2f}", f"{found[b].mean():.2f}"]
            for n, b in bands.items()
        ),
    )


def report_recall(fit: Fit, ablated: dict[str, str]) -> None:
    cases = fit.cases
    sets = np.array([case.data_set for case in cases])
    sizes = Counter(sets.tolist())

    def row(label: str, scores: list[np.ndarray]) -> list[str]:
        recalls = np.array([case.recall(s) for case, s in zip(cases, scores, strict=True)])
        return [label, *(f"{recalls[sets == name].mean():.3f}" for name in sizes)]

    def rows() -> Iterator[list[str]]:
        yield row("cosine alone", [case.similarity for case in cases])
        yield row("keywords alone", [case.evidence.signals["keywords"] for case in cases])
        yield row("fitted on all", [c.matrix(fit.names) @ (c.shares @ fit.weights) for c in cases])
        yield row("history left out", fit.held_out(cases))
        for label, dropped in ablated.items():
            names = [name for name in fit.names if name not in dropped.split()]
            yield row(f"without {label}", Fit(cases, names).held_out(cases))

    print_table("Evidence recall@10", ["", *(f"{n} ({size})" for n, size in sizes.items())], rows())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    corpora.add_options(parser)
    parser.add_argument("--keep", type=Path, default=".bench", help="where vectors are kept")
    parser.add_argument("--ablate", choices=["groups", "signals"], help="refit without each")
    parser.add_argument("--write", action="store_true", help="replace the package's weights")
    arguments = parser.parse_args()
    if arguments.write and not (arguments.prefeval and arguments.longmemeval):
        parser.error("--write needs --prefeval and --longmemeval, on which most weights rest")

    locomo = corpora.locomo(arguments.locomo)
    data_sets = corpora.data_sets(locomo, arguments.prefeval, arguments.longmemeval)
    cases = collect(data_sets, arguments.keep / VECTORS)
    names = sorted({name for case in cases for name in case.evidence.signals})
    fit = Fit(cases, names)
    ablations = {"groups": GROUPS, "signals": {name: name for name in names}}
    report_recall(fit, ablations.get(arguments.ablate, {}))
    confidence = fit_confidence(cases, fit.held_out(cases))
    if arguments.write:
        columns = zip(names, fit.weights.T.round(3).tolist(), strict=True)
        fitted = {
            "signals": {name: dict(zip(KINDS, column, strict=True)) for name, column in columns},
            "confidence": {name: round(value, 3) for name, value in confidence.items()},
        }
        target = files("langchain_memu.ranking") / "weights.json"
        target.write_text(json.dumps(fitted, indent=2) + "\n")


if __name__ == "__main__":
    main()
