"""What the graphs' nodes share, and how a node written once runs both sync and async.

A node that needs the chat model is a generator: it yields an `ModelCall` and is sent the `Answer`.
"""

import logging
import weakref
from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import Any, Protocol, TypeVar

from langchain_core.documents import BaseDocumentCompressor
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import run_in_executor

from langchain_memu.domain.config import MemorizeConfig, RetrieveConfig
from langchain_memu.domain.errors import StoreError
from langchain_memu.domain.scope import ScopeRules
from langchain_memu.domain.times import parse_time
from langchain_memu.models.chat import Answer, Chat, ModelCall, Reply
from langchain_memu.models.prompts import Prompts
from langchain_memu.store.store import Store

T = TypeVar("T")
Steps = Generator[ModelCall[Any], Answer[Any], T]
Update = dict[str, Any]
Ranker = Callable[[str, list[dict[str, Any]]], Iterable[Mapping[str, Any] | str]]
Judge = Callable[[str, dict[str, Any]], bool | str | None]


class Pending(Protocol):
    """Writes that were accepted and are not yet in the store."""

    def wait(self) -> object:
        """Return when they are."""


def report(warnings: Iterable[str]) -> None:
    """Log the warnings of a call whose caller does not receive them."""
    for warning in warnings:
        logging.getLogger("langchain_memu").warning("%s", warning)


@dataclass(repr=False, eq=False)
class Runtime:
    """The parts of one service."""

    scopes: ScopeRules
    chat: Chat | None
    prompts: Prompts
    reranker: BaseDocumentCompressor | None
    ranker: Ranker | None
    judge: Judge | None
    retrieve_config: RetrieveConfig
    memorize_config: MemorizeConfig
    clock: Callable[[], datetime]
    zone: tzinfo
    pending: weakref.WeakSet[Pending] = field(default_factory=weakref.WeakSet, init=False)
    _store: Store | None = field(default=None, init=False)
    _release: Callable[[], object] = field(default_factory=lambda: lambda: None, init=False)

    @property
    def store(self) -> Store:
        """The store, unless the service was closed."""
        if self._store is None:
            raise StoreError("This MemoryService is closed. Create a new one.")
        return self._store

    @property
    def extracts(self) -> bool:
        """Whether `memorize` has a model add facts."""
        return self.chat is not None and self.memorize_config.extract is not False

    def use(self, store: Store | None) -> None:
        """Take over one use of `store`, and give up the store held before."""
        for writes in list(self.pending):
            writes.wait()
        release, self._store = self._release, store
        if store is not None:
            # A service that is dropped without `close` still frees its directory.
            self._release = finalizer = weakref.finalize(self, store.release)
            finalizer.atexit = False
        release()

    def now(self) -> datetime:
        """Return the clock's time, with an offset."""
        return parse_time(self.clock(), self.zone, "The clock's value")


@dataclass
class UsageTracker:
    """Counts a node's model calls, and notes those that came to nothing."""

    calls: int = 0
    tokens: int = 0
    warnings: list[str] = field(default_factory=list)

    def ask(self, ask: ModelCall[Reply], otherwise: str) -> Steps[Reply | None]:
        """Put a question to the model. `otherwise` tells the user what happens if that fails."""
        answer = yield ask
        self.calls += 1
        self.tokens += answer.tokens
        if answer.reply is None:
            self.warnings.append(
                f"The model was asked to {ask.task}, but {answer.problem}. {otherwise}"
            )
        return answer.reply


class Node(Runnable[Any, Update]):
    """Drives a node. When async, its own work runs in a thread and model calls on the loop."""

    def __init__(self, runtime: Runtime, steps: Callable[[Any], Update | Steps[Update]]) -> None:
        self._runtime = runtime
        self._node = steps

    def invoke(
        self, input: Mapping[str, Any], config: RunnableConfig | None = None, **kwargs: Any
    ) -> Update:
        """Run the node to its end."""
        steps = self._steps(input)
        step = _advance(steps, None)
        while isinstance(step, ModelCall):
            step = _advance(steps, self._chat.answer(step, config or {}))
        return step

    async def ainvoke(
        self, input: Mapping[str, Any], config: RunnableConfig | None = None, **kwargs: Any
    ) -> Update:
        """Run the node to its end without blocking the event loop."""
        steps = self._steps(input)
        step = await run_in_executor(None, _advance, steps, None)
        while isinstance(step, ModelCall):
            answer = await self._chat.aanswer(step, config or {})
            step = await run_in_executor(None, _advance, steps, answer)
        return step

    def _steps(self, state: object) -> Steps[Update]:
        outcome = self._node(state)
        return outcome if isinstance(outcome, dict) else (yield from outcome)

    @property
    def _chat(self) -> Chat:
        assert self._runtime.chat is not None, "a node asked a model that is not there"
        return self._runtime.chat


def _advance(steps: Steps[Update], answer: Any) -> ModelCall[Any] | Update:
    try:
        return steps.send(answer)
    except StopIteration as finished:
        update: Update = finished.value
        return update
