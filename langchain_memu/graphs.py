"""Running our graphs: sync and async from one definition, and the same alone as in a host's run.

A node that needs the chat model is a generator: it yields a `ModelCall` and is sent the `Answer`.
"""

from collections.abc import AsyncIterator, Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from langchain_core.callbacks import AsyncCallbackManager, BaseCallbackManager, CallbackManager
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph

from langchain_memu.calls import in_thread
from langchain_memu.models.chat import Answer, Chat, ModelCall, Reply

T = TypeVar("T")
Graph = CompiledStateGraph[Any, Any, Any, Any]
Steps = Generator[ModelCall[Any], Answer[Any], T]
Update = dict[str, Any]

# Our loops bound themselves. A host's limit, 25 under `batch`, would cut a long one short.
_STEPS = 10**9
_RUN_KEY = "__memu_run"
# How LangGraph's own edges start a node: by a write to its channel.
_WRITE_KEY, _TRIGGER = "__pregel_send", "branch:to:{}"
# Set where a host streams the graphs that run inside it.
_STREAM_KEY = "__pregel_stream"


@dataclass(repr=False)
class Run:
    """Holds a run's typed state, outside the channels that hosts stream, trace and checkpoint."""

    state: Any = None
    may_be_streamed: bool = False


class TypedInput(dict[str, Any]):
    """A graph's input as traces show it, with the run that its caller has already set up.

    That caller only invokes the graph, so any stream or callback comes from the config.
    """

    run: Run


def run_of(config: RunnableConfig) -> Run:
    """Return the run that a node or an edge is called in."""
    run: Run = config["configurable"][_RUN_KEY]
    return run


def is_watched(config: RunnableConfig) -> bool:
    """Tell whether a stream or a callback may see a node's update, and not only the output."""
    callbacks = cast(BaseCallbackManager, config["callbacks"])
    is_streamed = run_of(config).may_be_streamed or _STREAM_KEY in config["configurable"]
    return is_streamed or bool(callbacks.handlers)


@dataclass
class UsageTracker:
    """Counts a node's model calls and tokens, and collects its warnings."""

    calls: int = 0
    tokens: int = 0
    warnings: list[str] = field(default_factory=list)
    problem: str = ""
    """Why the last call gave no reply."""

    def ask(self, call: ModelCall[Reply], otherwise: str) -> Steps[Reply | None]:
        """Call the model. `otherwise` tells the user what happens if that fails."""
        answer = yield call
        self.calls += 1
        self.tokens += answer.tokens
        self.problem = answer.problem
        if answer.reply is None:
            self.warnings.append(
                f"The model was asked to {call.task}, but {answer.problem}. {otherwise}"
            )
        return answer.reply


class Node(Runnable[Any, Update]):
    """Drives a node. When async, its own work runs in a thread and model calls on the loop.

    With an `edge`, it also starts the node that this chooses. `add_conditional_edges` would copy
    every channel for the choice, and a `Command` would take the update's place in hosts' events.
    """

    def __init__(
        self,
        chat: Chat | None,
        node: Callable[[Any, RunnableConfig], Update | Steps[Update]],
        edge: "Edge | None" = None,
    ) -> None:
        self._model = chat
        self._node = node
        self._edge = edge

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Update:
        """Run the node to its end."""
        steps = self._steps(input, config or {})
        step = _advance(steps, None)
        while isinstance(step, ModelCall):
            step = _advance(steps, self._chat.answer(step, config or {}))
        if self._edge:
            _start(self._edge.invoke(step, config), config or {})
        return step

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Update:
        """Run the node to its end without blocking the event loop."""
        steps = self._steps(input, config or {})
        step = await in_thread(_advance, steps, None)
        while isinstance(step, ModelCall):
            answer = await self._chat.aanswer(step, config or {})
            step = await in_thread(_advance, steps, answer)
        if self._edge:
            _start(await self._edge.ainvoke(step, config), config or {})
        return step

    def _steps(self, state: object, config: RunnableConfig) -> Steps[Update]:
        outcome = self._node(state, config)
        return outcome if isinstance(outcome, dict) else (yield from outcome)

    @property
    def _chat(self) -> Chat:
        assert self._model is not None, "a node asked a model that is not there"
        return self._model


def _start(node: str, config: RunnableConfig) -> None:
    config["configurable"][_WRITE_KEY]([(_TRIGGER.format(node), None)])


def _advance(steps: Steps[Update], answer: Any) -> ModelCall[Any] | Update:
    try:
        return steps.send(answer)
    except StopIteration as finished:
        update: Update = finished.value
        return update


class Edge(Runnable[Any, str]):
    """A conditional edge's function, traced as LangGraph would trace it.

    LangGraph also sets up a config and a context for runs within it, which costs far more than
    the choice. The function must therefore call no runnable.
    """

    def __init__(self, choose: Callable[[Any, RunnableConfig], str]) -> None:
        self.name = choose.__name__
        self._choose = choose

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> str:
        """Return the name of the next node."""
        config = config or {}
        callbacks = cast(CallbackManager, config["callbacks"])
        if not callbacks.handlers:
            return self._choose(input, config)
        run = callbacks.on_chain_start(None, input, name=self.name)
        try:
            target = self._choose(input, config)
        except BaseException as error:
            run.on_chain_error(error)
            raise
        run.on_chain_end(target)
        return target

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> str:
        """Return the name of the next node, without blocking the event loop."""
        config = config or {}
        callbacks = cast(AsyncCallbackManager, config["callbacks"])
        run = await callbacks.on_chain_start(None, input, name=self.name)
        try:
            target = await in_thread(self._choose, input, config)
        except BaseException as error:
            await run.on_chain_error(error)
            raise
        await run.on_chain_end(target)
        return target


def compile_embeddable(builder: StateGraph[Any, Any, Any, Any], name: str) -> Graph:
    """Compile with no checkpoints, so that nothing is carried over or copied into a host's."""
    graph = builder.compile(checkpointer=False, name=name)
    graph.__class__ = _Embeddable
    return graph


class _Embeddable(Graph):
    def stream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Iterator[Any]:
        options.pop("durability", None)
        return super().stream(input, _isolated(input, config), **options)

    def astream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        options.pop("durability", None)
        return super().astream(input, _isolated(input, config), **options)


def _isolated(input: object, config: RunnableConfig | None) -> RunnableConfig:
    # Under a host's durability="sync", LangGraph waits for a checkpoint that we never write.
    configurable = {**(config or {}).get("configurable", {}), "__pregel_durability": "exit"}
    configurable[_RUN_KEY] = (
        input.run if isinstance(input, TypedInput) else Run(may_be_streamed=True)
    )
    return {**(config or {}), "configurable": configurable, "recursion_limit": _STEPS}
