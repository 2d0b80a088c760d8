"""What flows through the retrieve graph. All of it is plain JSON types."""

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from typing import Annotated, Any, NotRequired, TypedDict

from langchain_memu.domain.config import RetrieveConfig
from langchain_memu.domain.errors import ConfigError
from langchain_memu.domain.scope import Filter
from langchain_memu.domain.times import parse_time
from langchain_memu.runtime import Runtime
from langchain_memu.store.index.view import Result

_DAY = re.compile(r"\s*\d{4}\D\d\d?\D\d\d?\D?\s*")


class Input(TypedDict):
    """The arguments of `retrieve`."""

    queries: Any
    where: Any
    retrieve_options: NotRequired[dict[str, Any]]


class Output(TypedDict):
    """The result of `retrieve`."""

    needs_retrieval: bool
    original_query: str
    rewritten_query: str
    next_step_query: str | None
    categories: list[Result]
    items: list[Result]
    resources: list[Result]
    trace: Annotated[list[dict[str, Any]], operator.add]
    warnings: Annotated[list[str], operator.add]


class Found(TypedDict):
    """What one search found in each layer, best first."""

    categories: list[Result]
    items: list[Result]
    resources: list[Result]
    confidence: float


class State(Input, Output):
    """The input, the output so far, and what the stages tell each other."""

    method: str
    round: int
    searched: list[str]
    """The query of each round. The last is the current one."""
    found: Found | None
    """This round's search. All layers are read in one look at the index, so they agree."""
    found_new: bool
    enough: bool
    again: bool


@dataclass(frozen=True)
class Request:
    """The checked form of a run's scope and options."""

    scope: Filter
    config: RetrieveConfig
    as_of: datetime | None

    @classmethod
    def of(cls, runtime: Runtime, state: Input) -> "Request":
        """Check the input of a run."""
        scope = runtime.scopes.for_reading(state.get("where"))
        if not isinstance(given := state.get("retrieve_options") or {}, Mapping):
            raise ConfigError('retrieve_options must be a dict, as in {"method": "rag"}.')
        options = dict(given)
        as_of = options.pop("as_of", None)
        config = runtime.retrieve_config.overridden(options)
        check_method(config, has_model=runtime.chat is not None)
        return cls(scope, config, None if as_of is None else _until(as_of, runtime.zone))


def _until(as_of: object, zone: tzinfo) -> datetime:
    """Read `as_of`, where a date with no time means the end of that day."""
    moment = parse_time(as_of, zone, "as_of")
    is_day = type(as_of) is date or (isinstance(as_of, str) and bool(_DAY.fullmatch(as_of)))
    return moment + timedelta(days=1, microseconds=-1) if is_day else moment


def check_method(config: RetrieveConfig, *, has_model: bool) -> None:
    """Raise `ConfigError` if the method needs a chat model and there is none."""
    if config.method == "llm" and not has_model:
        raise ConfigError('method="llm" needs a chat model. Pass llm=..., or use method="rag".')
