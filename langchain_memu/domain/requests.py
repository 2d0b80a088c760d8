"""What the engine is asked. A request is checked when it is made, and never again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, time, tzinfo
from typing import get_args

from langchain_memu.domain import limits
from langchain_memu.domain.config import RetrieveConfig
from langchain_memu.domain.errors import InputError, shown
from langchain_memu.domain.filters import Condition
from langchain_memu.domain.messages import Message
from langchain_memu.domain.metadata import Metadata
from langchain_memu.domain.records import FactType, Modality, Resource
from langchain_memu.domain.redaction import Redactor
from langchain_memu.domain.scope import Filter, Scope
from langchain_memu.domain.text import digest, well_formed
from langchain_memu.domain.times import parse_time

_RECENT_MESSAGES = 7
_ID_BYTES = 128


@dataclass(frozen=True)
class RetrieveOptions:
    """The service's retrieve settings with one caller's changes."""

    config: RetrieveConfig
    as_of: datetime | None
    filter: Condition | None = None
    shared: tuple[Filter, ...] = ()
    """The scopes that are read besides the request's own."""
    always_routes: bool = True
    """`False` asks the model to route only a query that leans on earlier turns."""
    model_judges: bool = True
    """`False` leaves it to the user's judge, or to confidence, whether there is enough."""
    stable_profile: bool = False
    """Whether the profile is a block of its own, which neither the query nor the thread changes."""


def parse_as_of(given: object, zone: tzinfo) -> datetime:
    """Read `as_of`, where a date with no time means the end of that day.

    The result is in the zone that the request counts days in: `zone`, unless it names another.
    """
    moment = parse_time(given, zone, "as_of", day_at=time.max)
    local = moment.astimezone(zone)
    if moment.utcoffset() and moment.utcoffset() != local.utcoffset():
        return moment
    # In a named zone, the two passes through an hour that the clocks repeat compare as equal.
    return datetime.fromisoformat(local.isoformat()) if local.fold else local


@dataclass(frozen=True)
class RetrieveRequest:
    """Whose memory to search, and for what."""

    scope: Filter
    query: str
    earlier: Sequence[Message]
    """The conversation before the query, which the caller's model already has."""
    options: RetrieveOptions

    @property
    def recent(self) -> Sequence[Message]:
        """The last few messages before the query, which give it its context."""
        return self.earlier[-_RECENT_MESSAGES:]

    @classmethod
    def for_last_turn(
        cls, scope: Filter, messages: Sequence[Message], options: RetrieveOptions
    ) -> "RetrieveRequest":
        """Search for the last user message of a conversation."""
        at = max((n for n, message in enumerate(messages) if message.role == "user"), default=None)
        if at is None:
            raise InputError(
                "There is nothing to search for. Pass text, or a user message with text."
            )
        query = messages[at].text
        limits.enforce("characters in the query", len(query), limits.QUERY_CHARS, "Shorten it.")
        return cls(scope, query, messages[:at], options)

    def redacted(self, redactor: Redactor) -> "RetrieveRequest":
        """Redact the query and the recent messages. The earlier ones never leave the process."""
        if redactor.hook is None:
            return self

        def kept(text: str) -> str:
            return (redactor.text(text) or "")[: limits.QUERY_CHARS]

        recent = [replace(one, text=kept(one.text)) for one in self.recent]
        earlier = [*self.earlier[:-_RECENT_MESSAGES], *recent]
        return replace(self, query=kept(self.query), earlier=earlier)


@dataclass(frozen=True)
class Source:
    """A conversation's messages, a document's passages, or an image, ready to be stored."""

    messages: Sequence[Message]
    modality: Modality = "conversation"
    conversation_id: str | None = None
    url: str | None = None
    image: str | None = None
    """A `data:` URL. A model's description of it becomes the source's one passage."""
    metadata: Metadata = field(default_factory=dict)
    """The call's. Outside a conversation, the same text with other metadata is another source."""
    warnings: Sequence[str] = ()
    lacks_ids: bool = False
    """Whether it is a whole exported chat, whose ids `sources/derived_ids.py` is to make."""
    holds_facts: bool = False
    """Whether its messages are facts that another system extracted. It is then the only source."""

    def resource(self, scope: Scope) -> Resource:
        """Return the resource that it belongs to: its conversation's, or else one of its own."""
        content = [
            (m.digest, m.id, m.created_at and m.created_at.timestamp()) for m in self.messages
        ]
        tags = [] if self.conversation_id else sorted(self.metadata.items())
        name = self.conversation_id or self.image or content
        return Resource(
            id=digest("resource", scope, self.modality, name, *tags),
            scope=scope,
            modality=self.modality,
            conversation_id=self.conversation_id,
            url=self.url,
        )


@dataclass(frozen=True)
class Branch:
    """The thread that a turn is part of, by which stored messages that it replaces are known."""

    message_ids: frozenset[str]
    since: str | None
    """The last checkpoint that it shares with any other branch, if the run may be a fork."""
    is_nested: bool
    """In a subgraph, other agents of the same run may store messages that its thread lacks."""


@dataclass(frozen=True)
class MemorizeRequest:
    """What to store, and under which scope."""

    scope: Scope
    sources: Sequence[Source]
    at: datetime
    """The time of the messages that have none of their own."""
    progress: bool = False
    checkpoint: str = ""
    expires_at: datetime | None = None
    warnings: Sequence[str] = ()
    """What was left out when the sources were read."""


@dataclass(frozen=True)
class ConsolidateRequest:
    """Whose messages to read for facts, and whether also those that were read before."""

    scope: Filter
    again: bool
    progress: bool


@dataclass(frozen=True)
class RememberRequest:
    """One fact to store as it is given."""

    scope: Scope
    text: str
    memory_type: FactType
    pinned: bool
    at: datetime
    metadata: Metadata
    expires_at: datetime | None


@dataclass(frozen=True)
class UpdateRequest:
    """An item's new text, its new pin, or both. `None` leaves either as it is."""

    scope: Filter
    item_id: str
    text: str | None
    pinned: bool | None


def parse_fact_type(given: object) -> FactType:
    """Read the `memory_type` of a fact."""
    types: tuple[FactType, ...] = get_args(FactType)
    if not isinstance(given, str) or given not in types:
        raise InputError(f"memory_type must be one of {', '.join(types)}, not {shown(given)}.")
    return types[types.index(given)]


def parse_flag(given: object, name: str) -> bool:
    """Read a boolean, refusing values such as "false" that only look like one."""
    if not isinstance(given, bool):
        raise InputError(f"{name} must be True or False, not {shown(given)}.")
    return given


@dataclass(frozen=True)
class ForgetRequest:
    """The records to remove: those with `ids`, or with `None` all that are in the scope."""

    scope: Filter
    ids: Sequence[str] | None
    filter: Condition | None = None
    """With one, only the items that it admits."""


def parse_ids(ids: object) -> list[str]:
    """Read a list of ids, leaving out text that Chroma would refuse and so no record can have."""
    listed = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str | dict) else [None]
    if not all(isinstance(one, str) for one in listed):
        raise InputError('ids must be a list of ids, as in ids=[item["id"]].')
    return [
        one
        for one in listed
        if one and len(well_formed(one).encode()) <= _ID_BYTES and one.isprintable()
    ]
