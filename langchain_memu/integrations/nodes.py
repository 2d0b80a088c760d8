"""Nodes that give memory to a graph whose state has `messages`."""

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda

from langchain_memu.calls import PreparedCall
from langchain_memu.domain.errors import InputError
from langchain_memu.domain.scope import RunScope, Where
from langchain_memu.domain.sharing import Shared
from langchain_memu.integrations.forgetting import forgotten_in, without_echoes
from langchain_memu.integrations.turn_memory import (
    MAX_TOKENS,
    NOTHING,
    OnError,
    RunMetadata,
    TurnMemory,
)
from langchain_memu.integrations.turns import ThreadTurn
from langchain_memu.service import MemoryService


def recall_node(
    service: MemoryService,
    where: Where | None = None,
    *,
    max_tokens: int | None = MAX_TOKENS,
    options: Mapping[str, Any] | None = None,
    profile: bool = True,
    on_error: OnError = "raise",
    shared: Shared = None,
) -> Runnable[Any, dict[str, str]]:
    """Return a node, named `recall`, that sets `memory_context` for the last user turn.

    The value is text for a prompt, or `""` if nothing was recalled. The state must declare it.
    It holds the user's profile too, unless `profile` is `False`. With `on_error="continue"`, a
    failure of the store or a model is logged, and the graph goes on. `shared` lists more scopes to
    recall from, or is a function from the run's scope to such a list.

    Example:
        class State(MessagesState):
            memory_context: str

        builder = StateGraph(State).add_node("recall", recall_node(service))
    """
    memory = TurnMemory(
        service, where, max_tokens, options, profile, on_error, shared=shared, spares_calls=True
    )

    def prepare(scope: RunScope, turn: ThreadTurn) -> PreparedCall[dict[str, str]]:
        recall = memory.recall(scope, turn.earlier, turn.asked)
        return recall.then(lambda found: {"memory_context": memory.format(found)})

    return _node("recall", memory, prepare)


def memorize_node(
    service: MemoryService,
    where: Where | None = None,
    *,
    on_error: OnError = "raise",
    metadata: RunMetadata = None,
) -> Runnable[Any, None]:
    """Return a node, named `memorize`, that stores the last turn. Put it after the reply.

    A turn in which the model called `forget_memory` is not stored. With `on_error="continue"`, a
    failure of the store or a model is logged, and the graph goes on. `metadata` is kept with each
    message. It is a dict, or a function from the run's config to one.

    Example:
        builder.add_node("memorize", memorize_node(service)).add_edge("reply", "memorize")
    """
    memory = TurnMemory(service, where, on_error=on_error, metadata=metadata)

    def prepare(scope: RunScope, turn: ThreadTurn) -> PreparedCall[None]:
        replies = without_echoes(turn.replies, forgotten_in(turn.earlier))
        said = [] if turn.forget_count else turn.asked + replies
        thread = turn.earlier + turn.messages
        discard = memory.discard_replaced(scope, turn.asked, thread, scope.forked_at)
        return memory.tolerated(discard.before(memory.save(scope, said)), NOTHING)

    return _node("memorize", memory, prepare)


def _node(
    name: str, memory: TurnMemory, prepare: Callable[[RunScope, ThreadTurn], PreparedCall[Any]]
) -> Runnable[Any, Any]:
    def call(state: Any, config: RunnableConfig) -> PreparedCall[Any]:
        is_dict = isinstance(state, Mapping)
        messages = state.get("messages") if is_dict else getattr(state, "messages", None)
        if messages is None:
            raise InputError(f'The {name} node needs "messages" in the state. Use MessagesState.')
        return prepare(memory.scope_with_metadata(config), ThreadTurn.last_of(messages))

    def run(state: Any, config: RunnableConfig) -> Any:
        return call(state, config).run()

    async def arun(state: Any, config: RunnableConfig) -> Any:
        return await call(state, config).arun()

    return RunnableLambda(run, arun, name=name)
