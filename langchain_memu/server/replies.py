"""The responses, as OpenAPI describes them."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict, with_config

from langchain_memu.display.figure import Figure
from langchain_memu.domain.metadata import Metadata
from langchain_memu.retrieve import nodes


class Reply(BaseModel):
    """Base of the responses, which pass on every key that the Python call returns."""

    model_config = ConfigDict(extra="allow")


class Problem(Reply):
    """What went wrong."""

    detail: str


class Added(Reply):
    """The new pair's id."""

    memory_id: str


class NotAdded(Reply):
    """The redact hook left nothing of the question or the answer, so no pair was stored."""

    memory_id: None


class Pair(Added):
    """A question and its answer. `user_id` is null on a pair that another user shared."""

    user_id: str | None
    query: str
    response: str
    agent_name: str | None
    expert_verified: bool
    expert_corrected: bool
    quality_score: float
    created_at: str
    shared: bool


class Breakdown(Reply):
    """The terms of a composite score, and their weights."""

    similarity: float
    time_factor: float
    quality: float
    weights: dict[str, float]


class ScoredPair(Pair):
    """A pair and its scores."""

    similarity_score: float
    time_score: float
    composite_score: float
    score_breakdown: Breakdown


class Memories(Reply):
    """Pairs, best first."""

    memories: list[ScoredPair]


class Item(Reply):
    """A message, passage or fact, with the keys that `retrieve` gives an item."""

    id: str
    memory_type: str
    summary: str
    metadata: Metadata


@with_config(extra="allow")
class Context(nodes.Context):
    """What was recalled, best first, and under `block` the same as text for a prompt."""

    block: str


class Listed(Reply):
    """One page of a list, and the length of the whole."""

    results: list[dict[str, Any]]
    total: int


class Owners(Reply):
    """One page of the sorted ids of those who have anything stored, and how many there are."""

    results: list[str]
    total: int


class Removed(Reply):
    """How many items, pairs and store entries were removed."""

    removed: int


def figures(result: object, **drawers: Callable[[Any], Figure]) -> dict[str, Any]:
    """Return the `figures` of a reply: each picture of `result`, and the same in words."""
    drawn = {name: draw(result) for name, draw in drawers.items()}
    return {"figures": {n: {"svg": one.markup, "text": repr(one)} for n, one in drawn.items()}}
