"""The fields of results that the figures read, validated when a `show_` function is called."""

import json
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, model_validator

from langchain_memu.domain.errors import InputError, validating
from langchain_memu.domain.results import (
    CategoryResult,
    ItemResult,
    Number,
    ResourceResult,
    Result,
    TraceStep,
)

T = TypeVar("T")


def parse(kind: type[T], given: object, usage: str) -> T:
    """Check `given`, raising an `InputError` that begins with how the function is used."""
    with validating(InputError, usage):
        return TypeAdapter(kind).validate_python(given)


class Traced(BaseModel):
    """A retrieval, for its trace."""

    original_query: str = ""
    trace: Annotated[list[TraceStep], Field(min_length=1)]


def item_notes(item: ItemResult) -> list[str]:
    """Return what there is to say of an item besides its text and who said it when."""
    notes = [item.memory_type] * (item.memory_type != "message")
    notes += [f"dated {item.happened_at}"] * bool(item.happened_at)
    notes += [f"said {item.reinforcement_count} times"] * (item.reinforcement_count > 1)
    notes += [f"expires {item.expires_at[:10]}"] if item.expires_at else []
    return notes + [f"forgetting it restores: {fact.summary}" for fact in item.restores or ()]


def metadata_notes(item: ItemResult) -> list[str]:
    """Return each metadata key with its value. They can be long, so they go after other notes."""
    return [f"{k}={json.dumps(value, ensure_ascii=False)}" for k, value in item.metadata.items()]


def shared_notes(record: Result) -> list[str]:
    """Return where a record is from, if that is a shared scope."""
    scope = record.scope if isinstance(record, ItemResult | ResourceResult) else {}
    note = f"shared from {' '.join(scope.values())}" if scope else "shared"
    return [note] * bool(record.shared)


class AnyResult(BaseModel):
    """What `retrieve` or `memorize` returned, or any lists of records."""

    needs_retrieval: bool = True
    original_query: str | None = None
    rewritten_query: str | None = None
    next_step_query: str | None = None
    profile: list[ItemResult] = []
    categories: list[CategoryResult] = []
    items: list[ItemResult] = []
    resources: list[ResourceResult] = []
    resource: ResourceResult | None = None
    trace: list[TraceStep] = []
    warnings: list[str] = []


class Breakdown(BaseModel):
    """A smart-filter score's factors and their weights, under the same names."""

    weights: dict[str, Number]
    values: dict[str, Number]

    @model_validator(mode="before")
    @classmethod
    def _gather_values(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and isinstance(weights := given.get("weights"), dict)):
            return given
        values = {name: given.get("time_factor" if name == "time" else name) for name in weights}
        return {"weights": weights, "values": values}


class Pair(BaseModel):
    """A result of the smart filter."""

    query: str
    response: str
    composite_score: Number
    score_breakdown: Breakdown


class Interval(BaseModel):
    """A mean, and the ends of its 95% interval."""

    mean: Number
    low: Number
    high: Number


class Metrics(BaseModel):
    """What `compute_metrics` or `evaluate_retrieval` returned."""

    overall: dict[str, Any]
    answerable: dict[str, Any] | None = None
    by_type: dict[str, dict[str, Any]] = {}
