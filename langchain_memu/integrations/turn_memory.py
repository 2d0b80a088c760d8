"""Recalling for a turn and saving it: what the middleware, the nodes and the memory class share."""

import inspect
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeVar

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig, ensure_config

from langchain_memu.calls import PreparedCall
from langchain_memu.domain import limits
from langchain_memu.domain.errors import ConfigError, ModelError, StoreError, shown
from langchain_memu.domain.messages import Message, parse_name
from langchain_memu.domain.metadata import parse_metadata
from langchain_memu.domain.requests import Branch, MemorizeRequest, RetrieveRequest, Source
from langchain_memu.domain.results import Layers, RetrieveResult
from langchain_memu.domain.scope import RunScope, Where
from langchain_memu.domain.sharing import Shared, SharedScopes
from langchain_memu.domain.text import digest, well_formed
from langchain_memu.engine import engine_of
from langchain_memu.integrations.turns import ids_of, role_of, spoken, without_reasoning
from langchain_memu.retrieve.block import format_block
from langchain_memu.service import MemoryService

T = TypeVar("T")
OnError = Literal["raise", "continue"]
RunMetadata = Mapping[str, Any] | Callable[[RunnableConfig], Mapping[str, Any] | None] | None

NOTHING = PreparedCall.returning(None)
_NO_SEARCH = {
    "route_intention": False,
    **{layer: {"enabled": False} for layer in ("category", "item", "resource")},
}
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
        on_error: OnError = "raise",
        *,
        shared: Shared = None,
        metadata: RunMetadata = None,
        spares_calls: bool = False,
        splits: bool = False,
    ) -> None:
        self.engine, self.where, self.max_tokens = engine_of(service), where, max_tokens
        if on_error not in ("raise", "continue"):
            raise ConfigError(f'on_error must be "raise" or "continue", not {shown(on_error)}.')
        self.tolerated_errors = (StoreError, ModelError) if on_error == "continue" else ()
        if max_tokens is not None:
            limits.check_count("max_tokens", max_tokens)
        if not isinstance(options, Mapping | None):
            raise ConfigError('options must be a dict of retrieve options, like {"max_rounds": 2}.')
        budget = {} if max_tokens is None else {"budget_tokens": max_tokens}
        given = budget | ({} if profile is True else {"profile": profile}) | dict(options or {})
        parsed = replace(self.engine.parse_options(given), stable_profile=splits)
        self.options = self.engine.sparing_calls(parsed) if spares_calls else parsed
        self.shared = SharedScopes(self.engine.scopes, shared)
        if inspect.iscoroutinefunction(metadata):
            raise ConfigError("metadata must be a dict or a plain function, not async.")
        self._metadata = metadata if callable(metadata) else parse_metadata(metadata)

    def scope(self, config: RunnableConfig | None) -> RunScope:
        """Return the scope of the run that has this config, or else of the enclosing run."""
        return self.engine.run_scope(self.where, config)

    def scope_with_metadata(self, config: RunnableConfig | None) -> RunScope:
        """`scope`, for a run that will save. A background save no longer has the config."""
        scope, given = self.scope(config), self._metadata
        metadata = parse_metadata(given(ensure_config(config))) if callable(given) else given
        return replace(scope, metadata=metadata)

    def format(self, recalled: Layers) -> str:
        """Return what was recalled as text within the budget."""
        return format_block(recalled, self.max_tokens)

    def format_apart(self, recalled: Layers) -> tuple[str, str]:
        """Return the text for the system message, and any that goes beside the user's message."""
        if not self.options.stable_profile:
            return self.format(recalled), ""
        profile, rest = Layers(profile=recalled.profile), replace(recalled, profile=())
        return self.format(profile), self.format(rest)

    def tolerated(self, call: PreparedCall[T], instead: PreparedCall[T]) -> PreparedCall[T]:
        """Return `call`, with `instead` for when the store or a model fails and the run goes on."""

        def log(error: Exception) -> PreparedCall[T]:
            log_outage(error)
            return instead

        return call.recovering(self.tolerated_errors, log)

    def recall(
        self, scope: RunScope, earlier: Sequence[BaseMessage], asked: Sequence[BaseMessage]
    ) -> PreparedCall[RetrieveResult]:
        """Prepare to recall for a turn. Nothing is searched for one without text."""
        query = self._query_text("\n".join(message.text for message in asked))
        context = [
            Message(role_of(message) or "user", self._query_text(message.text))
            for message in spoken(earlier)
        ]
        options = self.shared.added_to(self.options, scope)
        request = RetrieveRequest(scope.read, query, context, options)
        nothing = PreparedCall.returning(RetrieveResult())

        def profile_alone() -> PreparedCall[RetrieveResult]:
            no_search = replace(options, config=options.config.overridden(_NO_SEARCH))
            return self.engine.recall(replace(request, options=no_search))

        # The profile needs no model, so it outlasts an embedder that is down.
        profile = PreparedCall.deferred(profile_alone)
        if query.strip():
            return self.tolerated(
                self.engine.recall(request),
                profile.recovering(self.tolerated_errors, lambda _: nothing),
            )
        return self.tolerated(profile, nothing) if self.options.stable_profile else nothing

    def save(self, scope: RunScope, messages: Sequence[BaseMessage]) -> PreparedCall[None]:
        """Prepare to append messages to the run's conversation, dated now."""
        return self._writing(scope, messages, self.engine.save)

    def discard_replaced(
        self,
        scope: RunScope,
        asked: Sequence[BaseMessage],
        thread: Sequence[BaseMessage],
        since: str | None,
    ) -> PreparedCall[None]:
        """Prepare to remove what other branches of the thread stored after a checkpoint."""
        branch = Branch(ids_of(thread), since, scope.is_nested)

        def discard(request: MemorizeRequest) -> PreparedCall[None]:
            kept = [message for source in request.sources for message in source.messages]
            # A message that the redact hook drops still replaces its earlier version and reply.
            ids = ids_of(asked) - {message.id for message in kept}
            sent = [*kept, *(Message("user", "", id=one) for one in ids)]
            source = Source(sent, conversation_id=parse_name(scope.thread_id, "thread_id"))
            self.engine.discard_other_branches(replace(request, sources=[source]), branch)
            return NOTHING

        return self._writing(scope, asked, discard) if scope.checkpoint else NOTHING

    def _writing(
        self,
        scope: RunScope,
        messages: Sequence[BaseMessage],
        write: Callable[[MemorizeRequest], PreparedCall[None]],
    ) -> PreparedCall[None]:
        engine = self.engine
        user, now = engine.scopes.for_writing(scope.write), engine.runtime.now()
        # Copies, since a background save runs after the caller has the messages back.
        copies = spoken(m.model_copy(update={"content": without_reasoning(m)}) for m in messages)
        if not copies:
            return NOTHING
        # A turn with no thread is named by its start, so that a graph's second agent adds to what
        # its first stored.
        first = messages[0]
        thread = scope.thread_id or (digest(first.id, first.text) if first.id else None)

        def prepare() -> PreparedCall[None]:
            request = engine.parse_memorize(user, copies, thread, now, metadata=scope.metadata)
            return write(replace(request, checkpoint=scope.checkpoint))

        return PreparedCall.deferred(prepare)

    def _query_text(self, text: str) -> str:
        # Text is cut after it is redacted, or the hook could miss a number that was cut in two.
        return well_formed(
            text if self.engine.runtime.redactor.hook else text[: limits.QUERY_CHARS]
        )


def log_outage(error: Exception) -> None:
    """Log a failure that `on_error="continue"` lets a run outlast."""
    logging.getLogger("langchain_memu").error("The run goes on without memory: %s", error)
