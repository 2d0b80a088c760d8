"""Memory as LangChain tools that a model calls."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import BaseModel

from langchain_memu.calls import PreparedCall
from langchain_memu.domain.errors import InputError
from langchain_memu.domain.scope import RunScope, Where
from langchain_memu.domain.sharing import Shared
from langchain_memu.integrations.memory_tools import (
    RESULT_TOKENS,
    ForgetArguments,
    MemoryTools,
    SaveArguments,
    SearchArguments,
)
from langchain_memu.integrations.turn_memory import RunMetadata, TurnMemory
from langchain_memu.integrations.turns import FORGET_TOOL, SAVE_TOOL, SEARCH_TOOL
from langchain_memu.service import MemoryService


def create_memory_tools(
    service: MemoryService,
    where: Where | None = None,
    *,
    max_tokens: int | None = RESULT_TOKENS,
    options: Mapping[str, Any] | None = None,
    shared: Shared = None,
    metadata: RunMetadata = None,
) -> list[BaseTool]:
    """Return the tools `search_memory`, `save_memory` and `forget_memory`, in that order.

    Args:
        service: The memory.
        where: A fixed scope. Values in the run's config or context narrow it, or stand in for it.
            The model can neither see nor set the scope.
        max_tokens: The most text that a search returns.
        options: Options of `retrieve`. A `filter` among them also limits what can be forgotten.
        shared: More scopes to search, or a function from the run's scope to them.
        metadata: What to keep with each saved item, or a function from the run's config to that.

    Example:
        agent = create_agent(model, tools=create_memory_tools(service))
        agent.invoke({"messages": "Forget my address."}, {"configurable": {"user_id": "u1"}})
    """
    memory = TurnMemory(service, where, max_tokens, options, shared=shared, metadata=metadata)
    tools = MemoryTools(memory, options)
    return [
        _tool(SEARCH_TOOL, SearchArguments, memory.scope, tools.search),
        _tool(SAVE_TOOL, SaveArguments, memory.scope_with_metadata, tools.save),
        _tool(FORGET_TOOL, ForgetArguments, memory.scope, tools.forget),
    ]


@contextmanager
def _as_tool_errors() -> Iterator[None]:
    """Hand the model's own mistakes back to it."""
    try:
        yield
    except InputError as error:
        raise ToolException(str(error)) from error


def _tool(
    name: str,
    schema: type[BaseModel],
    scope_of: Callable[[RunnableConfig], RunScope],
    prepare: Callable[..., PreparedCall[str]],
) -> BaseTool:
    def run(*args: Any, config: RunnableConfig, **arguments: Any) -> Any:
        scope = scope_of(config)  # A bad scope or bad metadata is the developer's, and raises.
        with _as_tool_errors():
            return prepare(scope, *args, **arguments).run()

    async def arun(*args: Any, config: RunnableConfig, **arguments: Any) -> Any:
        scope = scope_of(config)
        with _as_tool_errors():
            return await PreparedCall.deferred(lambda: prepare(scope, *args, **arguments)).arun()

    return StructuredTool(
        name=name,
        description=schema.__doc__ or "",
        args_schema=schema,
        func=run,
        coroutine=arun,
        handle_tool_error=True,
    )
