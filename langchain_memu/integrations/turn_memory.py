"""Recalling for a turn and saving it: what the middleware, the nodes and the memory class share."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from langchain_memu.calls import PreparedCall
from langchain_memu.domain import limits
from langchain_memu.domain.errors import ConfigError
from langchain_memu.domain.messages import Message
from langchain_memu.domain.requests import RetrieveRequest
from langchain_memu.domain.results import Layers, RetrieveResult
from langchain_memu.domain.scope import RunScope, Where
from langchain_memu.domain.text import digest, well_formed
from langchain_memu.engine import engine_of
from langchain_memu.integrations.turns import role_of, spoken
from langchain_memu.retrieve.block import format_block
from langchain_memu.service import MemoryService

MAX_TOKENS = 1000
"""How much recalled text reaches a prompt, unless the user says otherwise."""


class TurnMemory:
    """The engine with one integration's settings, which are checked at once."""

    def __init__(
        self,
        service: MemoryService,
        where: Where | None,
        max_tokens: int | None = MAX_TOKENS,
        options: Mapping[str, Any] | None = None,
        profile: bool = True,
        *,
        spares_calls: bool = False,
    ) -> None:
        self.engine, self.where, self.max_tokens = engine_of(service), where, max_tokens
        if max_tokens is not None:
            limits.check_count("max_tokens", max_tokens)
        if not isinstance(options, Mapping | None):
            raise ConfigError('options must be a dict of retrieve options, like {"max_rounds": 2}.')
        budget = {} if max_tokens is None else {"budget_tokens": max_tokens}
        given = budget | ({} if profile is True else {"profile": profile}) | dict(options or {})
        self._options = self.engine.parse_options(given)
        if spares_calls:
            self._options = self.engine.sparing_calls(self._options)

    def scope(self, config: RunnableConfig | None) -> RunScope:
        """Return the scope of the run that has this config, or else of the enclosing run."""
        return self.engine.run_scope(self.where, config)

    def format(self, recalled: Layers) -> str:
        """Return what was recalled as text within the budget."""
        return format_block(recalled, self.max_tokens)

    def recall(
        self, scope: RunScope, earlier: Sequence[BaseMessage], asked: Sequence[BaseMessage]
    ) -> PreparedCall[RetrieveResult]:
        """Prepare to recall for a turn. Nothing is recalled for one without text."""
        if not (query := _query_text("\n".join(message.text for message in asked))).strip():
            return PreparedCall.returning(RetrieveResult())
        context = [
            Message(role_of(message) or "user", _query_text(message.text))
            for message in spoken(earlier)
        ]
        request = RetrieveRequest(scope.read, query, context, self._options)
        return self.engine.recall(request)

    def save(self, scope: RunScope, messages: Sequence[BaseMessage]) -> PreparedCall[None]:
        """Prepare to append messages to the run's conversation, dated now."""
        engine = self.engine
        user, now = engine.scopes.for_writing(scope.write), engine.runtime.now()
        if not messages:
            return PreparedCall.returning(None)
        # A turn with no thread is named by its start, so that a graph's second agent adds to what
        # its first stored.
        first = messages[0]
        thread = scope.thread_id or (digest(first.id, first.text) if first.id else None)
        # Copies, since a background save runs after the caller has the messages back.
        copies = [message.model_copy(update={"content": str(message.text)}) for message in messages]
        return PreparedCall.deferred(
            lambda: engine.save(engine.parse_memorize(user, copies, thread, now))
        )


def _query_text(text: str) -> str:
    return well_formed(text[: limits.QUERY_CHARS])
