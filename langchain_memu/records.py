"""What the store holds. These fields are the stored format: add to them, never rename."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, TypeAdapter

from langchain_memu.messages import Role
from langchain_memu.scope import Scope

FactType = Literal["profile", "event", "knowledge", "behavior", "skill", "tool"]
MemoryType = Literal["message", "passage"] | FactType
Modality = Literal["conversation", "document", "image"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Resource:
    """A source: a conversation, a document or an image. Its text is in its verbatim items."""

    kind: Literal["resource"] = "resource"
    id: str
    scope: Scope
    modality: Modality
    conversation_id: str | None = None
    url: str | None = None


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
    happened_at: date | None = None

    @property
    def is_verbatim(self) -> bool:
        """Whether this is a message or passage rather than a fact."""
        return self.memory_type in ("message", "passage")

    @property
    def speaker(self) -> str | None:
        """The speaker's name, or else their role."""
        return self.name or self.role


Record = Resource | Item
RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="kind")])
