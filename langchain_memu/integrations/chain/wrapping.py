"""Putting a `MemuMemory` around a runnable."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from typing import Any, get_origin

from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import (
    Runnable,
    RunnableConfig,
    RunnableGenerator,
    RunnableLambda,
    RunnablePassthrough,
)
from langchain_core.runnables.base import coerce_to_runnable
from langgraph.pregel import Pregel

from langchain_memu.calls import PreparedCall
from langchain_memu.domain.errors import ConfigError
from langchain_memu.integrations.chain import shapes
from langchain_memu.integrations.chain.history import ChainHistory
from langchain_memu.integrations.forgetting import sequence_number
from langchain_memu.integrations.turns import as_messages


def wrap_runnable(history: ChainHistory, given: Any) -> Runnable[Any, Any]:
    """Return a runnable that recalls, and then hands over to a chain made for that one turn.

    LangChain invokes or streams the chain that a function returns, so all modes come with it.
    """
    runnable, keys = _as_chain(given), history.keys
    takes_dict = dict in (runnable.InputType, get_origin(runnable.InputType))
    shapes.check_slot(runnable, keys.memory_key)
    needs_list = shapes.has_placeholder(runnable, keys.memory_key)
    takes_messages = shapes.takes_messages(runnable)
    saver = _save_last_chunk if shapes.streams_whole_values(runnable) else RunnablePassthrough

    def prepare(inputs: Any, config: RunnableConfig) -> PreparedCall[Runnable[Any, Any]]:
        scope, started = history.scope(inputs, config), sequence_number()
        if isinstance(inputs, PromptValue):
            inputs = inputs.to_messages()
        if takes_dict and not isinstance(inputs, Mapping):
            inputs = {keys.input_key or _free_variable(runnable, keys.memory_key): inputs}
        if isinstance(inputs, str) and not takes_messages:
            raise ConfigError(
                "This chain's first step takes neither a dict nor messages, so text leaves no "
                'place for the memory. Pass a dict such as {"input": ...}, and start the chain '
                "with a prompt or with RunnablePassthrough.assign(...)."
            )
        is_dict = isinstance(inputs, Mapping)

        def save(output: Any) -> None:
            history.save(scope, inputs, output, started).run()

        async def asave(output: Any) -> None:
            await history.save(scope, inputs, output, started).arun()

        def chain(loaded: Any) -> Runnable[Any, Any]:
            full = (
                {**inputs, keys.memory_key: loaded} if is_dict else _insert_memory(inputs, loaded)
            )
            fill: Runnable[Any, Any] = RunnableLambda(lambda _: full, name="add_memory")
            return fill | runnable | saver(save, asave, name="save_memory")

        as_list = keys.return_messages or needs_list or not is_dict
        return history.load(scope, inputs, as_messages=as_list).then(chain)

    def run(inputs: Any, config: RunnableConfig) -> Runnable[Any, Any]:
        return prepare(inputs, config).run()

    async def arun(inputs: Any, config: RunnableConfig) -> Runnable[Any, Any]:
        return await PreparedCall.deferred(lambda: prepare(inputs, config)).arun()

    return RunnableLambda(run, arun, name="MemuMemory")


def _save_last_chunk(
    save: Callable[[Any], None], asave: Callable[[Any], Awaitable[None]], *, name: str
) -> Runnable[Any, Any]:
    """Pass chunks on and save the last, where `RunnablePassthrough` would save their sum."""

    def relay(chunks: Iterator[Any]) -> Iterator[Any]:
        chunk = None
        for chunk in chunks:
            yield chunk
        save(chunk)

    async def arelay(chunks: AsyncIterator[Any]) -> AsyncIterator[Any]:
        chunk = None
        async for chunk in chunks:
            yield chunk
        await asave(chunk)

    return RunnableGenerator(relay, arelay, name=name)


def _as_chain(given: Any) -> Runnable[Any, Any]:
    if isinstance(given, Pregel):
        # It would drop the memory variable, and its stream is of updates, not parts of a reply.
        raise ConfigError(
            "wrap is for chains. Give an agent MemuMiddleware, and a graph recall_node and "
            "memorize_node."
        )
    try:
        runnable: Runnable[Any, Any] = coerce_to_runnable(given)
    except TypeError:
        raise ConfigError(f"wrap takes a runnable, not {type(given).__name__}.") from None
    return runnable


def _free_variable(runnable: Runnable[Any, Any], memory_key: str) -> str:
    names = set(runnable.get_input_jsonschema().get("properties", ())) - {memory_key}
    return names.pop() if len(names) == 1 else "input"


def _insert_memory(inputs: object, remembered: list[Any]) -> list[Any]:
    """Put the memory after the system messages that `inputs` starts with."""
    messages = as_messages(inputs)
    at = next((n for n, message in enumerate(messages) if message.type != "system"), len(messages))
    return [*messages[:at], *remembered, *messages[at:]]
