"""What the search, save and forget tools take and do, whichever protocol offers them to a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import time, tzinfo
from typing import Annotated, Any, Literal

from langchain_core.documents import Document
from pydantic import BaseModel, Field

from langchain_memu.calls import PreparedCall
from langchain_memu.domain.errors import InputError, ScopeError
from langchain_memu.domain.filters import Condition, all_of, parse_filter
from langchain_memu.domain.records import FactType
from langchain_memu.domain.requests import ForgetRequest, parse_ids
from langchain_memu.domain.results import RetrieveResult
from langchain_memu.domain.scope import RunScope
from langchain_memu.domain.times import parse_time
from langchain_memu.integrations.forgetting import note_forgetting
from langchain_memu.integrations.turn_memory import TurnMemory
from langchain_memu.integrations.turns import FORGET_TOOL, SEARCH_TOOL
from langchain_memu.retrieve.block import ITEMS_HEADING, Line, format_sections, plain_line

RESULT_TOKENS = 2000
"""The most text that a tool returns, unless the application says otherwise."""

# The model has already decided to search, and needs items, since only they have ids to forget.
_ITEMS_ONLY = {
    "profile": False,
    "route_intention": False,
    "sufficiency_check": False,
    "category": {"enabled": False},
    "resource": {"enabled": False},
}


class SearchArguments(BaseModel):
    """Search long-term memory of this user. Returns the best matches, each after its id."""

    query: Annotated[str, Field(description="What to look for, in words that stand alone.")]
    limit: Annotated[int, Field(ge=1, le=50, description="The most matches to return.")] = 10
    since: Annotated[
        str | None, Field(description="Only what was said on or after this day, as YYYY-MM-DD.")
    ] = None
    until: Annotated[
        str | None, Field(description="Only what was said on or before this day, as YYYY-MM-DD.")
    ] = None
    memory_type: Annotated[
        Literal["message", "passage", FactType] | None,
        Field(
            description="Only messages, only passages (documents and saved notes), or only one "
            "type of fact. Usually null, which searches them all."
        ),
    ] = None


class SaveArguments(BaseModel):
    """Save something new about this user, to be remembered in later conversations."""

    content: Annotated[str, Field(description="A statement that stands alone.")]


class ForgetArguments(BaseModel):
    """Delete memories for good, when the user asks. Search first; pass every id that holds it."""

    ids: Annotated[list[str], Field(max_length=100, description="Ids from search_memory.")]


class MemoryTools:
    """Each method takes a run's scope and the model's arguments, and gives text for the model.

    An `InputError` is the model's to read and act on. Any other error is the application's.
    """

    def __init__(self, memory: TurnMemory, options: Mapping[str, Any] | None) -> None:
        self._memory, self._engine, self._given = memory, memory.engine, dict(options or {})

    def search(
        self,
        scope: RunScope,
        query: str,
        limit: int = 10,
        since: str | None = None,
        until: str | None = None,
        memory_type: str | None = None,
    ) -> PreparedCall[str]:
        """Prepare to list the best items that pass the application's filter and the model's."""
        engine, given = self._engine, self._given
        item = {**given.get("item", {}), "enabled": True, "top_k": limit}
        request = engine.parse_retrieve(scope.read, query, _ITEMS_ONLY | given | {"item": item})
        asked = _model_filter(since, until, memory_type, engine.runtime.zone)
        options = replace(request.options, filter=all_of(self._memory.options.filter, asked))
        options = self._memory.shared.added_to(options, scope)
        return engine.recall(replace(request, options=options)).then(self._listing)

    def save(self, scope: RunScope, content: str) -> PreparedCall[str]:
        """Prepare to store a statement, with the scope's metadata."""
        if not content.strip():
            raise InputError("There is nothing to save. Pass the statement as content.")
        engine = self._engine
        user = engine.scopes.for_writing(scope.write)
        # A passage, since these are the model's words and not a message of the user's.
        request = engine.parse_memorize(user, [Document(content)], metadata=scope.metadata)
        if not request.sources:
            raise InputError("Not saved: the application does not keep such text. Do not retry.")
        return engine.save(request).then(lambda _: "Saved.")

    def forget(self, scope: RunScope, ids: list[str]) -> PreparedCall[str]:
        """Remove items of the run's own scope, at once."""
        engine, owner = self._engine, self._engine.scopes.owner
        if not isinstance(scope.write, Mapping) or owner not in scope.write:
            raise ScopeError(
                f"{FORGET_TOOL} needs one {owner}, since ALL_SCOPES and {owner}__in only read. "
                'Set it in where, config["configurable"] or the runtime context.'
            )
        note_forgetting(engine, scope, removed=False)
        request = ForgetRequest(scope.read, parse_ids(ids), self._memory.options.filter)
        if not (removed := engine.forget(self._within_filter(request))):
            raise InputError(
                f"No memory has those ids, or they are shared and cannot be deleted. Get ids from "
                f"{SEARCH_TOOL}."
            )
        note_forgetting(engine, scope, removed=True)
        return PreparedCall.returning(
            f"Forgotten. Records removed: {removed}. Do not repeat what they said."
        )

    def _listing(self, found: RetrieveResult) -> str:
        lines = [Line(item.id, plain_line(item)) for item in found.items]
        listed = format_sections({ITEMS_HEADING: lines}, self._memory.max_tokens)
        return listed or "Nothing was found."

    def _within_filter(self, request: ForgetRequest) -> ForgetRequest:
        """Add the visible messages that repeat the named items, and protect the hidden ones."""
        if request.filter is None:
            return request
        leaving = {item.id for item in self._engine.preview_forget(request)}
        named = [one for one in request.ids or () if one in leaving]
        repeats = self._messages_leaving(ForgetRequest(request.scope, named))
        request = replace(request, ids=[*named, *repeats])
        # A fact takes its source messages along, whether or not they pass the filter.
        messages = self._messages_leaving(request)
        if messages != self._messages_leaving(replace(request, ids=messages)):
            raise InputError(
                "Nothing was deleted: a fact among these comes from a message that this tool may "
                "not delete. Tell the user that you cannot remove it."
            )
        return request

    def _messages_leaving(self, request: ForgetRequest) -> Sequence[str]:
        items = self._engine.preview_forget(request)
        return sorted(item.id for item in items if item.memory_type in ("message", "passage"))


def _model_filter(
    since: str | None, until: str | None, memory_type: str | None, zone: tzinfo
) -> Condition | None:
    """Read the model's conditions. Some models send a blank for an argument that they leave out."""
    first = parse_time(since, zone, "since") if since else None
    last = parse_time(until, zone, "until", day_at=time.max) if until else None
    if first and last and first > last:
        raise InputError("since is later than until. Swap them, or leave one out.")
    period = {name: bound for name, bound in (("$gte", first), ("$lte", last)) if bound}
    conditions = {"said_at": period, "memory_type": memory_type}
    return parse_filter({field: test for field, test in conditions.items() if test}, zone)
