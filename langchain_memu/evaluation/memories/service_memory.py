"""This library as a memory under test."""

import inspect
import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any
from uuid import uuid4

from langchain_memu.domain.errors import ConfigError
from langchain_memu.domain.limits import check_count
from langchain_memu.domain.results import RetrieveResult
from langchain_memu.domain.scope import Filter
from langchain_memu.domain.text import digest
from langchain_memu.domain.times import parse_time
from langchain_memu.engine import engine_of
from langchain_memu.evaluation.datasets.samples import Session, Turn
from langchain_memu.evaluation.memories.base import MOST_TOKENS, BufferedMemory
from langchain_memu.retrieve.block import format_block
from langchain_memu.service import MemoryService


class ServiceMemory(BufferedMemory):
    """A `MemoryService`, used under a random owner so that no other data is read or forgotten.

    Args:
        service: The default is a private one, with the local embedder and no chat model.
        k: How many items to recall. The default is the service's.
        max_tokens: The budget of the context, as in `format_context`.
        user: Values for the scope's other fields, if it requires any.
        **options: Any key of `retrieve_config`.

    Example:
        ServiceMemory(MemoryService(llm="gpt-4o-mini"), k=20, method="llm")
    """

    def __init__(
        self,
        service: MemoryService | None = None,
        *,
        k: int | None = None,
        max_tokens: int | None = None,
        user: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self.service = MemoryService() if service is None else service
        if not isinstance(self.service, MemoryService):
            raise ConfigError(f"ServiceMemory takes a MemoryService, not {type(service).__name__}.")
        self._engine = engine_of(self.service)
        self._runtime = runtime = self._engine.runtime
        config = runtime.retrieve_config.overridden(options)
        self._config = config if k is None else config.overridden({"item": {"top_k": k}})
        self._engine.parse_options(self._config.model_dump())
        if max_tokens is not None:
            check_count("max_tokens", max_tokens, 1, MOST_TOKENS)
        self._max_tokens = max_tokens
        self._fields = dict(user or {})
        if runtime.scopes.owner in self._fields:
            raise ConfigError(f"Leave {runtime.scopes.owner} out of user: it is chosen at random.")
        self._move()

    def _default_name(self) -> str:
        """The class, its method, and a digest of the other settings, the models and the hooks."""
        runtime = self._runtime
        parts = (self._config, runtime.memorize_config, runtime.prompts)
        hooks = {"ranker": runtime.ranker, "judge": runtime.judge}
        reranker = runtime.reranker and runtime.reranker.given
        settings = digest(
            [json.loads(part.model_dump_json()) for part in parts],
            self._max_tokens,
            runtime.store.embedder.name,
            runtime.chat and runtime.chat.name,
            [type(reranker).__name__, str(getattr(reranker, "model", ""))],
            # Left out when unset, so that results saved without them stay valid.
            *([role, _identify(hook.given)] for role, hook in hooks.items() if hook),
        )
        return f"{super()._default_name()}({self._config.method}, {settings[:8]})"

    def finish(self, now: datetime | None) -> None:
        """Write what is held, and read "last week" in a question as the week before `now`."""
        super().finish(now)
        self._samples += 1
        if now is not None:
            self._reach(now)

    def retrieve(self, query: str) -> str:
        """Return what the service recalls, as `format_context` prints it."""
        return format_block(self._recall(query, {}), self._max_tokens)

    def search(self, query: str, k: int) -> Sequence[Sequence[str]]:
        """Return the `message_ids` of each of the best `k` items."""
        found = self._recall(query, {"item": {"top_k": k}, "category": {"stop_early": False}})
        return [item.message_ids for item in found.items]

    def reset(self) -> None:
        """Forget what was ingested, and move to a new scope."""
        super().reset()
        self.service.forget_sync(where=self._scope)
        self._move()

    def _move(self) -> None:
        scope = self._fields | {self._runtime.scopes.owner: str(uuid4())}
        self._scope = self._runtime.scopes.for_writing(scope)
        self._now: datetime | None = None
        self._samples = 0

    def _reach(self, moment: datetime) -> None:
        # `as_of` hides what was said after it, so it is never earlier than a session.
        moment = parse_time(moment, self._runtime.zone, "A sample's date")
        self._now = max(moment, self._now or moment)

    def _write(self, turns: list[Turn], session: Session) -> None:
        self._reach(session.date)
        messages = [
            {"role": turn.role, "name": turn.speaker, "id": turn.id, "content": turn.content}
            for turn in turns
            if turn.content.strip()
        ]
        # Ids are unique only within a sample, so a later one must not pass for an edit.
        conversation = digest(session.id, self._samples) if self._samples else session.id
        if messages:
            request = self._engine.parse_memorize(self._scope, messages, conversation, session.date)
            self._engine.save(request).run()

    def _recall(self, query: str, overrides: Mapping[str, Any]) -> RetrieveResult:
        self._flush()
        options = self._config.overridden(overrides).model_dump(exclude_unset=True) | {
            "as_of": self._now
        }
        request = self._engine.parse_retrieve(Filter.exactly(self._scope), query, options)
        return self._engine.recall(request).run()


def _identify(function: object) -> list[object]:
    """Describe a function by its name and source, which are the same in the next process."""
    if isinstance(function, partial):
        return [_identify(function.func), repr(function.args), repr(function.keywords)]
    code = function if inspect.isroutine(function) else type(function)
    try:
        source = inspect.getsource(code)
    except (OSError, TypeError):
        source = None  # A built-in, or code typed at a prompt, has only its name.
    return [code.__qualname__, source]
