"""Summing up answers and verdicts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from langchain_memu.domain.errors import InputError
from langchain_memu.evaluation.answers import declines, token_f1
from langchain_memu.evaluation.checks import check_results

Row = Mapping[str, Any]


def compute_metrics(
    results: Iterable[Row], verdicts: Iterable[Row] | None = None
) -> dict[str, Any]:
    """Score the results of `run_eval`, with the verdicts of `batch_judge` if there are any.

    Returns:
        `overall`, `answerable` (without the questions that should be declined) and `by_type`,
        which has an entry for each question type. Each holds `count`, `judge_score`, `f1`,
        `failed`, `unjudged`, mean `context_tokens`, and the `p50` and `p95` of `retrieval_ms` and
        `latency_ms`. Failed and unjudged questions count as wrong. What is not known is `None`.

    Example:
        metrics = compute_metrics(results, batch_judge(results, llm=get_client()))
        metrics["overall"]["judge_score"]
    """
    rows = [result | {"f1": _f1(result), "verdict": None} for result in check_results(results)]
    if verdicts is not None:
        verdicts = list(verdicts)
        if [_ids(verdict) for verdict in verdicts] != [_ids(row) for row in rows]:
            raise InputError("The verdicts are not of these results. Pass batch_judge(results).")
        rows = [row | {"verdict": verdict} for row, verdict in zip(rows, verdicts, strict=True)]
    return {
        "overall": _summary(rows),
        "answerable": _summary([row for row in rows if not row.get("unanswerable")]),
        "by_type": by_type(rows, _summary),
    }


def by_type(rows: Sequence[Row], summary: Callable[[Sequence[Row]], Any]) -> dict[str, Any]:
    """Sum up the rows of each question type."""
    kinds = sorted({row["question_type"] for row in rows})
    return {kind: summary([row for row in rows if row["question_type"] == kind]) for kind in kinds}


def percentiles(rows: Sequence[Row], field: str) -> dict[str, float] | None:
    """Return the median and the 95th percentile of a field, over the rows that have it."""
    if not (values := _known(rows, field)):
        return None
    return dict(zip(("p50", "p95"), np.percentile(values, [50, 95]).tolist(), strict=True))


def _summary(rows: Sequence[Row]) -> dict[str, Any]:
    verdicts = _known(rows, "verdict")
    return {
        "count": len(rows),
        "judge_score": _mean([verdict["correct"] for verdict in verdicts]),
        "f1": _mean(_known(rows, "f1")),
        "failed": sum(bool(row.get("error")) for row in rows),
        "unjudged": sum(bool(verdict.get("error")) for verdict in verdicts),
        "context_tokens": _mean(_known(rows, "context_tokens")),
        "retrieval_ms": percentiles(rows, "retrieval_ms"),
        "latency_ms": percentiles(rows, "latency_ms"),
    }


def _f1(result: Row) -> float:
    if result.get("error"):
        return 0.0
    prediction, truth = result["prediction"], result["ground_truth"]
    if result.get("unanswerable"):
        # Overlap with the wording of one refusal would mean nothing.
        return float(declines(prediction) or token_f1(prediction, truth) == 1)
    return token_f1(prediction, truth)


def _ids(row: object) -> tuple[str, str] | None:
    if not isinstance(row, Mapping):
        return None
    return str(row.get("sample_id")), str(row.get("question_id"))


def _known(rows: Sequence[Row], field: str) -> list[Any]:
    return [row[field] for row in rows if row.get(field) is not None]


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
