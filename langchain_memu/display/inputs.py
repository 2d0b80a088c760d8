"""The fields of results that the figures read, validated when a `show_` function is called."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, model_validator

from langchain_memu.domain.errors import InputError, validating

T = TypeVar("T")
Number = Annotated[float, Field(allow_inf_nan=False)]


def parse(kind: type[T], given: object, usage: str) -> T:
    """Check `given`, raising an `InputError` that begins with how the function is used."""
    with validating(InputError, usage):
        return TypeAdapter(kind).validate_python(given)


class Stage(BaseModel):
    """A line of the trace."""

    name: str
    round: int
    milliseconds: Annotated[Number, Field(ge=0)]
    model_calls: int
    tokens: int
    decision: str


class Traced(BaseModel):
    """A retrieval, for its trace."""

    original_query: str = ""
    trace: Annotated[list[Stage], Field(min_length=1)]


class Ranked(BaseModel):
    """A record of any layer. Listed records have no score."""

    score: Number | None = None
    reason: str | None = None


class Category(Ranked):
    """A topic."""

    name: str
    summary: str


class Item(Ranked):
    """A message, passage or fact."""

    summary: str
    memory_type: str
    said_at: str
    speaker: str | None = None
    happened_at: str | None = None
    superseded_at: str | None = None
    resource_id: str = ""
    categories: list[str] = []
    reinforcement_count: int = 1
    outdated: bool = False
    signals: dict[str, Number] | None = None

    @property
    def notes(self) -> list[str]:
        """What there is to say of the item besides its text and who said it when."""
        notes = [self.memory_type] * (self.memory_type != "message")
        notes += [f"dated {self.happened_at}"] * bool(self.happened_at)
        notes += [f"said {self.reinforcement_count} times"] * (self.reinforcement_count > 1)
        return notes


class Resource(Ranked):
    """A source."""

    id: str
    modality: str
    caption: str
    excerpt: str
    conversation_id: str | None = None
    url: str | None = None


class Layers(BaseModel):
    """What `retrieve` or `memorize` returned, or any lists of records."""

    needs_retrieval: bool = True
    original_query: str | None = None
    rewritten_query: str | None = None
    next_step_query: str | None = None
    categories: list[Category] = []
    items: list[Item] = []
    resources: list[Resource] = []
    resource: Resource | None = None
    trace: list[Stage] = []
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
