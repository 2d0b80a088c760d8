"""`AgentMemoryMixin`, which gives an agent class the smart filter."""

from collections.abc import Callable
from types import MethodType
from typing import Any, Concatenate, Generic

from langchain_memu.domain.errors import ConfigError
from langchain_memu.smart_filter.access import for_signed_in_user
from langchain_memu.smart_filter.manager import (
    Id,
    P,
    SmartMemoryManager,
    T,
    as_coroutine,
    runtime_of,
)


class _OnClassOrInstance(Generic[P, T]):
    """Like `classmethod`, but binds the instance if there is one, so its own manager is used."""

    def __init__(self, function: Callable[Concatenate[Any, P], T]) -> None:
        self._function = function

    def __get__(self, instance: object, owner: type) -> Callable[P, T]:
        return MethodType(self._function, owner if instance is None else instance)


def retrieve_smart_filtered_memories_sync(
    agent: Any,
    /,
    user_id: Id,
    current_query: str,
    agent_name: str | None = None,
    limit: int = 5,
    **options: Any,
) -> list[dict[str, Any]]:
    """Return the best reviewed pairs. `options` are those of `get_smart_filtered_memories`."""
    if not isinstance(manager := agent.memory_manager, SmartMemoryManager):
        raise ConfigError(
            "The agent has no memory manager. Set memory_manager = SmartMemoryManager(service) "
            "on AgentMemoryMixin, on your subclass or on the agent."
        )
    user_id, agent_name, scope = for_signed_in_user(
        runtime_of(manager), user_id, agent_name, options.get("scope")
    )
    options |= {"scope": scope} if scope else {}
    return manager.get_smart_filtered_memories_sync(
        current_query, user_id, agent_name, limit, **options
    )


class AgentMemoryMixin:
    """Lets an agent recall reviewed answers. Its methods work on the class and on an instance.

    Inside a run with a signed-in user, `user_id` must be one that they may use.

    Example:
        class SupportAgent(AgentMemoryMixin):
            memory_manager = SmartMemoryManager(service)

        await SupportAgent.retrieve_smart_filtered_memories("u1", "How do returns work?")
    """

    memory_manager: SmartMemoryManager | None = None

    retrieve_smart_filtered_memories = _OnClassOrInstance(
        as_coroutine(retrieve_smart_filtered_memories_sync)
    )
    retrieve_smart_filtered_memories_sync = _OnClassOrInstance(
        retrieve_smart_filtered_memories_sync
    )
