"""Memory for `create_agent`."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from langchain_core.messages import BaseMessage, SystemMessage
from langgraph.channels import UntrackedValue
from langgraph.types import Command

from langchain_memu.calls import PreparedCall, in_thread
from langchain_memu.domain.errors import ConfigError, shown
from langchain_memu.domain.limits import check_count
from langchain_memu.domain.scope import Where
from langchain_memu.integrations.agent.background import SaveQueue
from langchain_memu.integrations.forgetting import sequence_number, skips_turn, storable_replies
from langchain_memu.integrations.turn_memory import MAX_TOKENS, TurnMemory
from langchain_memu.integrations.turns import FORGET_TOOL, SEARCH_TOOL, ThreadTurn
from langchain_memu.service import MemoryService

try:
    from langchain.agents.middleware.types import (
        AgentMiddleware,
        AgentState,
        ExtendedModelResponse,
        ModelRequest,
        ModelResponse,
        PrivateStateAttr,
        ToolCallRequest,
    )
except ImportError as error:
    raise ImportError(
        'MemuMiddleware needs LangChain\'s agents. Run: pip install "langchain-memu[agents]"'
    ) from error

_RECALL_KEY = "memu_recall"
_RUN_KEY = "memu_run"


class _Recall(TypedDict):
    """What was recalled for the turn, kept for its later model calls."""

    text: str
    asked: list[BaseMessage]
    """Kept, because another middleware may summarise it out of the thread before the reply."""
    forgets: int
    started: int


class _Run(TypedDict):
    """The ids of the last user message before a run's input, and of the last in it."""

    after: str | None
    last: str | None


class _State(AgentState[Any]):
    # Untracked, so that no checkpoint holds recalled text and no later run sees it.
    memu_recall: NotRequired[Annotated[_Recall, PrivateStateAttr, UntrackedValue]]
    # Checkpointed, so that a run can tell its own messages from those that a failed run left.
    memu_run: NotRequired[Annotated[_Run, PrivateStateAttr]]


class MemuMiddleware(AgentMiddleware[_State, Any, Any]):
    """Recalls once a user turn, and stores the turn after the reply.

    What is recalled is added to the system message of each model call, and never to the thread.
    A turn in which the model calls `forget_memory` is not stored.

    Args:
        service: The memory.
        where: A fixed scope. Values in the run's config or context narrow it, or stand in for it.
        max_tokens: The token budget of what is recalled.
        options: Options of `retrieve`.
        save: `False` only recalls. `"background"` replies without waiting for the save.
        max_pending: How many background saves may be unfinished before a reply waits for room.
        profile: Whether the prompt gets the user's profile and standing instructions.

    Example:
        agent = create_agent(model, middleware=[MemuMiddleware(service)])
        agent.invoke({"messages": "I am vegan."}, {"configurable": {"user_id": "u1"}})
    """

    state_schema = _State

    def __init__(
        self,
        service: MemoryService,
        where: Where | None = None,
        *,
        max_tokens: int | None = MAX_TOKENS,
        options: Mapping[str, Any] | None = None,
        save: bool | Literal["background"] = True,
        max_pending: int = 100,
        profile: bool = True,
    ) -> None:
        if not isinstance(save, bool) and save != "background":
            raise ConfigError(f'save must be True, False or "background", not {shown(save)}.')
        self._memory = TurnMemory(service, where, max_tokens, options, profile, spares_calls=True)
        self._save = save
        self._queue = SaveQueue(check_count("max_pending", max_pending, least=1))
        self._memory.engine.runtime.pending.add(self._queue)

    def flush(self, timeout: float | None = None) -> None:
        """Wait for the background saves. Closing the service and exiting wait for them too.

        Raises:
            StoreError: A save failed since the last flush. Each failure was also logged.
            TimeoutError: `timeout` seconds passed. The saves go on.
        """
        self._queue.flush(timeout)

    async def aflush(self, timeout: float | None = None) -> None:
        """`flush`, without blocking the event loop."""
        await in_thread(self.flush, timeout)

    def before_agent(self, state: _State, runtime: object) -> dict[str, Any] | None:
        """Note which messages this run added. One that added none goes on with the last turn."""
        users = [m.id for m in ThreadTurn.last_of(state["messages"]).messages if m.type == "human"]
        before = state.get("memu_run", _Run(after=None, last=None))["last"]
        if not users or users[-1] == before:
            return None
        return {_RUN_KEY: _Run(after=before, last=users[-1])}

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        """Call the model with what is recalled."""
        recall = self._prepare_recall(request.state).run()
        return _with_recall_in_state(
            recall, request, handler(_with_system_text(request, recall["text"]))
        )

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        """Call the model with what is recalled."""
        recall = await self._prepare_recall(request.state).arun()
        return _with_recall_in_state(
            recall, request, await handler(_with_system_text(request, recall["text"]))
        )

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        """Finish background saves before a memory tool runs, so that it can reach them."""
        if self._must_wait(request):
            self._queue.wait()
        return handler(request)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        """Finish background saves before a memory tool runs."""
        if self._must_wait(request):
            await in_thread(self._queue.wait)
        return await handler(request)

    def after_agent(self, state: _State, runtime: object) -> None:
        """Store the turn."""
        if self._save == "background":
            self._queue.put(self._prepare_save(state).run)
        elif self._save:
            self._prepare_save(state).run()

    async def aafter_agent(self, state: _State, runtime: object) -> None:
        """Store the turn."""
        if self._save is True:
            await self._prepare_save(state).arun()
        elif self._save:
            await in_thread(self.after_agent, state, runtime)

    def _must_wait(self, request: ToolCallRequest) -> bool:
        is_ours = request.tool_call["name"] in (SEARCH_TOOL, FORGET_TOOL)
        return is_ours and self._save == "background"

    def _prepare_recall(self, state: Mapping[str, Any]) -> PreparedCall[_Recall]:
        memory, turn = self._memory, _current_turn(state)
        scope, known = memory.scope(None), state.get(_RECALL_KEY)
        if self._save:
            # A scope that cannot be written to should fail before the model is paid.
            memory.engine.scopes.for_writing(scope.write)
        asked = _asked(turn, known)
        if known and known["asked"] == asked and known["forgets"] >= turn.forget_count:
            return PreparedCall.returning(known)
        started = known["started"] if known else sequence_number()
        return memory.recall(scope, turn.earlier, asked).then(
            lambda found: _Recall(
                text=memory.format(found), asked=asked, forgets=turn.forget_count, started=started
            )
        )

    def _prepare_save(self, state: Mapping[str, Any]) -> PreparedCall[None]:
        memory, turn = self._memory, _current_turn(state)
        scope, known = memory.scope(None), state.get(_RECALL_KEY)
        if turn.forget_count or (known and skips_turn(memory.engine, scope, known["started"])):
            return memory.save(scope, [])
        return memory.save(scope, _asked(turn, known) + storable_replies(turn))


def _current_turn(state: Mapping[str, Any]) -> ThreadTurn:
    return ThreadTurn.last_of(state["messages"]).after(state.get(_RUN_KEY, {}).get("after"))


def _asked(turn: ThreadTurn, known: _Recall | None) -> list[BaseMessage]:
    return turn.asked or (known["asked"] if known else [])


def _with_system_text(request: ModelRequest[Any], text: str) -> ModelRequest[Any]:
    if not text:
        return request
    system = request.system_message or SystemMessage("")
    # Last, so that a provider's cache of the prompt's start still holds.
    content = (
        f"{system.content}\n\n{text}".lstrip("\n")
        if isinstance(system.content, str)
        else [*system.content, {"type": "text", "text": text}]
    )
    return request.override(system_message=system.model_copy(update={"content": content}))


def _with_recall_in_state(
    recall: _Recall, request: ModelRequest[Any], response: ModelResponse[Any]
) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
    if recall is request.state.get(_RECALL_KEY):
        return response
    return ExtendedModelResponse(response, Command(update={_RECALL_KEY: recall}))
