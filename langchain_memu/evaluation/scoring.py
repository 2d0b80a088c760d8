"""Scoring answers: token F1 against the reference, and the summary of a run."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter

from langchain_memu.domain.errors import InputError
from langchain_memu.domain.text import CJK
from langchain_memu.evaluation.datasets.samples import Text, checked

QuestionRow = Mapping[str, Any]

_TOKEN = re.compile(rf"[{CJK}]|[^\s{CJK}]+")
_ARTICLES = frozenset(["a", "an", "the"])
_THOUGHT = re.compile(r"\A\s*<(think(?:ing)?)>.*?(?:</\1>|\Z)\s*", re.DOTALL)
# These match an answer's tokens, which have no capitals, punctuation or articles.
_DECLINING = (
    r"(?:i )?(?:do not|dont) (?:know|remember|recall)"
    r"|(?:i )?(?:do not|dont) have (?:that |this |enough |any )?information"
    r"|(?:it is |its |that is |this is )?(?:not|never) (?:mentioned|known|stated|specified)"
    r"|(?:does not|doesnt|did not|didnt) (?:mention|say|specify)"
    r"|(?:no|not enough|insufficient) (?:information|mention)(?: available)?"
    r"|(?:i )?(?:cannot|cant|can not) (?:answer|tell|determine|be determined)|unknown"
    r"|(?:我 )?不 (?:知 道|清 楚|记 得)|(?:没 有|未|没) 提 (?:到|及|过)|无 法 (?:回 答|确 定)"
    r"|没 有 (?:相 关 )?信 息"
)
_DECLINES = re.compile(rf"(?<!\S)(?:{_DECLINING})(?!\S)")
_ONLY_DECLINES = re.compile(rf"(?:sorry |抱 歉 )?(?:{_DECLINING})(?: in (?:conversation|context))?")


class _ScorableResult(BaseModel):
    model_config = ConfigDict(extra="allow")

    sample_id: Text
    question_id: Text
    question_type: Text
    question: Text
    ground_truth: Text
    prediction: Text


_RESULTS = TypeAdapter(list[_ScorableResult])


def check_results(results: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Return the results as a list, if each has the fields that scoring needs."""
    return [result.model_dump() for result in checked(_RESULTS, results, "In the results")]


def compute_metrics(
    results: Iterable[QuestionRow], verdicts: Iterable[QuestionRow] | None = None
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


def by_type(
    rows: Sequence[QuestionRow], summary: Callable[[Sequence[QuestionRow]], Any]
) -> dict[str, Any]:
    """Sum up the rows of each question type."""
    kinds = sorted({row["question_type"] for row in rows})
    return {kind: summary([row for row in rows if row["question_type"] == kind]) for kind in kinds}


def percentiles(rows: Sequence[QuestionRow], field: str) -> dict[str, float] | None:
    """Return the median and the 95th percentile of a field, over the rows that have it."""
    if not (values := _values_of(rows, field)):
        return None
    return dict(zip(("p50", "p95"), np.percentile(values, [50, 95]).tolist(), strict=True))


def _summary(rows: Sequence[QuestionRow]) -> dict[str, Any]:
    verdicts = _values_of(rows, "verdict")
    return {
        "count": len(rows),
        "judge_score": _mean([verdict["correct"] for verdict in verdicts]),
        "f1": _mean(_values_of(rows, "f1")),
        "failed": sum(bool(row.get("error")) for row in rows),
        "unjudged": sum(bool(verdict.get("error")) for verdict in verdicts),
        "context_tokens": _mean(_values_of(rows, "context_tokens")),
        "retrieval_ms": percentiles(rows, "retrieval_ms"),
        "latency_ms": percentiles(rows, "latency_ms"),
    }


def _f1(result: QuestionRow) -> float:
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


def _values_of(rows: Sequence[QuestionRow], field: str) -> list[Any]:
    return [row[field] for row in rows if row.get(field) is not None]


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def tokens(text: str) -> list[str]:
    """Split as SQuAD does, with Chinese, Japanese and Korean by character."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    bare = "".join(
        character
        for character in folded
        if character not in string.punctuation and unicodedata.category(character)[0] != "P"
    )
    return [token for token in _TOKEN.findall(bare) if token not in _ARTICLES]


def token_f1(prediction: str, truth: str) -> float:
    """Return the harmonic mean of token precision and recall."""
    predicted, wanted = Counter(tokens(prediction)), Counter(tokens(truth))
    if not wanted:
        # An answer such as "A" or "?" has no tokens, and an empty reply must not match it.
        return float(prediction.strip().casefold() == truth.strip().casefold() != "")
    return 2 * (predicted & wanted).total() / (predicted.total() + wanted.total())


def declines(prediction: str) -> bool:
    """Tell whether an answer holds one of the usual phrases for not knowing."""
    return bool(_DECLINES.search(" ".join(tokens(prediction))))


def only_declines(prediction: str) -> bool:
    """Tell whether an answer is such a phrase and nothing else."""
    return bool(_ONLY_DECLINES.fullmatch(" ".join(tokens(prediction))))


def without_thoughts(reply: str) -> str:
    """Drop a reasoning model's opening `<think>` block, which is not part of its answer."""
    return _THOUGHT.sub("", reply)
