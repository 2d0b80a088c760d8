"""What the store holds. These fields are the stored format: add to them, never rename."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal, NamedTuple

from pydantic import AwareDatetime, Field, JsonValue, TypeAdapter

from langchain_memu.domain.messages import Role
from langchain_memu.domain.scope import Scope

FactType = Literal["profile", "event", "knowledge", "behavior", "skill", "tool"]
MemoryType = Literal["message", "passage"] | FactType
Modality = Literal["conversation", "document", "image"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Written:
    """Text that a model wrote from facts."""

    text: str
    said_at: AwareDatetime
    """Of the latest of those facts. A read of an earlier time does not show the text."""
    fact_count: int
    """How many facts there were, which tells whether it is behind."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Resource:
    """A source: a conversation, a document or an image. Its text is in its verbatim items."""

    kind: Literal["resource"] = "resource"
    id: str
    scope: Scope
    modality: Modality
    conversation_id: str | None = None
    url: str | None = None
    caption: Written | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """One thing to remember: a message or passage as it was said, or a fact."""

    kind: Literal["item"] = "item"
    id: str
    scope: Scope
    memory_type: MemoryType
    text: str
    said_at: AwareDatetime
    resource_id: str
    position: int
    """Its place in the resource. A fact has that of its last source."""
    categories: dict[str, float]
    """How well the item stands for each category that it is in."""
    message_ids: tuple[str, ...] = ()
    role: Role | None = None
    name: str | None = None
    digest: str = ""
    """Of the message as it was sent, which `update_item` does not change."""
    extracted: bool = False
    """Whether a model has finished reading this message or passage for facts."""
    happened_at: date | None = None
    happened_until: date | None = None
    """The first and last day of the period that a fact refers to."""
    sources: tuple[str, ...] = ()
    """The ids of the verbatim items that a fact was taken from."""
    context: tuple[str, ...] = ()
    """The ids of other messages that it borrows words from. It goes when any of them does."""
    corrected: bool = False
    """Whether `update_item` changed this fact, which outdates its sources."""
    claim: str = ""
    """Shared by facts that say the same: the id of the first of them."""
    conflicts: tuple[str, ...] = ()
    """The claims that cannot hold together with this one."""
    arrival: int = 0
    """Orders facts that were said at the same instant."""

    @property
    def is_verbatim(self) -> bool:
        """Whether this is a message or passage rather than a fact."""
        return self.memory_type in ("message", "passage")

    @property
    def is_linked(self) -> bool:
        """Whether this fact bears on the standing of other items."""
        return bool(self.conflicts) or self.corrected or self.claim != self.id

    @property
    def speaker(self) -> str | None:
        """The speaker's name, or else their role."""
        return self.name or self.role


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary:
    """A model's summary of a category. Its scope is what all its facts' scopes have in common."""

    kind: Literal["summary"] = "summary"
    id: str
    scope: Scope
    name: str
    written: Written


class Mark(NamedTuple):
    """Enough of a message to know it again, and none of its text."""

    position: int
    id: str
    digest: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Forgotten:
    """Messages that must not come back when their thread is saved again. Its scope is masked."""

    kind: Literal["forgotten"] = "forgotten"
    id: str
    scope: Scope
    resource_id: str
    marks: tuple[Mark, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Pair:
    """A question and its answer, for the smart filter."""

    kind: Literal["pair"] = "pair"
    id: str
    scope: Scope
    query: str
    response: str
    created_at: AwareDatetime
    quality_score: float | None = None
    """`None` until the pair is reviewed."""
    corrected_response: str | None = None
    shared: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """A value of the LangGraph store. Its scope is empty if its namespace has no owner."""

    kind: Literal["entry"] = "entry"
    id: str
    scope: Scope
    namespace: tuple[str, ...]
    key: str
    value: dict[str, JsonValue]
    created_at: AwareDatetime
    updated_at: AwareDatetime
    texts: tuple[str, ...] = ()
    """What semantic search matches."""
    arrival: int = 0
    """Orders entries by when they were first put, whatever the service's clock says."""


Record = Resource | Item | Summary | Forgotten | Pair | Entry
RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="kind")])


def searchable_texts(record: Record) -> tuple[str, ...]:
    """Return the texts whose vectors are stored with a record."""
    if isinstance(record, Item):
        return (record.text,)
    if isinstance(record, Pair):
        return (record.query,)
    return record.texts if isinstance(record, Entry) else ()
