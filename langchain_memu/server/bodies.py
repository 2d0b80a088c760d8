"""The requests. Each is given the scope fields of the service that it is for."""

from collections.abc import Callable, Iterable, Sequence
from types import GenericAlias
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StrictBool,
    StrictStr,
    ValidationError,
    WrapValidator,
    create_model,
    with_config,
)
from typing_extensions import TypedDict

from langchain_memu.domain import limits
from langchain_memu.domain.config import RetrieveConfig, Settings
from langchain_memu.domain.metadata import Metadata, parse_metadata
from langchain_memu.domain.records import FactType
from langchain_memu.domain.scope import ScopeRules
from langchain_memu.smart_filter.access import AGENT, user_field
from langchain_memu.smart_filter.options import Criteria, Exchange, PairReview

_MESSAGES = 1_000
_IDS = 1_000
_SCOPE_VALUES = 100
_ROUNDS = 5
_SEARCH_CHARS = 500
_MODEL_TOKENS = 32_000


def _expecting(what: str) -> WrapValidator:
    """Give a union one plain error, in place of one for each of its members."""

    def check(value: object, validate: Callable[[object], object]) -> object:
        try:
            return validate(value)
        except ValidationError:
            limits.check_depth(value, "the body")
            raise ValueError(f"Input should be {what}") from None

    return WrapValidator(check)


Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARS, strict=True)]
Id = Annotated[
    Name | Annotated[int, Field(strict=True)],
    _expecting(f"an integer, or text of 1 to {limits.NAME_CHARS} characters"),
]
Time = Annotated[
    Annotated[str, Field(max_length=64)] | Annotated[float, Field(strict=True)],
    Field(description="ISO 8601, or epoch seconds or milliseconds."),
    _expecting("an ISO 8601 time, or epoch seconds or milliseconds"),
]
Messages = Annotated[
    str
    | dict[str, JsonValue]
    | Annotated[list[str | dict[str, JsonValue] | tuple[str, str]], Field(max_length=_MESSAGES)],
    Field(description='Text, or messages such as {"role": "user", "content": "..."}.'),
    _expecting(f"text, a message, or a list of at most {_MESSAGES} messages"),
]
FlatJson = Annotated[
    Annotated[Metadata, Field(max_length=limits.METADATA_KEYS)] | None,
    Field(description="Kept with each item.", examples=[{"project": "apollo"}]),
    BeforeValidator(parse_metadata),
]
Conditions = Annotated[
    dict[str, Any],
    Field(
        description="Conditions on metadata.KEY, said_at, memory_type, category, speaker and "
        "conversation_id, with $eq, $ne, $in, $nin, $gt, $gte, $lt, $lte, $and and $or.",
        examples=[{"metadata.project": "apollo", "said_at": {"$gte": "2025-01-01"}}],
    ),
]
Search = Annotated[
    StrictStr,
    Field(max_length=_SEARCH_CHARS, description="Words that must each occur, in any case."),
]
Figures = Annotated[StrictBool, Field(description="Add `figures`, as a notebook shows them.")]
H = TypeVar("H", bound=Callable[..., Any])


class Page(Settings):
    """A part of a list."""

    offset: int = Field(default=0, ge=0, strict=True)
    limit: int = Field(default=100, ge=1, le=limits.TOP_K, strict=True)

    @property
    def part(self) -> slice:
        """Its place in the whole list."""
        return limits.parse_page(self.limit, self.offset)

    def of(self, results: Sequence[object]) -> dict[str, Any]:
        """Return this part of `results`, and their number."""
        return {"results": results[self.part], "total": len(results)}


class Asker(Settings):
    """Whose pairs these are."""

    user_id: Id
    scope: Any = None


class NewPair(Exchange, Asker):
    """A question and its answer, to await review."""

    agent_name: Name | None = None
    created_at: Time | None = None


class Review(PairReview, Asker):
    """An expert's verdict. `user_id` is whoever asked the question."""


class SmartFilter(Criteria, Asker):
    """A query, which pairs may answer it, and how they are ranked."""

    agent_name: Name | None = None
    factors: None = Field(default=None, description="Only null, since factors are functions.")
    figures: Figures = False


class ListPairs(Page, Asker):
    """A user's own pairs, or with `pending` those that await review."""

    agent_name: Name | None = None
    pending: StrictBool = False


class ReviewQueue(Page):
    """Every user's pairs that await review, or with `reviewed` those that have had one."""

    reviewed: StrictBool = False
    search: Search = ""


class ListOwners(Page):
    """The users who have anything stored, or those of them whose id has some words."""

    search: Search = ""


class Memorize(Settings):
    """Messages, or with `modality` the text of a document. Never the name of a file."""

    messages: Messages
    user: Any
    conversation_id: Name | None = None
    at: Time | None = None
    modality: Literal["conversation", "document"] | None = None
    metadata: FlatJson = None
    expires_at: Time | None = None


class Remember(Settings):
    """One fact, to be stored as it is given."""

    text: StrictStr
    user: Any
    memory_type: FactType = "profile"
    pinned: StrictBool = False
    at: Time | None = None
    metadata: FlatJson = None
    expires_at: Time | None = None


class UpdateItem(Settings):
    """An item's id, with its new text, its new pin, or both."""

    where: Any
    id: Name
    summary: StrictStr | None = None
    pinned: StrictBool | None = None


class Retrieve(RetrieveConfig):
    """A query. An option that is left out has the service's setting."""

    queries: Messages
    where: Any
    filter: Conditions | None = None
    shared: Any = None
    as_of: Time | None = None
    max_rounds: int = Field(default=1, ge=1, le=_ROUNDS, strict=True)
    llm_budget_tokens: int = Field(default=4000, ge=200, le=_MODEL_TOKENS)
    budget_tokens: int | None = Field(default=None, ge=0, le=_MODEL_TOKENS, strict=True)
    as_middleware: StrictBool = Field(
        default=False,
        description="Recall as `MemuMiddleware` does in a run with `where` as its ids.",
    )
    figures: Figures = False


class ListProfile(Page):
    """The standing instructions, constraints, identity and preferences in a scope."""

    where: Any


class ListLayer(Page):
    """The items, categories or resources of a scope."""

    where: Any
    layer: Literal["items", "categories", "resources"] = "items"
    filter: Conditions | None = None
    search: Search = ""
    resource_id: Name | None = None
    pinned: StrictBool | None = None
    newest_first: StrictBool = False
    with_pins: StrictBool = Field(default=False, description="Add `pinned` to pinned items.")


class History(Page):
    """The id of an item whose versions are to be listed."""

    where: Any
    id: Name
    figures: Figures = False


class Sources(Page):
    """The id of a fact whose source messages or passages are to be listed."""

    where: Any
    id: Name


class Forget(Settings):
    """Ids of items, resources or pairs, a filter, or both. With neither, the whole scope."""

    where: Any
    # Neither is nullable, so that a client's unset variable cannot erase a user.
    ids: list[Name] = Field(default_factory=list, max_length=_IDS)
    filter: Conditions = Field(default_factory=dict, json_schema_extra={"minProperties": 1})

    @property
    def selection(self) -> dict[str, Any]:
        """Those of `ids` and `filter` that the client sent."""
        return {name: getattr(self, name) for name in self.model_fields_set & {"ids", "filter"}}


class PreviewForget(Page, Forget):
    """What would be sent to `/forget`, and which of the records that would go to return."""

    kind: Literal["items", "pairs", "entries"] = "items"
    digest: StrictBool = Field(
        default=False, description="Add `digest`, which changes if anything on any page does."
    )


class Scoped:
    """Types a request's `user`, `where`, `shared` or `scope` by a service's declared fields."""

    def __init__(self, rules: ScopeRules) -> None:
        several = Annotated[list[Id], Field(min_length=1, max_length=_SCOPE_VALUES)]
        ranged = {f"{field}__in": several for field in rules.fields}
        others = (field for field in rules.fields if field not in (user_field(rules), AGENT))
        example = Field(examples=[{rules.owner: "u1"}])
        where = _scope_type("Where", rules.fields, **ranged)
        shared = Field(
            default=None,
            max_length=limits.SHARED_SCOPES,
            description="More scopes to search beside `where`.",
            examples=[[{rules.owner: "handbook"}]],
        )
        self._fields: dict[str, Any] = {
            "user": (_scope_type("User", rules.fields), example),
            "where": (where, example),
            "shared": (GenericAlias(list, where) | None, shared),
            "scope": (_scope_type("Scope", others) | None, None),
        }

    def __call__(self, handler: H) -> H:
        """Decorate a handler, narrowing the type of its `body` before FastAPI reads it."""
        body = handler.__annotations__["body"]
        fields = {name: kind for name, kind in self._fields.items() if name in body.model_fields}
        typed = create_model(body.__name__, __base__=body, __doc__=body.__doc__, **fields)
        handler.__annotations__["body"] = typed
        return handler


def _scope_type(name: str, exact: Iterable[str], /, **ranged: Any) -> Any:
    typed_dict: Any = TypedDict
    fields = dict.fromkeys(exact, Id) | ranged
    return with_config(ConfigDict(extra="forbid"))(typed_dict(name, fields, total=False))
