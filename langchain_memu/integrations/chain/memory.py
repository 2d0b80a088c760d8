"""Memory for a chain."""

import threading
from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig

from langchain_memu.calls import PreparedCall, in_thread
from langchain_memu.domain.errors import ConfigError
from langchain_memu.domain.limits import check_count
from langchain_memu.domain.messages import parse_name
from langchain_memu.domain.scope import RunScope, Where
from langchain_memu.domain.sharing import Shared
from langchain_memu.domain.text import digest
from langchain_memu.integrations.chain.conversations import Conversations
from langchain_memu.integrations.chain.history import ChainHistory
from langchain_memu.integrations.chain.wrapping import wrap_runnable
from langchain_memu.integrations.forgetting import sequence_number
from langchain_memu.integrations.turn_memory import MAX_TOKENS, OnError, RunMetadata, TurnMemory
from langchain_memu.service import MemoryService

_OPEN_TURNS = 10_000


class MemuMemory:
    """Gives a chain the conversation's last turns, then what is recalled, and saves each turn.

    One instance can serve many users. Each method takes the scope and `thread_id` from its
    `config`, or without one from the run that it is called in.

    Args:
        service: The memory.
        where: A fixed scope. Values in the run's config or context narrow it, or stand in for it.
        memory_key: The prompt variable to fill.
        return_messages: Fill it with messages, for a `MessagesPlaceholder`, instead of text.
        input_key: The input that holds the user's turn, if there is any doubt.
        output_key: The output that holds the reply, if there is any doubt.
        conversation_id: The conversation of runs with no `thread_id`. By default, a new one.
        recent_turns: How many of the conversation's last turns are given.
        max_tokens: The most recalled text that is given, and the most of each recent message.
        options: Options of `retrieve`.
        profile: Whether the prompt gets the user's profile and standing instructions.
        on_error: `"continue"` logs a failure of the store or a model, and lets the chain go on.
        shared: More scopes to recall from, or a function from the run's scope to them.
        metadata: What to keep with each message, or a function from the run's config to that.

    Example:
        chain = MemuMemory(service=service).wrap(prompt | model)
        chain.invoke({"input": "I am vegan."}, {"configurable": {"user_id": "u1"}})
    """

    def __init__(
        self,
        service: MemoryService,
        where: Where | None = None,
        *,
        memory_key: str = "history",
        return_messages: bool = False,
        input_key: str | None = None,
        output_key: str | None = None,
        conversation_id: str | None = None,
        recent_turns: int = 3,
        max_tokens: int | None = MAX_TOKENS,
        options: Mapping[str, Any] | None = None,
        profile: bool = True,
        on_error: OnError = "raise",
        shared: Shared = None,
        metadata: RunMetadata = None,
    ) -> None:
        if not memory_key or not isinstance(memory_key, str) or memory_key == input_key:
            raise ConfigError("memory_key must be a prompt variable's name, other than input_key.")
        self.memory_key, self.return_messages = memory_key, return_messages
        self.input_key, self.output_key = input_key, output_key
        memory = TurnMemory(
            service, where, max_tokens, options, profile, on_error, shared=shared, metadata=metadata
        )
        recent = 2 * check_count("recent_turns", recent_turns)
        conversations = Conversations(memory.engine, parse_name(conversation_id, "conversation_id"))
        self._history = ChainHistory(memory, conversations, recent, keys=self)
        self._loaded_at: dict[str, int] = {}
        self._lock = threading.Lock()

    @property
    def memory_variables(self) -> list[str]:
        """The prompt variables that this fills."""
        return [self.memory_key]

    def load_memory_variables(
        self, inputs: Any, config: RunnableConfig | None = None
    ) -> dict[str, Any]:
        """Return `{memory_key: ...}` for the turn in `inputs`. With `{}`, only the last turns."""
        return self._prepare_load(inputs, config).run()

    async def aload_memory_variables(
        self, inputs: Any, config: RunnableConfig | None = None
    ) -> dict[str, Any]:
        """`load_memory_variables`, without blocking the event loop."""
        return await PreparedCall.deferred(lambda: self._prepare_load(inputs, config)).arun()

    def save_context(self, inputs: Any, outputs: Any, config: RunnableConfig | None = None) -> None:
        """Store a turn, unless `forget_memory` was called for its user since it was loaded."""
        self._prepare_save(inputs, outputs, config).run()

    async def asave_context(
        self, inputs: Any, outputs: Any, config: RunnableConfig | None = None
    ) -> None:
        """`save_context`, without blocking the event loop."""
        await PreparedCall.deferred(lambda: self._prepare_save(inputs, outputs, config)).arun()

    def clear(self, config: RunnableConfig | None = None) -> None:
        """Start a new conversation for one user and thread. It deletes nothing: `forget` does."""
        self._history.conversations.restart(self._history.memory.scope(config))

    async def aclear(self, config: RunnableConfig | None = None) -> None:
        """`clear`, without blocking the event loop."""
        await in_thread(self.clear, config)

    def wrap(self, runnable: Runnable[Any, Any]) -> Runnable[Any, Any]:
        """Return `runnable`, recalling before each run and saving after each that completes.

        A dict input gains `memory_key`. Messages, or text for a chat model, get the memory as
        messages in front of them.
        """
        return wrap_runnable(self._history, runnable)

    def _prepare_load(
        self, inputs: object, config: RunnableConfig | None
    ) -> PreparedCall[dict[str, Any]]:
        scope = self._history.scope(inputs, config)
        key = self._turn_key(scope, inputs)
        with self._lock:
            self._loaded_at[key] = sequence_number()
            if len(self._loaded_at) > _OPEN_TURNS:
                del self._loaded_at[next(iter(self._loaded_at))]
        call = self._history.load(scope, inputs, as_messages=self.return_messages)
        return call.then(lambda value: {self.memory_key: value})

    def _prepare_save(
        self, inputs: object, outputs: object, config: RunnableConfig | None
    ) -> PreparedCall[None]:
        scope = self._history.scope(inputs, config)
        keys = self._turn_key(scope, inputs), self._turn_key(scope, {})
        with self._lock:
            started = max(self._loaded_at.pop(key, -1) for key in keys)
        return self._history.save(
            scope, inputs, outputs, sequence_number() if started < 0 else started
        )

    def _turn_key(self, scope: RunScope, inputs: object) -> str:
        asked = [message.text for message in self._history.turn(inputs).asked]
        return digest(self._history.conversations.key(scope), asked)
