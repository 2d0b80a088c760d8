"""One model call of an agent: giving it the memory, and noting what came of it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Final, TypedDict

from langchain.agents.middleware.types import ExtendedModelResponse, ModelRequest, ModelResponse
from langgraph.types import Command

from langchain_memu.integrations.agent.model_watch import ModelWatch, watching
from langchain_memu.integrations.agent.placement import with_memory
from langchain_memu.integrations.agent.turn import AgentTurn, Ending
from langchain_memu.runtime import log_warnings

RECALL_KEY: Final = "memu_recall"
RUN_KEY: Final = "memu_run"

_DROPPED = (
    "What was recalled did not reach the model, because later middleware replaced the system "
    "message. List MemuMiddleware after it."
)


class RunMemory(TypedDict, total=False):
    """What a run keeps between its model calls, and no checkpoint holds.

    It is changed in place, because a call that raises cannot update the state.
    """

    text: str
    """What goes into the system message."""
    beside: str
    """What goes beside the user's message."""
    key: str
    """Tells what it was recalled for."""
    started: int
    failed: dict[str, Any] | None
    """The turn, if the model's last call raised. Outer middleware may end the run regardless."""


class ModelStep:
    """A request, with the turn that it is part of and what was recalled for that."""

    def __init__(self, request: ModelRequest[Any], turn: AgentTurn, kept: RunMemory) -> None:
        self._request, self._turn, self._kept = request, turn, kept
        self._state: Mapping[str, Any] = request.state
        self._sent = with_memory(
            request, system=kept["text"], turn=kept["beside"], asked=turn.input_ids
        )
        self._watch = ModelWatch([*filter(None, [self._sent.system_message]), *self._sent.messages])

    @contextmanager
    def calling(self) -> Iterator[ModelRequest[Any]]:
        """Provide the request to send, and watch the call."""
        try:
            with watching(self._watch):
                yield self._sent
        except Exception:
            if self._watch.failed:
                self._kept["failed"] = replace(self._turn, ending="none").saved()
            raise

    def finish(self, response: ModelResponse[Any]) -> ExtendedModelResponse[Any]:
        """Return the response with the turn as it now stands."""
        turn, watch, kept = self._turn, self._watch, self._kept
        if is_models := watch.answered(response.result):
            turn = turn.stepped(self._state["messages"], response.result, self._end(response))
        elif not watch.failed:
            before = AgentTurn.of(self._state.get(RUN_KEY))
            turn = replace(turn, owner=before.owner, ending="none")
        else:
            turn = replace(turn, ending="none")
        if (
            is_models
            and watch.sent
            and not any(kept["text"] in message.text for message in watch.sent)
        ):
            log_warnings([_DROPPED])
        kept["failed"] = None
        update = {RUN_KEY: turn.saved()}
        update |= {} if self._state.get(RECALL_KEY) is kept else {RECALL_KEY: {**kept}}
        return ExtendedModelResponse(response, Command(update=update))

    def _end(self, response: ModelResponse[Any]) -> Ending:
        called = {c["name"] for m in response.result for c in getattr(m, "tool_calls", None) or ()}
        if not called:
            return "reply"
        if response.structured_response is not None:
            return "structured"
        tools = (tool for tool in self._request.tools if not isinstance(tool, dict))
        return "tool" if called <= {tool.name for tool in tools if tool.return_direct} else "none"
