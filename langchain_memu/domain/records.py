"""The kinds of record that the store holds. To add one, subclass `BaseRecord` and list it below.

Fields, their defaults, partition ids and metadata keys are the stored format: only add to them.
"""

from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta, timezone
from itertools import takewhile
from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import AwareDatetime, Field, JsonValue, TypeAdapter

from langchain_memu.domain.messages import Role
from langchain_memu.domain.metadata import Metadata, Value
from langchain_memu.domain.scope import Scope, mask
from langchain_memu.domain.text import WINDOW_TOKENS, digest, windows

FactType = Literal["profile", "event", "knowledge", "behavior", "skill", "tool", "instruction"]
MemoryType = Literal["message", "passage"] | FactType
Modality = Literal["conversation", "document", "image"]
Labels = tuple[str | None, ...]
"""A part of a namespace, in which `None` is any one label."""

Searchable = dict[str, str | bool | float | None]
"""Chroma merges a row's metadata on a write, so `None` clears a key."""

EXPIRES = "expires"
"""The searchable key that has a record's `expires_at`, in epoch seconds."""
SHARED_PAIRS = digest("shared pairs")
"""The partition of the pairs that reviewers offered to every user of their agent."""

# Chroma Cloud allows 32 metadata keys a row, and 8 conditions a query.
_NAMESPACE_DEPTH = 4
_FIRST_LABELS = 6
_LAST_LABELS = 3


def memory_partition(owner: str) -> str:
    """Return the partition of one owner's items, resources and summaries."""
    return mask(owner)


def pair_partition(owner: str) -> str:
    """Return the partition of the pairs that one owner has not shared."""
    return digest("pairs", owner)


class BaseRecord:
    """What the store asks of a record. A subclass has the fields `kind`, `id` and `scope`."""

    __slots__ = ()
    scope: Scope

    def partition(self, owner_field: str) -> str:
        """Return the id of the group of records that this one is indexed and locked with."""
        return memory_partition(self.scope[owner_field])

    def searchable_texts(self) -> tuple[str, ...]:
        """Return the texts whose vectors are stored with the record."""
        return ()

    def searchable_metadata(self) -> Searchable:
        """Return what `Store.scan` can select the record by, besides its kind and scope."""
        return {}


@dataclass(frozen=True, slots=True, kw_only=True)
class Written:
    """Text that a model wrote from facts."""

    text: str
    said_at: AwareDatetime
    """When the latest of those facts was said. A read `as_of` an earlier time omits the text."""
    fact_count: int
    """How many facts there were, which tells whether the text is out of date."""
    expires_at: AwareDatetime | None = None
    """When the first of them expires."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Resource(BaseRecord):
    """A source: a conversation, a document or an image. Its text is in its verbatim items."""

    kind: Literal["resource"] = "resource"
    id: str
    scope: Scope
    modality: Modality
    conversation_id: str | None = None
    url: str | None = None
    caption: Written | None = None

    def searchable_metadata(self) -> Searchable:
        return {"resource": self.id}


@dataclass(frozen=True, slots=True, kw_only=True)
class Edit:
    """A text that `update_item` replaced."""

    id: str
    text: str
    replaced_at: AwareDatetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Item(BaseRecord):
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
    """The categories that it is in, each with a score for how typical of it the item is."""
    message_ids: tuple[str, ...] = ()
    role: Role | None = None
    name: str | None = None
    digest: str = ""
    """A hash of the message as it was sent, which `update_item` does not change."""
    checkpoint: str = ""
    """The id of the LangGraph checkpoint at which an integration stored this message."""
    extracted: bool = False
    """Whether a model has finished reading this message or passage for facts."""
    local_minutes: int = 0
    """For a fact whose `said_at` is in UTC, how far ahead the service's zone was."""
    happened_at: date | None = None
    happened_until: date | None = None
    """The first and last day of the period that a fact refers to. A start has no last day."""
    sources: tuple[str, ...] = ()
    """The ids of the verbatim items that a fact was taken from."""
    context: tuple[str, ...] = ()
    """The ids of other items that it borrows words from. Forgetting one forgets it."""
    corrected: bool = False
    """Whether `update_item` changed this fact, which outdates its sources."""
    edits: tuple[Edit, ...] = ()
    """Its earlier texts, oldest first. Only `history` shows them."""
    claim: str = ""
    """Shared by facts that say the same: the id of the first of them."""
    conflicts: tuple[str, ...] = ()
    """The claims that cannot hold together with this one."""
    arrival: int = 0
    """Orders facts by when they were stored."""
    place: int | None = None
    """Stands in for `arrival` among facts of one instant, if a later message was read first."""
    pinned: bool = False
    """Whether it is always in the profile."""
    remembered: bool = False
    """Whether this fact was given to `remember`, and so has no source message."""
    metadata: Metadata = field(default_factory=dict)
    """The application's. It is never a Chroma key, each of which would slow the collection."""
    other_metadata: dict[str, list[Value]] = field(default_factory=dict)
    """For a fact, the values of each key on which its sources and context differ."""
    expires_at: AwareDatetime | None = None
    """A fact has the earliest of its sources and context."""
    retained_since: AwareDatetime | None = None
    """Set if a retention period gave it `expires_at`, which a shorter one then brings forward."""
    features: str = field(default="", compare=False, repr=False)
    """What ranking has read from its text (`ranking/features.py`). It can always be read again."""

    @property
    def is_verbatim(self) -> bool:
        """Whether this is a message or passage rather than a fact."""
        return self.memory_type in ("message", "passage")

    @property
    def order(self) -> int:
        """Where a fact stands among those that were said at the same instant."""
        return self.arrival if self.place is None else self.place

    @property
    def said_locally(self) -> datetime:
        """`said_at` on the speaker's clock, by which a fact's days are counted."""
        if not self.local_minutes:
            return self.said_at
        return self.said_at.astimezone(timezone(timedelta(minutes=self.local_minutes)))

    @property
    def is_linked(self) -> bool:
        """Whether this fact repeats, conflicts with or corrects another item."""
        return bool(self.conflicts) or self.corrected or self.claim != self.id

    @property
    def speaker(self) -> str | None:
        """The speaker's name, or else their role."""
        return self.name or self.role

    def searchable_texts(self) -> tuple[str, ...]:
        if self.role != "assistant":
            return (self.text,)
        # Replies are most of a chat's text. Their start gives their subject, and keywords the rest.
        return (next(iter(windows(self.text, WINDOW_TOKENS)), self.text),)

    def searchable_metadata(self) -> Searchable:
        of_fact = {} if self.is_verbatim else {"fact": True, "linked": self.is_linked}
        return {"resource": self.resource_id, **of_fact, **_deadline(self.expires_at)}


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary(BaseRecord):
    """A model's summary of a category. Its scope is what all its facts' scopes have in common."""

    kind: Literal["summary"] = "summary"
    id: str
    scope: Scope
    name: str
    written: Written


class Mark(NamedTuple):
    """A fingerprint of a message: enough to recognise it, and none of its text."""

    position: int
    id: str
    digest: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Forgotten(BaseRecord):
    """Messages that must not come back when their thread is saved again. Its scope is masked."""

    kind: Literal["forgotten"] = "forgotten"
    id: str
    scope: Scope
    resource_id: str
    marks: tuple[Mark, ...]
    expired: bool = False
    """Whether they only ran out of time, and nobody asked for their words to go."""

    def partition(self, owner_field: str) -> str:
        return self.scope[owner_field]  # Already masked, so this is the owner's memory partition.

    def searchable_metadata(self) -> Searchable:
        return {"resource": self.resource_id}


@dataclass(frozen=True, slots=True, kw_only=True)
class Pair(BaseRecord):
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

    def partition(self, owner_field: str) -> str:
        return SHARED_PAIRS if self.shared else pair_partition(self.scope[owner_field])

    def elsewhere(self) -> "Pair":
        """Return it as it would be in its other partition, where another process may move it."""
        return replace(self, shared=not self.shared)

    def searchable_texts(self) -> tuple[str, ...]:
        return (self.query,)


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry(BaseRecord):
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
    ttl_minutes: float | None = None
    expires_at: AwareDatetime | None = None
    """That long after it was last put or, if the store refreshes on reads, read."""

    def partition(self, owner_field: str) -> str:
        return digest("entries", self.namespace[:1])

    def searchable_texts(self) -> tuple[str, ...]:
        return self.texts

    def searchable_metadata(self) -> Searchable:
        namespace = self.namespace
        metadata = _label_metadata(namespace, namespace, after=1)
        for depth in range(1, _NAMESPACE_DEPTH + 1):
            metadata |= _prefix_metadata(namespace[:depth])
        return {**metadata, **_deadline(self.expires_at)}

    @staticmethod
    def pattern_metadata(start: Labels, end: Labels = ()) -> dict[str, str]:
        """Return metadata that every entry has whose namespace starts and ends so.

        Labels far from both ends are left out, so other entries may have it too.
        """
        prefix = tuple(takewhile(lambda label: label is not None, start[:_NAMESPACE_DEPTH]))
        return _prefix_metadata(prefix) | _label_metadata(start, end, after=max(len(prefix), 1))


def _deadline(expires_at: datetime | None) -> Searchable:
    return {EXPIRES: expires_at.timestamp() if expires_at else None}


def _prefix_metadata(prefix: Labels) -> dict[str, str]:
    return {f"namespace{len(prefix)}": digest(*prefix)} if prefix else {}


def _label_metadata(start: Labels, end: Labels, *, after: int) -> dict[str, str]:
    first = {f"label{n}": label for n, label in enumerate(start[:_FIRST_LABELS], 1) if n > after}
    last = {f"last{n}": label for n, label in enumerate(reversed(end[-_LAST_LABELS:]), 1)}
    return {key: digest(label) for key, label in (first | last).items() if label is not None}


Standalone = Pair | Entry
"""The kinds that nothing is derived from, which `forget` simply deletes. Most new kinds go here."""
STANDALONE_KINDS = [get_args(kind.__annotations__["kind"])[0] for kind in get_args(Standalone)]
Record = Resource | Item | Summary | Forgotten | Standalone
RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="kind")])
