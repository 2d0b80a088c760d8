"""What the engine returns. The facade turns these into the dicts that users receive."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, Self

from pydantic import Field

from langchain_memu.domain.metadata import Metadata
from langchain_memu.domain.scope import Scope

Number = Annotated[float, Field(allow_inf_nan=False)]
ProfileKind = Literal["instruction", "constraint", "identity", "preference"]


@dataclass(frozen=True, kw_only=True)
class Result:
    """A record of any layer. One that was listed, and not ranked, has no score."""

    id: str = ""
    score: Number | None = None
    reason: str | None = None
    """Why a chat model chose it."""
    shared: bool | None = None
    """`True` if it is from a shared scope."""

    def with_score(self, score: float) -> Self:
        """Return a copy with another score."""
        return replace(self, score=score)


@dataclass(frozen=True, kw_only=True)
class CategoryResult(Result):
    """A topic and its summary."""

    name: str
    summary: str
    item_count: int | None = None


@dataclass(frozen=True, kw_only=True)
class ItemResult(Result):
    """A message, passage or fact. Times are in ISO 8601."""

    memory_type: str = "message"
    summary: str
    speaker: str | None = None
    said_at: str = ""
    happened_at: str | None = None
    message_ids: list[str] = field(default_factory=list)
    resource_id: str = ""
    categories: list[str] = field(default_factory=list)
    scope: Scope = field(default_factory=dict)
    reinforcement_count: int = 1
    outdated: bool = False
    metadata: Metadata = field(default_factory=dict)
    expires_at: str | None = None
    restores: "list[ItemResult] | None" = None
    """In a preview, the superseded facts that would be current again without this one."""
    signals: dict[str, Number] | None = None
    """The parts that add up to the score, if an explanation was asked for."""
    superseded_at: str | None = None
    pinned: bool | None = None
    """`None` in the results of calls that do not report it."""
    kind: ProfileKind | None = None
    """Set if it belongs to the profile."""
    quote: str | None = None
    """The words that a prompt gets, in a read with a token budget."""
    position: int | None = None
    """Its place in its conversation, likewise."""
    subject: int = 0
    """Equal for statements on one subject, such as where the user lives. Users never see it."""

    def with_score(self, score: float) -> Self:
        """Return a copy with another score, and with signals that still add up to it."""
        if self.signals is None:
            return replace(self, score=score)
        change = self.signals.get("reranker", 0) + score - (self.score or 0)
        return replace(self, score=score, signals=self.signals | {"reranker": change})


@dataclass(frozen=True, kw_only=True)
class ResourceResult(Result):
    """A conversation, document or image, with an excerpt."""

    modality: str
    conversation_id: str | None = None
    url: str | None = None
    caption: str
    excerpt: str
    said_at: str = ""
    scope: Scope = field(default_factory=dict)

    @property
    def caption_is_quoted(self) -> bool:
        """Whether the excerpt already holds the caption."""
        return self.caption.rstrip("…") in self.excerpt


@dataclass(frozen=True, kw_only=True)
class Layers:
    """The profile, and the records of each layer, best first."""

    profile: Sequence[ItemResult] = ()
    categories: Sequence[CategoryResult] = ()
    items: Sequence[ItemResult] = ()
    resources: Sequence[ResourceResult] = ()


@dataclass(frozen=True, kw_only=True)
class TraceStep:
    """What one node of the retrieve graph cost and decided."""

    name: str
    round: int
    milliseconds: Annotated[Number, Field(ge=0)]
    model_calls: int
    tokens: int
    decision: str


@dataclass(frozen=True, kw_only=True)
class RetrieveResult(Layers):
    """What a retrieval found."""

    needs_retrieval: bool = True
    original_query: str = ""
    rewritten_query: str = ""
    next_step_query: str | None = None
    searched_items: bool = False
    """`False` if the item layer was disabled, or the graph stopped before it."""
    warnings: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class MemorizeResult:
    """A write's first resource, the items that it added or changed, and their categories."""

    resource: ResourceResult | None = None
    items: Sequence[ItemResult] = ()
    categories: Sequence[CategoryResult] = ()
