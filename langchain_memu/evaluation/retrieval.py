"""Measuring whether a memory finds the evidence, with no chat model."""

import math
import time
from collections.abc import Iterable, Sequence, Set
from functools import partial
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from langchain_memu.domain.errors import ConfigError, InputError
from langchain_memu.domain.limits import TOP_K, check_count
from langchain_memu.evaluation.datasets.samples import QAPair, Sample, check_samples
from langchain_memu.evaluation.jobs import describe_failure, warn_if_all_failed
from langchain_memu.evaluation.memories.base import BaseMemory, check_memory, feed
from langchain_memu.evaluation.scoring import QuestionRow, by_type, percentiles

_RESAMPLES = 2000


def evaluate_retrieval(
    samples: Iterable[Sample],
    memory: BaseMemory,
    *,
    k: int | Sequence[int] = 10,
    progress: bool = True,
) -> dict[str, Any]:
    """Measure how much of each question's evidence is among the first `k` messages returned.

    It counts messages, not items: an item that covers five messages takes five of the places.
    Questions that should be declined, or that have no evidence, are skipped.

    Args:
        samples: From `load_dataset`.
        memory: A memory that has `search`.
        k: One cut-off or several. Each question is searched once, for the largest.
        progress: Whether to show a progress bar.

    Returns:
        `overall`, `by_type`, the number `skipped`, and `questions` with each one's scores.
        A summary holds `count`, `failed`, `retrieval_ms`, and `recall@k`, `mrr@k` and `ndcg@k`,
        each as `mean` with the `low` and `high` ends of its 95% bootstrap interval.

    Example:
        evaluate_retrieval(samples, ServiceMemory())["overall"]["recall@10"]["mean"]
    """
    samples, memory = check_samples(samples), check_memory(memory)
    given = k if isinstance(k, Sequence) and k else [k]
    cutoffs = sorted({check_count("k", cutoff, 1, TOP_K) for cutoff in given})
    asked = [[qa for qa in s.qa_pairs if qa.evidence and not qa.unanswerable] for s in samples]
    if not (total := sum(map(len, asked))):
        raise InputError("No question has evidence labels, so retrieval cannot be measured.")
    rows = []
    with tqdm(total=total, desc="Retrieving", unit="question", disable=not progress) as bar:
        for sample, questions in zip(samples, asked, strict=True):
            if questions:
                memory.reset()
                feed(memory, sample)
            for qa in questions:
                rows.append({"sample_id": sample.id, **_measure_question(memory, qa, cutoffs)})
                bar.update()
    warn_if_all_failed([row["error"] for row in rows])
    summary = partial(_summary, [key for key in rows[0] if "@" in key])
    return {
        "overall": summary(rows),
        "by_type": by_type(rows, summary),
        "skipped": sum(len(sample.qa_pairs) for sample in samples) - total,
        "questions": rows,
    }


def _measure_question(memory: BaseMemory, qa: QAPair, cutoffs: list[int]) -> dict[str, Any]:
    started, problem = time.perf_counter(), None
    try:
        found = _message_ids(memory.search(qa.question, cutoffs[-1]))[: cutoffs[-1]]
    except Exception as error:  # noqa: BLE001
        found, problem = [], describe_failure(error, None)
    row = {
        "question_id": qa.id,
        "question_type": qa.question_type,
        "evidence": list(qa.evidence),
        "found": found,
        "error": problem,
        "retrieval_ms": None if problem else (time.perf_counter() - started) * 1000,
    }
    for k in cutoffs:
        row |= {f"{name}@{k}": v for name, v in _scores(found, set(qa.evidence), k).items()}
    return row


def _message_ids(items: Iterable[Iterable[str]]) -> list[str | None]:
    """List each message once. An item that names none still takes a place."""
    found: list[str | None] = []
    seen: set[str] = set()
    for item in items:
        ids = [item] if isinstance(item, str) else list(item)
        if not all(isinstance(id_, str) for id_ in ids):
            raise ConfigError("search must return a list of message ids for each item.")
        found += [id_ for id_ in dict.fromkeys(ids) if id_ not in seen] if ids else [None]
        seen.update(ids)
    return found


def _scores(found: Sequence[str | None], evidence: Set[str], k: int) -> dict[str, float]:
    ranks = [rank for rank, id_ in enumerate(found[:k], 1) if id_ in evidence]
    return {
        "recall": len(ranks) / len(evidence),
        "mrr": 1 / ranks[0] if ranks else 0.0,
        "ndcg": _gain(ranks) / _gain(range(1, min(len(evidence), k) + 1)),
    }


def _gain(ranks: Iterable[int]) -> float:
    return sum(1 / math.log2(rank + 1) for rank in ranks)


def _summary(names: list[str], rows: Sequence[QuestionRow]) -> dict[str, Any]:
    scores = np.array([[row[name] for name in names] for row in rows])
    random = np.random.default_rng(0)
    means = [scores[random.integers(len(rows), size=len(rows))].mean(0) for _ in range(_RESAMPLES)]
    columns = np.vstack([scores.mean(0), np.percentile(means, [2.5, 97.5], axis=0)]).T.tolist()
    return {
        "count": len(rows),
        "failed": sum(row["error"] is not None for row in rows),
        "retrieval_ms": percentiles(rows, "retrieval_ms"),
        **{
            name: {"mean": mean, "low": low, "high": high}
            for name, (mean, low, high) in zip(names, columns, strict=True)
        },
    }
