"""Memory as tools that a model calls."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

from langchain_core.documents import Document
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import BaseModel, Field

from langchain_memu.calls import PreparedCall
from langchain_memu.domain.errors import InputError, ScopeError
from langchain_memu.domain.requests import ForgetRequest, parse_ids
from langchain_memu.domain.results import RetrieveResult
from langchain_memu.domain.scope import Where
from langchain_memu.integrations.forgetting import note_forgetting
from langchain_memu.integrations.turn_memory import TurnMemory
from langchain_memu.integrations.turns import FORGET_TOOL, SAVE_TOOL, SEARCH_TOOL
from langchain_memu.retrieve.block import ITEMS_HEADING, Line, format_sections, plain_line
from langchain_memu.service import MemoryService

# The model has already decided to search, and needs items, since only they have ids to forget.
_ITEMS_ONLY = {
    "profile": False,
    "route_intention": False,
    "sufficiency_check": False,
    "category": {"enabled": False},
    "resource": {"enabled": False},
}


class _Search(BaseModel):
    """Search long-term memory of this user. Returns the best matches, each after its id."""

    query: Annotated[str, Field(description="What to look for, in words that stand alone.")]
    limit: Annotated[int, Field(ge=1, le=50, description="The most matches to return.")] = 10


class _Save(BaseModel):
    """Save something new about this user, to be remembered in later conversations."""

    content: Annotated[str, Field(description="A statement that stands alone.")]


class _Forget(BaseModel):
    """Delete memories for good, when the user asks. Search first; pass every id that holds it."""

    ids: Annotated[list[str], Field(max_length=100, description="Ids from search_memory.")]


def create_memory_tools(
    service: MemoryService,
    where: Where | None = None,
    *,
    max_tokens: int | None = 2000,
    options: Mapping[str, Any] | None = None,
) -> list[BaseTool]:
    """Return the tools `search_memory`, `save_memory` and `forget_memory`, in that order.

    The model can neither see nor set the scope. It is `where`, narrowed or given by the run's
    config or context. `max_tokens` bounds a search's result, and `options` go to `retrieve`.

    Example:
        agent = create_agent(model, tools=create_memory_tools(service))
        agent.invoke({"messages": "Forget my address."}, {"configurable": {"user_id": "u1"}})
    """
    memory = TurnMemory(service, where, max_tokens, options)
    engine, given = memory.engine, dict(options or {})

    def listing(found: RetrieveResult) -> str:
        lines = [Line(item.id, plain_line(item)) for item in found.items]
        return format_sections({ITEMS_HEADING: lines}, max_tokens) or "Nothing was found."

    def search(config: RunnableConfig, query: str, limit: int = 10) -> PreparedCall[str]:
        item = {**given.get("item", {}), "enabled": True, "top_k": limit}
        scope = memory.scope(config).read
        request = engine.parse_retrieve(scope, query, _ITEMS_ONLY | given | {"item": item})
        return engine.recall(request).then(listing)

    def save(config: RunnableConfig, content: str) -> PreparedCall[str]:
        if not content.strip():
            raise InputError("There is nothing to save. Pass the statement as content.")
        user = engine.scopes.for_writing(memory.scope(config).write)
        # A passage, since these are the model's words and not a message of the user's.
        request = engine.parse_memorize(user, [Document(content)])
        return engine.save(request).then(lambda _: "Saved.")

    def forget(config: RunnableConfig, ids: list[str]) -> PreparedCall[str]:
        scope, owner = memory.scope(config), engine.scopes.owner
        if not isinstance(scope.write, Mapping) or owner not in scope.write:
            raise ScopeError(
                f"{FORGET_TOOL} needs one {owner}, since ALL_SCOPES and {owner}__in only read. "
                'Set it in where, config["configurable"] or the runtime context.'
            )
        note_forgetting(engine, scope, removed=False)
        if not (removed := engine.forget(ForgetRequest(scope.read, parse_ids(ids)))):
            raise ToolException(f"No memory has those ids. Get them from {SEARCH_TOOL}.")
        note_forgetting(engine, scope, removed=True)
        return PreparedCall.returning(
            f"Forgotten. Records removed: {removed}. Do not repeat what they said."
        )

    return [
        _tool(SEARCH_TOOL, _Search, search),
        _tool(SAVE_TOOL, _Save, save),
        _tool(FORGET_TOOL, _Forget, forget),
    ]


@contextmanager
def _as_tool_errors() -> Iterator[None]:
    """Hand the model's own mistakes back to it. A missing scope is the developer's, and raises."""
    try:
        yield
    except InputError as error:
        raise ToolException(str(error)) from error


def _tool(
    name: str, schema: type[BaseModel], prepare: Callable[..., PreparedCall[str]]
) -> BaseTool:
    def run(*args: Any, config: RunnableConfig, **arguments: Any) -> Any:
        with _as_tool_errors():
            return prepare(config, *args, **arguments).run()

    async def arun(*args: Any, config: RunnableConfig, **arguments: Any) -> Any:
        with _as_tool_errors():
            return await PreparedCall.deferred(lambda: prepare(config, *args, **arguments)).arun()

    return StructuredTool(
        name=name,
        description=schema.__doc__ or "",
        args_schema=schema,
        func=run,
        coroutine=arun,
        handle_tool_error=True,
    )
