"""Memory for a chain."""

import asyncio
import threading
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import Runnable, RunnableConfig

from langchain_memu.domain.errors import ConfigError
from langchain_memu.domain.messages import parse_name
from langchain_memu.domain.records import Item
from langchain_memu.domain.scope import Where
from langchain_memu.domain.text import clip, digest
from langchain_memu.integrations.chain.conversations import Conversations
from langchain_memu.integrations.chain.exchange import reply_of, turn_of, with_ids
from langchain_memu.integrations.chain.wrapping import wrapped
from langchain_memu.integrations.forgetting import moment, skips_turn
from langchain_memu.integrations.scoping import RunScope, check_inputs
from langchain_memu.integrations.turn_memory import (
    MAX_TOKENS,
    PreparedCall,
    TurnMemory,
    check_count,
)
from langchain_memu.integrations.turns import Turn, said_in
from langchain_memu.retrieve.context import quoted
from langchain_memu.service import MemoryService

_OPEN_TURNS = 10_000
_LONGEST_TURN = 200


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
    ) -> None:
        if not memory_key or not isinstance(memory_key, str) or memory_key == input_key:
            raise ConfigError("memory_key must be a prompt variable's name, other than input_key.")
        self.memory_key, self.return_messages = memory_key, return_messages
        self.input_key, self.output_key = input_key, output_key
        self._door = TurnMemory(service, where, max_tokens, options)
        self._recent = 2 * check_count("recent_turns", recent_turns)
        self._conversations = Conversations(
            service._runtime, parse_name(conversation_id, "conversation_id")
        )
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
        return self._loading(inputs, config).run()

    async def aload_memory_variables(
        self, inputs: Any, config: RunnableConfig | None = None
    ) -> dict[str, Any]:
        """`load_memory_variables`, without blocking the event loop."""
        return await (await asyncio.to_thread(self._loading, inputs, config)).arun()

    def save_context(self, inputs: Any, outputs: Any, config: RunnableConfig | None = None) -> None:
        """Store a turn, unless `forget_memory` was called for its user since it was loaded."""
        self._saving(inputs, outputs, config).run()

    async def asave_context(
        self, inputs: Any, outputs: Any, config: RunnableConfig | None = None
    ) -> None:
        """`save_context`, without blocking the event loop."""
        await (await asyncio.to_thread(self._saving, inputs, outputs, config)).arun()

    def clear(self, config: RunnableConfig | None = None) -> None:
        """Start a new conversation for one user and thread. It deletes nothing: `forget` does."""
        self._conversations.restart(self._door.scope(config))

    async def aclear(self, config: RunnableConfig | None = None) -> None:
        """`clear`, without blocking the event loop."""
        await asyncio.to_thread(self.clear, config)

    def wrap(self, runnable: Runnable[Any, Any]) -> Runnable[Any, Any]:
        """Return `runnable`, recalling before each run and saving after each that completes.

        A dict input gains `memory_key`. Messages, or text for a chat model, get the memory as
        messages in front of them.
        """
        return wrapped(self, runnable)

    def _scope(self, inputs: object, config: RunnableConfig | None) -> RunScope:
        scope = self._door.scope(config)
        check_inputs(self._door.service, scope, inputs)
        return scope

    def _turn(self, inputs: object) -> Turn:
        others = self._other_keys
        is_empty = isinstance(inputs, Mapping) and not inputs.keys() - others
        return turn_of([] if is_empty else inputs, self.input_key, others)

    @property
    def _other_keys(self) -> set[str]:
        return {self.memory_key, "stop", *self._door.service._runtime.scopes.fields}

    def _loading(
        self, inputs: object, config: RunnableConfig | None
    ) -> PreparedCall[dict[str, Any]]:
        scope = self._scope(inputs, config)
        key = self._turn_key(scope, inputs)
        with self._lock:
            self._loaded_at[key] = moment()
            if len(self._loaded_at) > _OPEN_TURNS:
                del self._loaded_at[next(iter(self._loaded_at))]
        return self._recalling(scope, inputs, as_messages=self.return_messages)

    def _saving(
        self, inputs: object, outputs: object, config: RunnableConfig | None
    ) -> PreparedCall[None]:
        scope = self._scope(inputs, config)
        keys = self._turn_key(scope, inputs), self._turn_key(scope, {})
        with self._lock:
            started = max(self._loaded_at.pop(key, -1) for key in keys)
        return self._storing(scope, inputs, outputs, moment() if started < 0 else started)

    def _turn_key(self, scope: RunScope, inputs: object) -> str:
        asked = [message["content"] for message in self._turn(inputs).asked]
        return digest(self._conversations.key(scope), asked)

    def _recalling(
        self, scope: RunScope, inputs: object, *, as_messages: bool
    ) -> PreparedCall[dict[str, Any]]:
        turn = self._turn(inputs)
        # A caller who sends the earlier turns keeps the history, and would get it twice.
        count = 0 if said_in(turn.earlier) else self._recent
        begun = self._stored_part(scope, turn)
        recent = self._conversations.last_messages(scope, count + len(begun))
        messages = [self._as_message(item) for item in recent[: len(recent) - len(begun)]]
        shown = {item.id for item in recent}

        def finish(context: dict[str, Any]) -> dict[str, Any]:
            items = [item for item in context.get("items", ()) if item["id"] not in shown]
            recalled = self._door.text(context | {"items": items})
            if as_messages:
                # Not a system message, which some providers take only at the start.
                return {self.memory_key: messages + ([HumanMessage(recalled)] if recalled else [])}
            return {self.memory_key: "\n".join(filter(None, [_transcript(messages), recalled]))}

        return self._door.recall(scope, said_in(turn.earlier + messages), turn.asked, finish)

    def _storing(
        self, scope: RunScope, inputs: object, outputs: object, started: int
    ) -> PreparedCall[None]:
        turn = self._turn(inputs)
        reply = Turn([], reply_of(outputs, inputs, self.output_key, self._other_keys))
        if turn.forgets or reply.forgets or skips_turn(self._door.service, scope, started):
            return self._door.save(scope, [])
        said = with_ids([] if self._stored_part(scope, turn) else turn.asked, reply.replies)
        return self._door.save(self._conversations.current(scope), said)

    def _stored_part(self, scope: RunScope, turn: Turn) -> list[Item]:
        """Return what earlier calls of a tool loop stored of this turn."""
        if not turn.is_under_way:
            return []
        items = self._conversations.last_messages(scope, _LONGEST_TURN)
        end = max((n + 1 for n, item in enumerate(items) if item.role == "user"), default=0)
        part, asked = items[max(end - len(turn.asked), 0) :], [m["content"] for m in turn.asked]
        return part if [item.text for item in part if item.role == "user"] == asked else []

    def _as_message(self, item: Item) -> BaseMessage:
        budget = self._door.max_tokens
        text = item.text if budget is None else clip(item.text, budget)
        return HumanMessage(text) if item.role == "user" else AIMessage(text)


def _transcript(messages: list[BaseMessage]) -> str:
    lines = [f"{'Human' if m.type == 'human' else 'AI'}: {quoted(m.text)}" for m in messages]
    return "\n".join(["<conversation>", *lines, "</conversation>"]) if lines else ""
