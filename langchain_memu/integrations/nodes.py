"""Nodes that give memory to a graph whose state has `messages`."""

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda

from langchain_memu.domain.errors import InputError
from langchain_memu.domain.scope import Where
from langchain_memu.integrations.repeats import storable_replies
from langchain_memu.integrations.scoping import RunScope
from langchain_memu.integrations.turn_memory import MAX_TOKENS, PreparedCall, TurnMemory
from langchain_memu.integrations.turns import Turn, said_in
from langchain_memu.service import MemoryService


def recall_node(
    service: MemoryService,
    where: Where | None = None,
    *,
    max_tokens: int | None = MAX_TOKENS,
    options: Mapping[str, Any] | None = None,
) -> Runnable[Any, dict[str, str]]:
    """Return a node, named `recall`, that sets `memory_context` for the last user turn.

    The value is text for a prompt, or `""` if nothing was recalled. The state must declare it.

    Example:
        class State(MessagesState):
            memory_context: str

        builder = StateGraph(State).add_node("recall", recall_node(service))
    """
    door = TurnMemory(service, where, max_tokens, options)

    def prepare(scope: RunScope, turn: Turn) -> PreparedCall[dict[str, str]]:
        return door.recall(
            scope,
            said_in(turn.earlier),
            turn.asked,
            lambda context: {"memory_context": door.text(context)},
        )

    return _node("recall", door, prepare)


def memorize_node(service: MemoryService, where: Where | None = None) -> Runnable[Any, None]:
    """Return a node, named `memorize`, that stores the last turn. Put it after the reply.

    A turn in which the model called `forget_memory` is not stored.

    Example:
        builder.add_node("memorize", memorize_node(service)).add_edge("reply", "memorize")
    """
    door = TurnMemory(service, where)

    def prepare(scope: RunScope, turn: Turn) -> PreparedCall[None]:
        return door.save(scope, [] if turn.forgets else turn.asked + storable_replies(turn))

    return _node("memorize", door, prepare)


def _node(
    name: str, door: TurnMemory, prepare: Callable[[RunScope, Turn], PreparedCall[Any]]
) -> Runnable[Any, Any]:
    def call(state: Any, config: RunnableConfig) -> PreparedCall[Any]:
        is_dict = isinstance(state, Mapping)
        messages = state.get("messages") if is_dict else getattr(state, "messages", None)
        if messages is None:
            raise InputError(f'The {name} node needs "messages" in the state. Use MessagesState.')
        return prepare(door.scope(config), Turn.ending(messages))

    def run(state: Any, config: RunnableConfig) -> Any:
        return call(state, config).run()

    async def arun(state: Any, config: RunnableConfig) -> Any:
        return await call(state, config).arun()

    return RunnableLambda(run, arun, name=name)
