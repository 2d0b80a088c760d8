"""Stand-ins for models, so that tests of code built on this library need no key or download."""

import json
import re
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import RunnableConfig
from pydantic import PrivateAttr

from langchain_memu.models.chat import TASK_KEY
from langchain_memu.ranking.terms import terms

__all__ = ["HashingEmbeddings", "ScriptedChatModel"]


class HashingEmbeddings(Embeddings):
    """Embeds text by hashing its words. Texts are close when they share words, never by meaning."""

    def __init__(self, size: int = 384) -> None:
        self.size = size

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        """Return a unit vector for each text."""
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        """Return a unit vector, the same in every process."""
        vector = [0.0] * self.size
        for term in terms(text) or [text]:
            vector[zlib.crc32(term.encode(errors="replace")) % self.size] += 1
        length = sum(value * value for value in vector) ** 0.5
        return [value / length for value in vector]


class _Call(NamedTuple):
    task: str
    messages: list[BaseMessage]

    @property
    def data(self) -> Any:
        """The JSON that the library sent with one of its own tasks."""
        return json.loads(self.messages[-1].text)


def _task(config: RunnableConfig | None) -> dict[str, Any]:
    """Pass the task on as an option, because LangChain gives `_stream` no metadata."""
    return {TASK_KEY: (config or {}).get("metadata", {}).get(TASK_KEY, "chat")}


class ScriptedChatModel(BaseChatModel):
    """A chat model that gives the replies it was handed, and records its calls.

    The script is a list of replies, or a dict from task to a reply or list of replies. The tasks
    are the keys of `prompts`, and `"chat"` for calls made by your own code. A list is used in
    order and its last reply repeats. A task with no reply fails like a broken model.

    A reply is text, a dict (sent as JSON), an `AIMessage`, an exception to raise, or a function
    from the call to one of those. A call has `task`, `messages` and `data`. When streamed, a
    reply comes a word at a time.

    Example:
        llm = ScriptedChatModel({"route": {"needs_retrieval": False}})
        MemoryService(llm=llm).retrieve_sync("What is 2 + 2?", where={"user_id": "u1"})
        assert [call.task for call in llm.calls] == ["route"]
    """

    _script: Any = PrivateAttr()
    _calls: list[_Call] = PrivateAttr(default_factory=list)
    _lock: threading.Lock = PrivateAttr(default_factory=threading.Lock)

    def __init__(self, script: Sequence[Any] | Mapping[str, Any] = (), **fields: Any) -> None:
        super().__init__(**fields)
        self._script = script

    @property
    def calls(self) -> list[_Call]:
        """Every call so far, oldest first. Clearing the list restarts the script."""
        return self._calls

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Self:
        """Accept any tools. Script a call to one as an `AIMessage` with `tool_calls`."""
        return self

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AIMessage:
        """Return the next reply."""
        return super().invoke(input, config, **_task(config), **kwargs)

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        """Return the next reply."""
        return await super().ainvoke(input, config, **_task(config), **kwargs)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages, kwargs))])

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        reply = self._reply(messages, kwargs)
        is_text = isinstance(reply.content, str)
        *words, last = re.split(r"(?<=\s)(?=\S)", reply.text) if is_text else [reply.content]
        for word in words:
            yield ChatGenerationChunk(message=AIMessageChunk(content=word, id=reply.id))
        rest = reply.model_dump(exclude={"type", "content"})
        yield ChatGenerationChunk(
            message=AIMessageChunk(content=last, **rest, chunk_position="last")
        )

    def _reply(self, messages: list[BaseMessage], options: Mapping[str, Any]) -> AIMessage:
        call = _Call(options.get(TASK_KEY, "chat"), messages)
        reply = self._next_reply(call)
        reply = reply(call) if callable(reply) else reply
        if isinstance(reply, BaseException):
            raise reply
        if not isinstance(reply, AIMessage):
            reply = AIMessage(reply if isinstance(reply, str) else json.dumps(reply))
        return reply.model_copy(deep=True)

    def _next_reply(self, call: _Call) -> Any:
        by_task = isinstance(self._script, Mapping)
        replies = self._script.get(call.task, []) if by_task else self._script
        replies = replies if isinstance(replies, list | tuple) else [replies]
        with self._lock:
            turn = sum(not by_task or earlier.task == call.task for earlier in self._calls)
            self._calls.append(call)
        if not replies:
            raise LookupError(f"The script has no reply for the task {call.task!r}.")
        return replies[min(turn, len(replies) - 1)]
