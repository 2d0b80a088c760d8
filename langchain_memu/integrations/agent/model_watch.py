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
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.tracers.context import register_configure_hook


class ModelWatch(BaseCallbackHandler):
    """Follows the model runs that are made for one request, given its prompt."""

    run_inline = True

    def __init__(self, prompt: Sequence[BaseMessage]) -> None:
        self._prompt = prompt
        self._ids = {message.id for message in prompt} - {None}
        self._reply_ids: set[str | None] = set()
        self._unfinished: UUID | None = None
        self.sent: list[BaseMessage] | None = None
        """The prompt of the last run that got any of the request's messages."""

    @property
    def failed(self) -> bool:
        """Whether that run raised."""
        return self._unfinished is not None

    def answered(self, result: Sequence[BaseMessage]) -> bool:
        """Tell whether a result is a model's reply to the request, as it came or rewritten."""
        if any(message.id in self._reply_ids or message.response_metadata for message in result):
            return True
        # A guardrail's classifier may get the user's message too, but under its own instructions.
        is_whole = self.sent is not None and _system(self.sent) == _system(self._prompt)
        return is_whole and not self.failed

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **kwargs: Any
    ) -> None:
        if not self._ids or any(message.id in self._ids for message in messages[0]):
            self._unfinished, self.sent = run_id, messages[0]

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        replies = (one for one in response.generations[0] if isinstance(one, ChatGeneration))
        self._reply_ids.update(reply.message.id for reply in replies if reply.message.id)
        if run_id == self._unfinished:
            self._unfinished = None


def _system(prompt: Sequence[BaseMessage]) -> list[str]:
    return [message.text for message in prompt if message.type == "system"]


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
