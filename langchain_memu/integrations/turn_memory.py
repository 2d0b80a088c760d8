"""Recalling for a turn and saving it: what the middleware, the nodes and the memory share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from langchain_core.runnables import RunnableConfig

from langchain_memu.domain import limits
from langchain_memu.domain.errors import ConfigError
from langchain_memu.domain.scope import ALL_SCOPES, Where
from langchain_memu.domain.text import digest
from langchain_memu.integrations.scoping import RunScope, check_service, run_scope
from langchain_memu.integrations.turns import Said
from langchain_memu.retrieve.context import format_context
from langchain_memu.retrieve.state import Request
from langchain_memu.runtime import report
from langchain_memu.service import MemoryService

T = TypeVar("T")
U = TypeVar("U")

MAX_TOKENS = 1000
"""How much recalled text reaches a prompt, unless the user says otherwise."""

_EARLIER_MESSAGES = 8


@dataclass(frozen=True)
class PreparedCall(Generic[T]):
    """A call of the service that is ready to be made, blocking or not."""

    service: MemoryService
    method: str
    arguments: dict[str, Any] | None
    """`None` if there is nothing to do, and the result is empty."""
    finish: Callable[[dict[str, Any]], T]

    def run(self) -> T:
        """Make the call and wait."""
        method = getattr(self.service, f"{self.method}_sync")
        return self._finished(method(**self.arguments) if self.arguments else {})

    async def arun(self) -> T:
        """Make the call without blocking the event loop."""
        method = getattr(self.service, self.method)
        return self._finished(await method(**self.arguments) if self.arguments else {})

    def then(self, step: Callable[[T], U]) -> "PreparedCall[U]":
        """Return the call with one more step after it."""
        return PreparedCall(
            self.service, self.method, self.arguments, lambda r: step(self.finish(r))
        )

    def _finished(self, result: dict[str, Any]) -> T:
        report(result.get("warnings", ()))
        return self.finish(result)


class TurnMemory:
    """A service with an integration's settings, which are checked at once."""

    def __init__(
        self,
        service: MemoryService,
        where: Where | None,
        max_tokens: int | None = MAX_TOKENS,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.service, self.where = check_service(service), where
        self.max_tokens = None if max_tokens is None else check_count("max_tokens", max_tokens)
        if not isinstance(options, Mapping | None):
            raise ConfigError('options must be a dict of retrieve options, like {"max_rounds": 2}.')
        self.options = dict(options or {})
        Request.of(
            service._runtime, {"queries": "", "where": ALL_SCOPES, "retrieve_options": self.options}
        )

    def scope(self, config: RunnableConfig | None) -> RunScope:
        """Return the scope of the run that has this config, or else of the enclosing run."""
        return run_scope(self.service, self.where, config)

    def text(self, context: Mapping[str, Any]) -> str:
        """Return what was recalled as text within the budget."""
        return format_context(context, self.max_tokens)

    def recall(
        self,
        scope: RunScope,
        earlier: list[Said],
        asked: list[Said],
        finish: Callable[[dict[str, Any]], T],
    ) -> PreparedCall[T]:
        """Prepare to recall for a turn. Nothing is recalled for one without text."""
        now = {"role": "user", "content": "\n".join(message["content"] for message in asked)}
        queries = [
            {"role": message["role"], "content": message["content"][: limits.QUERY_CHARS]}
            for message in (*earlier[-_EARLIER_MESSAGES:], now)
        ]
        arguments = self.options | {"queries": queries, "where": scope.read}
        has_text = bool(queries[-1]["content"].strip())
        return PreparedCall(self.service, "retrieve", arguments if has_text else None, finish)

    def save(self, scope: RunScope, said: list[Said]) -> PreparedCall[None]:
        """Prepare to append messages to the run's conversation, dated now."""
        arguments = {
            "messages": said,
            "user": self.service._runtime.scopes.for_writing(scope.write),
            "conversation_id": scope.thread_id or _named_by_its_start(said),
            "at": self.service._runtime.now(),
        }
        return PreparedCall(self.service, "memorize", arguments if said else None, lambda _: None)


def _named_by_its_start(said: list[Said]) -> str | None:
    """Name a turn with no thread, so that a graph's second agent adds to what its first stored."""
    return digest(said[0]["id"], said[0]["content"]) if said and said[0]["id"] else None


def check_count(name: str, value: object, least: int = 0) -> int:
    """Raise `ConfigError` unless a setting is a whole number from `least`."""
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise ConfigError(f"{name} must be a whole number from {least}, not {value!r:.40}.")
    return value
