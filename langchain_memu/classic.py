"""Memory for the chains of langchain-classic."""

from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig
from pydantic import PrivateAttr

from langchain_memu.domain.errors import ScopeError
from langchain_memu.domain.scope import Where
from langchain_memu.engine import Engine, engine_of
from langchain_memu.integrations.chain.memory import MemuMemory
from langchain_memu.service import MemoryService

try:
    from langchain_classic.base_memory import BaseMemory
except ImportError as error:
    raise ImportError(
        'langchain_memu.classic needs langchain-classic. Run: pip install "langchain-memu[classic]"'
    ) from error

__all__ = ["MemuClassicMemory"]


class MemuClassicMemory(BaseMemory):
    """`MemuMemory` as the `memory` of a classic chain. It takes the same arguments.

    Classic chains do not pass their config to their memory. So the scope is `where`, narrowed
    or given by scope fields among the chain's inputs. Of the run around the chain, only
    its signed-in user counts.

    Example:
        memory = MemuClassicMemory(service=service, where={"user_id": "u1"})
        ConversationChain(llm=model, memory=memory).invoke({"input": "I am vegan."})
    """

    _memory: MemuMemory = PrivateAttr()
    _engine: Engine = PrivateAttr()
    _is_fixed: bool = PrivateAttr()

    def __init__(self, service: MemoryService, where: Where | None = None, **settings: Any) -> None:
        super().__init__()
        self._memory = MemuMemory(service, where, **settings)
        self._engine, self._is_fixed = engine_of(service), where is not None

    @property
    def memory_variables(self) -> list[str]:
        """The prompt variables that this fills."""
        return self._memory.memory_variables

    def load_memory_variables(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """Return the conversation's last turns, then what is recalled."""
        return self._memory.load_memory_variables(inputs, self._config(inputs))

    async def aload_memory_variables(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """`load_memory_variables`, without blocking the event loop."""
        return await self._memory.aload_memory_variables(inputs, self._config(inputs))

    def save_context(self, inputs: dict[str, Any], outputs: dict[str, str]) -> None:
        """Store a turn."""
        self._memory.save_context(inputs, outputs, self._config(inputs))

    async def asave_context(self, inputs: dict[str, Any], outputs: dict[str, str]) -> None:
        """`save_context`, without blocking the event loop."""
        await self._memory.asave_context(inputs, outputs, self._config(inputs))

    def clear(self, where: Mapping[str, Any] | None = None) -> None:
        """Start a new conversation, for the user in `where` if the scope is not fixed."""
        self._memory.clear(self._config(where or {}))

    async def aclear(self, where: Mapping[str, Any] | None = None) -> None:
        """`clear`, without blocking the event loop."""
        await self._memory.aclear(self._config(where or {}))

    def _config(self, inputs: Mapping[str, Any]) -> RunnableConfig:
        """Replace the enclosing run's values, which may be another user's than this chain's."""
        rules, identity = self._engine.scopes, self._engine.runtime.identity
        given = rules.found_in(inputs)
        names_owner = self._is_fixed or {rules.owner, f"{rules.owner}__in"} & given.keys()
        if not names_owner and not identity.granted():
            raise ScopeError(
                f'No scope given. Pass where={{"{rules.owner}": ...}}, or put {rules.owner} among '
                "the chain's inputs. A classic chain does not pass its config to its memory."
            )
        return {"configurable": given}
