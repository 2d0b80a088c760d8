"""Seeing whether a model call reached a chat model, whatever middleware stands in between.

Inner middleware may answer in the model's place: a guardrail that blocks the input, or a retry that
gives up and reports the error as a reply. Only LangChain's callbacks tell those apart.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.tracers.context import register_configure_hook


class ModelWatch(BaseCallbackHandler):
    """Follows the model runs that are sent some of a thread's messages, as a classifier is not."""

    run_inline = True

    def __init__(self, messages: Sequence[BaseMessage]) -> None:
        self._ids = {message.id for message in messages} - {None}
        self._texts = {message.text for message in messages}
        self._last_run: UUID | None = None
        self.sent: list[BaseMessage] | None = None
        """The prompt of the last such run."""
        self.succeeded = False

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **kwargs: Any
    ) -> None:
        if not self._texts or any(m.id in self._ids or m.text in self._texts for m in messages[0]):
            self._last_run, self.sent, self.succeeded = run_id, messages[0], False

    def on_llm_end(self, response: Any, *, run_id: UUID, **kwargs: Any) -> None:
        self.succeeded |= run_id == self._last_run


_watch: ContextVar[ModelWatch | None] = ContextVar("memu_model_watch", default=None)
register_configure_hook(_watch, inheritable=False)


@contextmanager
def watching(watch: ModelWatch) -> Iterator[None]:
    """Have the chat models that are called in the block report to `watch`."""
    token = _watch.set(watch)
    try:
        yield
    finally:
        _watch.reset(token)
