"""Memory as tools that a model calls."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

from langchain_core.documents import Document
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import BaseModel, Field

from langchain_memu.domain.errors import InputError, ScopeError
from langchain_memu.domain.scope import Where
from langchain_memu.integrations.forgetting import note_forgetting
from langchain_memu.integrations.turn_memory import PreparedCall, TurnMemory
from langchain_memu.integrations.turns import FORGET_TOOL, SEARCH_TOOL
from langchain_memu.retrieve.context import plain_line
from langchain_memu.service import MemoryService

# The model has already decided to search, and needs items, since only they have ids to forget.
_ITEMS_ONLY = {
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
    door = TurnMemory(service, where, max_tokens, options)

    def listing(context: dict[str, Any]) -> str:
        lines = [{"name": item["id"], "summary": plain_line(item)} for item in context["items"]]
        return door.text({"items": lines}) or "Nothing was found."

    def search(config: RunnableConfig, query: str, limit: int = 10) -> PreparedCall[str]:
        item = {**door.options.get("item", {}), "enabled": True, "top_k": limit}
        given = {"queries": query, "where": door.scope(config).read, "item": item}
        return PreparedCall(service, "retrieve", _ITEMS_ONLY | door.options | given, listing)

    def save(config: RunnableConfig, content: str) -> PreparedCall[str]:
        if not content.strip():
            raise InputError("There is nothing to save. Pass the statement as content.")
        # A passage, since these are the model's words and not a message of the user's.
        given = {"messages": [Document(content)], "user": door.scope(config).write}
        return PreparedCall(service, "memorize", given, lambda _: "Saved.")

    def forget(ids: list[str], config: RunnableConfig) -> str:
        scope = door.scope(config)
        owner = service._runtime.scopes.owner
        if not isinstance(scope.read, Mapping) or owner not in scope.read:
            raise ScopeError(
                f"{FORGET_TOOL} needs one {owner}, since ALL_SCOPES and {owner}__in only read. "
                'Set it in where, config["configurable"] or the runtime context.'
            )
        note_forgetting(service, scope, removed=False)
        if removed := service.forget_sync(scope.read, ids):
            note_forgetting(service, scope, removed=True)
            return f"Forgotten. Records removed: {removed}. Do not repeat what they said."
        raise ToolException(f"No memory has those ids. Get them from {SEARCH_TOOL}.")

    async def aforget(ids: list[str], config: RunnableConfig) -> str:
        return await asyncio.to_thread(forget, ids, config)

    return [
        _tool(SEARCH_TOOL, _Search, *_both_ways(search)),
        _tool("save_memory", _Save, *_both_ways(save)),
        _tool(FORGET_TOOL, _Forget, forget, aforget),
    ]


def _both_ways(
    prepare: Callable[..., PreparedCall[str]],
) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def run(*args: Any, config: RunnableConfig, **arguments: Any) -> str:
        with _told_to_the_model():
            return prepare(config, *args, **arguments).run()

    async def arun(*args: Any, config: RunnableConfig, **arguments: Any) -> str:
        with _told_to_the_model():
            return await prepare(config, *args, **arguments).arun()

    return run, arun


@contextmanager
def _told_to_the_model() -> Iterator[None]:
    """Hand the model's own mistakes back to it. A missing scope is the developer's, and raises."""
    try:
        yield
    except InputError as error:
        raise ToolException(str(error)) from error


def _tool(
    name: str, schema: type[BaseModel], run: Callable[..., Any], arun: Callable[..., Any]
) -> BaseTool:
    return StructuredTool(
        name=name,
        description=schema.__doc__ or "",
        args_schema=schema,
        func=run,
        coroutine=arun,
        handle_tool_error=True,
    )
