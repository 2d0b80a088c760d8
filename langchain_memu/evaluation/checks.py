"""Checks on the arguments that the harness's functions share."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter

from langchain_memu.domain import limits
from langchain_memu.domain.errors import ConfigError, InputError
from langchain_memu.evaluation.fields import Text, checked, require_unique
from langchain_memu.evaluation.samples import Sample

MOST_TOKENS = 10**9


def check_count(value: object, name: str, most: int = limits.TOP_K) -> int:
    """Return `value` if it is a whole number from 1 to `most`."""
    if isinstance(value, bool) or not isinstance(value, int) or not 1 <= value <= most:
        raise ConfigError(f"{name} must be a whole number from 1 to {most:,}, not {value!r:.40}.")
    return value


def check_samples(given: Iterable[Sample]) -> list[Sample]:
    """Return the samples as a list, if every question can be told from the others."""
    samples = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(sample, Sample) for sample in samples):
        raise InputError("samples must be a list of Sample, such as load_dataset returns.")
    require_unique((sample.id for sample in samples), "The sample id")
    for sample in samples:
        require_unique((qa.id for qa in sample.qa_pairs), f"In {sample.id}, the question id")
    return samples


class _Answered(BaseModel):
    model_config = ConfigDict(extra="allow")

    sample_id: Text
    question_id: Text
    question_type: Text
    question: Text
    ground_truth: Text
    prediction: Text


_RESULTS = TypeAdapter(list[_Answered])


def check_results(results: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Return the results as a list, if each has the fields that scoring needs."""
    return [result.model_dump() for result in checked(_RESULTS, results, "In the results")]
