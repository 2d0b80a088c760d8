"""Memory for `create_agent`."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Any, Literal, NotRequired, cast

from langchain_core.messages import ToolMessage
from langgraph.channels import UntrackedValue

from langchain_memu.calls import PreparedCall, in_thread
from langchain_memu.domain.errors import ConfigError, shown
from langchain_memu.domain.limits import check_count
from langchain_memu.domain.results import RetrieveResult
from langchain_memu.domain.scope import RunScope, Where
from langchain_memu.domain.sharing import Shared
from langchain_memu.domain.text import digest
from langchain_memu.integrations.agent.background import SaveQueue
from langchain_memu.integrations.agent.turn import AgentTurn
from langchain_memu.integrations.forgetting import sequence_number, skips_turn
from langchain_memu.integrations.turn_memory import (
    MAX_TOKENS,
    NOTHING,
    OnError,
    RunMetadata,
    TurnMemory,
    log_outage,
)
from langchain_memu.integrations.turns import FORGET_TOOL, MEMORY_TOOLS, SEARCH_TOOL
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

    from langchain_memu.integrations.agent.step import RECALL_KEY, RUN_KEY, ModelStep, RunMemory
except ImportError as error:
    raise ImportError(
        'MemuMiddleware needs LangChain\'s agents. Run: pip install "langchain-memu[agents]"'
    ) from error


_UNAVAILABLE = "Memory is unavailable, so this may not have been done. Go on without it."
_Response = ModelResponse[Any] | ExtendedModelResponse[Any]


class _State(AgentState[Any]):
    # Untracked, so that no checkpoint holds recalled text and no later run sees it.
    memu_recall: NotRequired[Annotated[RunMemory, PrivateStateAttr, UntrackedValue]]
    memu_run: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]


class MemuMiddleware(AgentMiddleware[_State, Any, Any]):
    """Recalls once a user turn, and stores the turn after the reply.

    What is recalled is added to each model call, and never to the thread. A turn in which the model
    calls `forget_memory` is not stored. List it after middleware that replaces the system prompt,
    and before middleware that changes the answer in `after_agent`.

    Args:
        service: The memory.
        where: A fixed scope. Values in the run's config or context narrow it, or stand in for it.
        max_tokens: The token budget of what is recalled.
        options: Options of `retrieve`.
        save: `False` only recalls. `"background"` replies without waiting for the save.
        max_pending: How many background saves may be unfinished before a reply waits for room.
        profile: Whether the prompt gets the user's profile and standing instructions.
        placement: `"system"` adds it all to the system message. `"turn"` adds only the profile
            there, and the rest beside the user's message, so that a prompt cache keeps working.
        on_error: `"continue"` logs a failure of the store or a model, and lets the reply go on.
        shared: More scopes to recall from, or a function from the run's scope to them.
        metadata: What to keep with each message, or a function from the run's config to that.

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
        placement: Literal["system", "turn"] = "system",
        on_error: OnError = "raise",
        shared: Shared = None,
        metadata: RunMetadata = None,
    ) -> None:
        if placement not in ("system", "turn"):
            raise ConfigError(f'placement must be "system" or "turn", not {shown(placement)}.')
        if not isinstance(save, bool) and save != "background":
            raise ConfigError(f'save must be True, False or "background", not {shown(save)}.')
        self._memory = TurnMemory(
            service,
            where,
            max_tokens,
            options,
            profile,
            on_error,
            shared=shared,
            metadata=metadata,
            spares_calls=True,
            splits=placement == "turn",
        )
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

    def before_agent(self, state: _State, runtime: object) -> dict[str, Any]:
        """Note which messages this run brings."""
        scope = self._memory.scope(None)
        start = scope.forked_at or scope.checkpoint
        turn = AgentTurn.of(state.get(RUN_KEY)).begun(state["messages"], start)
        return {RUN_KEY: turn.saved(), RECALL_KEY: RunMemory(started=sequence_number())}

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> _Response:
        """Call the model with what is recalled."""
        step = self._prepare_step(request).run()
        with step.calling() as with_memory:
            return step.finish(handler(with_memory))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> _Response:
        """Call the model with what is recalled."""
        step = await self._prepare_step(request).arun()
        with step.calling() as with_memory:
            return step.finish(await handler(with_memory))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        """Finish background saves before a memory tool runs, so that it can reach them."""
        if self._must_wait(request):
            self._queue.wait()
        with self._tolerating(request) as failure:
            return handler(request)
        return failure

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        """Finish background saves before a memory tool runs."""
        if self._must_wait(request):
            await in_thread(self._queue.wait)
        with self._tolerating(request) as failure:
            return await handler(request)
        return failure

    def after_agent(self, state: _State, runtime: object) -> dict[str, Any]:
        """Store the turn."""
        save, update = self._prepare_save(state)
        if self._save == "background":
            self._queue.put(save.run)
        else:
            self._memory.tolerated(save, NOTHING).run()
        return update

    async def aafter_agent(self, state: _State, runtime: object) -> dict[str, Any]:
        """Store the turn."""
        if self._save == "background":
            return await in_thread(self.after_agent, state, runtime)
        save, update = self._prepare_save(state)
        await self._memory.tolerated(save, NOTHING).arun()
        return update

    @contextmanager
    def _tolerating(self, request: ToolCallRequest) -> Iterator[ToolMessage]:
        """Provide the result for a memory tool that fails, if the run is to go on then."""
        name, call_id = request.tool_call["name"], request.tool_call["id"]
        tolerated = self._memory.tolerated_errors if name in MEMORY_TOOLS else ()
        try:
            yield ToolMessage(_UNAVAILABLE, name=name, tool_call_id=call_id, status="error")
        except tolerated as error:
            log_outage(error)

    def _must_wait(self, request: ToolCallRequest) -> bool:
        is_ours = request.tool_call["name"] in (SEARCH_TOOL, FORGET_TOOL)
        return is_ours and self._save == "background"

    def _prepare_step(self, request: ModelRequest[Any]) -> PreparedCall[ModelStep]:
        memory, state = self._memory, cast(_State, request.state)
        scope, thread = memory.scope(None), state["messages"]
        if self._save:
            # What cannot be written should fail before the model is paid.
            memory.engine.scopes.for_writing(memory.scope_with_metadata(None).write)
        turn = AgentTurn.of(state.get(RUN_KEY)).sent(thread)
        turn = replace(turn, owner=self._owner(scope))
        kept = state.get(RECALL_KEY) or RunMemory(started=sequence_number())
        key = digest([(one.id, one.name, one.text) for one in turn.questions], turn.forgets)
        if kept.get("key") == key:
            return PreparedCall.returning(ModelStep(request, turn, kept))

        def keep(found: RetrieveResult) -> ModelStep:
            kept["key"], (kept["text"], kept["beside"]) = key, memory.format_apart(found)
            return ModelStep(request, turn, kept)

        def discard() -> PreparedCall[None]:
            if scope.forked_at:
                self._queue.wait()  # The reply that is being replaced may not be stored yet.
            since = turn.since if scope.forked_at else None
            return memory.discard_replaced(scope, turn.questions, thread, since)

        # First, so that the new reply is not shown the one that was rejected.
        first = PreparedCall.deferred(discard) if self._save and scope.checkpoint else NOTHING
        recall = memory.recall(scope, turn.earlier(thread), turn.questions)
        return memory.tolerated(first, NOTHING).before(recall).then(keep)

    def _prepare_save(self, state: _State) -> tuple[PreparedCall[None], dict[str, Any]]:
        memory, thread, kept = self._memory, state["messages"], state.get(RECALL_KEY, {})
        turn, save = AgentTurn.of(kept.get("failed") or state.get(RUN_KEY)), NOTHING
        scope = memory.scope(None)
        # A turn that no model was called on was blocked. Nor is it the turn of whoever ends it.
        is_storable = not turn.is_over and turn.owner == self._owner(scope) and not turn.forgets
        started = kept.get("started", sequence_number())
        if self._save and is_storable and not skips_turn(memory.engine, scope, started):
            turn = turn.sent(thread)
            replies = turn.replies(thread, state.get("structured_response"))
            save = memory.save(memory.scope_with_metadata(None), turn.said_by_user + replies)
        return save, {RUN_KEY: turn.ended(thread, scope.checkpoint).saved()}

    def _owner(self, scope: RunScope) -> str:
        return digest(sorted(scope.read.values(self._memory.engine.scopes.owner) or ()))
