"""Fit the model that fills a token budget, on the lives.

python -m benchmarks.fit_usefulness --prefeval FILE
"""

import argparse
import json
import os
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks import lives
from benchmarks.embedders import VECTORS, Recorded
from benchmarks.fit_classifiers import fit_statements
from langchain_memu import MemoryService
from langchain_memu.domain.scope import Filter
from langchain_memu.engine import engine_of
from langchain_memu.ranking import statements
from langchain_memu.ranking.classifier import Classifier
from langchain_memu.ranking.usefulness import REQUEST_TYPES, request_types, usefulness_signals
from langchain_memu.retrieve.scoring import score
from langchain_memu.retrieve.selection import find_candidates

FOLDS = 4
REGULARISATION = 1.0
# A request type's own weights are held closer to zero than the weights that all types share.
OWN_SHARE = 0.7


@dataclass
class Cases:
    """The candidates of every request of one life."""

    names: list[str]
    inputs: np.ndarray
    types: np.ndarray
    is_needed: np.ndarray


def held_out_classifiers(everyone: list[lives.Life]) -> list[AbstractContextManager]:
    """For each life, a patch that swaps in a statement classifier which has not seen it."""
    models = [
        Classifier(fit_statements([life for n, life in enumerate(everyone) if n % FOLDS != fold]))
        for fold in range(FOLDS)
    ]
    return [
        patch.object(statements, "shipped", lambda _, model=models[n % FOLDS]: model)
        for n in range(len(everyone))
    ]


def collect(service: MemoryService, life: lives.Life) -> Cases:
    """Compute the model's inputs with the code that retrieval uses. The life must be stored."""
    runtime, scope, rows_of = engine_of(service).runtime, Filter.exactly(life.user), []
    embedder, config = runtime.store.embedder, runtime.retrieve_config.item
    with runtime.viewing(scope) as view:
        for request in life.requests:
            text = request["request"]
            scored = score(view, text, embedder.query(text), embedder.calibration, life.now, config)
            parts, found = find_candidates(view, scored, view.visible)
            inputs = usefulness_signals(
                found, text, scored.query, scored.confidence, life.now.date()
            )
            table = view.statements.parts
            texts = [view.statements.of(table.row.values[p]).quote([table.all[p]]) for p in parts]
            needed = [any(phrase in said for phrase in request["needs"]) for said in texts]
            types = np.tile(request_types(text), (len(parts), 1))
            rows_of.append((np.array(list(inputs.values())).T, types, needed))
    return Cases(list(inputs), *map(np.concatenate, zip(*rows_of, strict=True)))


def fit(cases: list[Cases]) -> dict[str, list[float]]:
    """Return each signal's weight for each type of request."""
    inputs = np.concatenate([case.inputs for case in cases])
    types = np.concatenate([case.types for case in cases])
    gates = np.column_stack([np.ones(len(types), "f"), OWN_SHARE * types])
    matrix = (inputs[:, :, None] * gates[:, None, :]).reshape(len(inputs), -1)
    model = LogisticRegression(C=REGULARISATION, fit_intercept=False, solver="newton-cholesky")
    model.fit(matrix, np.concatenate([case.is_needed for case in cases]))
    table = model.coef_.reshape(-1, 1 + len(REQUEST_TYPES))
    weights = (table[:, :1] + OWN_SHARE * table[:, 1:]).astype(float).round(2)
    return dict(zip(cases[0].names, weights.tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefeval", default=os.environ.get("PREFEVAL_FILE"), help="for padding")
    parser.add_argument("--keep", type=Path, default=".bench", help="where vectors are kept")
    arguments = parser.parse_args()
    cases, everyone = [], lives.load(arguments.prefeval)
    with MemoryService(embeddings=Recorded(arguments.keep / VECTORS, "recorded")) as service:
        # Trained on a life, the classifier would look surer than it is on a real user.
        for life, held_out in zip(everyone, held_out_classifiers(everyone), strict=True):
            with held_out:
                life.store_in(service)
                cases.append(collect(service, life))
    lines = ",\n".join(f"  {json.dumps(name)}: {row}" for name, row in fit(cases).items())
    (files("langchain_memu.ranking") / "usefulness.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
