"""Recalling for a chain's turn and saving it, for `MemuMemory` and the runnables that it wraps."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig

from langchain_memu.calls import PreparedCall
from langchain_memu.domain.records import Item
from langchain_memu.domain.results import RetrieveResult
from langchain_memu.domain.scope import RunScope
from langchain_memu.domain.text import clip
from langchain_memu.integrations.chain.conversations import Conversations
from langchain_memu.integrations.chain.exchange import reply_of, turn_of, with_ids
from langchain_memu.integrations.forgetting import skips_turn
from langchain_memu.integrations.turn_memory import NOTHING, TurnMemory
from langchain_memu.integrations.turns import ThreadTurn, spoken
from langchain_memu.retrieve.block import quoted

_LONGEST_TURN = 200


class ChainKeys(Protocol):
    """Where a chain has its memory, its input and its output. A user may change these later."""

    memory_key: str
    return_messages: bool
    input_key: str | None
    output_key: str | None


@dataclass(frozen=True)
class ChainHistory:
    """Finds the turn in a chain's inputs, gives it its history, and stores it with the output."""

    memory: TurnMemory
    conversations: Conversations
    recent_messages: int
    keys: ChainKeys

    def scope(self, inputs: object, config: RunnableConfig | None) -> RunScope:
        """Return the run's scope, or raise `ScopeError` if the inputs contradict it."""
        scope = self.memory.scope_with_metadata(config)
        if isinstance(inputs, Mapping) and isinstance(scope.write, Mapping):
            fields = {key.removesuffix("__in") for key in scope.write}
            if given := {field: inputs[field] for field in fields if inputs.get(field) is not None}:
                self.memory.engine.scopes.at_run_time(scope.write, given)
        return scope

    def turn(self, inputs: object) -> ThreadTurn:
        """Return the user's turn in a chain's inputs."""
        others = self._other_keys
        is_empty = isinstance(inputs, Mapping) and not inputs.keys() - others
        return turn_of([] if is_empty else inputs, self.keys.input_key, others)

    def load(
        self, scope: RunScope, inputs: object, *, as_messages: bool
    ) -> PreparedCall[str | list[BaseMessage]]:
        """Prepare to give the conversation's last messages, followed by what is recalled."""
        call = PreparedCall.deferred(lambda: self._load(scope, inputs, as_messages=as_messages))
        return self.memory.tolerated(call, PreparedCall.returning([] if as_messages else ""))

    def _load(
        self, scope: RunScope, inputs: object, *, as_messages: bool
    ) -> PreparedCall[str | list[BaseMessage]]:
        turn = self.turn(inputs)
        # A caller who sends the earlier turns keeps the history, and would get it twice.
        count = 0 if spoken(turn.earlier) else self.recent_messages
        begun = self._stored_part(scope, turn)
        recent = self.conversations.last_messages(scope, count + len(begun))
        messages = [self._as_message(item) for item in recent[: len(recent) - len(begun)]]
        shown = {item.id for item in recent}

        def finish(found: RetrieveResult) -> str | list[BaseMessage]:
            items = [item for item in found.items if item.id not in shown]
            recalled = self.memory.format(replace(found, items=items))
            if as_messages:
                # Not a system message, which some providers take only at the start.
                return [*messages, HumanMessage(recalled)] if recalled else messages
            return "\n".join(filter(None, [_transcript(messages), recalled]))

        return self.memory.recall(scope, turn.earlier + messages, turn.asked).then(finish)

    def save(
        self, scope: RunScope, inputs: object, outputs: object, started: int
    ) -> PreparedCall[None]:
        """Prepare to store a turn, unless `forget_memory` was called since it `started`."""
        call = PreparedCall.deferred(lambda: self._save(scope, inputs, outputs, started))
        return self.memory.tolerated(call, NOTHING)

    def _save(
        self, scope: RunScope, inputs: object, outputs: object, started: int
    ) -> PreparedCall[None]:
        turn = self.turn(inputs)
        reply = ThreadTurn([], reply_of(outputs, inputs, self.keys.output_key, self._other_keys))
        if (
            turn.forget_count
            or reply.forget_count
            or skips_turn(self.memory.engine, scope, started)
        ):
            return self.memory.save(scope, [])
        said = with_ids([] if self._stored_part(scope, turn) else turn.asked, reply.replies)
        return self.memory.save(self.conversations.current(scope), said)

    @property
    def _other_keys(self) -> set[str]:
        return {self.keys.memory_key, "stop", *self.memory.engine.scopes.fields}

    def _stored_part(self, scope: RunScope, turn: ThreadTurn) -> list[Item]:
        """Return what earlier calls of a tool loop stored of this turn."""
        if not turn.is_under_way:
            return []
        redactor = self.memory.engine.runtime.redactor
        if not (asked := [text for m in turn.asked if (text := redactor.text(str(m.text)))]):
            return []
        items = self.conversations.last_messages(scope, _LONGEST_TURN)
        end = max((n + 1 for n, item in enumerate(items) if item.role == "user"), default=0)
        part = items[max(end - len(asked), 0) :]
        return part if [item.text for item in part if item.role == "user"] == asked else []

    def _as_message(self, item: Item) -> BaseMessage:
        budget = self.memory.max_tokens
        text = item.text if budget is None else clip(item.text, budget)
        return HumanMessage(text) if item.role == "user" else AIMessage(text)


def _transcript(messages: list[BaseMessage]) -> str:
    lines = [f"{'Human' if m.type == 'human' else 'AI'}: {quoted(m.text)}" for m in messages]
    return "\n".join(["<conversation>", *lines, "</conversation>"]) if lines else ""
