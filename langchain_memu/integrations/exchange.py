"""Finding what was asked and what was answered in a chain's inputs and outputs."""

import json
from collections.abc import Collection, Mapping

from langchain_core.messages import AIMessage, BaseMessage
from pydantic_core import to_jsonable_python

from langchain_memu.errors import ConfigError
from langchain_memu.integrations.turns import Turn, as_messages

_USUAL = {
    "input_key": ("input", "question", "query", "messages"),
    "output_key": ("output", "answer", "response", "result", "text", "messages"),
}


def turn_of(inputs: object, key: str | None, others: Collection[str]) -> Turn:
    """Return the user's turn. `others` are keys that never hold it."""
    if isinstance(inputs, Mapping):
        inputs = inputs[_key(inputs, "input_key", key, others)]
    return Turn.ending([] if inputs is None else inputs)


def reply_of(outputs: object, key: str | None, others: Collection[str]) -> list[BaseMessage]:
    """Return the reply as messages. Structured output is kept as JSON."""
    if isinstance(outputs, Mapping) and (key or outputs.keys() & set(_USUAL["output_key"])):
        outputs = outputs[_key(outputs, "output_key", key, others)]
    elif isinstance(outputs, Mapping) and len(outputs) == 1:
        (outputs,) = outputs.values()
    if isinstance(outputs, BaseMessage):
        return [outputs]
    if isinstance(outputs, list) and all(isinstance(one, BaseMessage) for one in outputs):
        return Turn.ending(as_messages(outputs)).messages
    if outputs is None or isinstance(outputs, str):
        return [AIMessage(outputs or "")]
    if isinstance(outputs, Mapping):
        # A chain that passes its inputs through would have recalled text stored again.
        outputs = {name: value for name, value in outputs.items() if name not in others}
    return [AIMessage(json.dumps(to_jsonable_python(outputs, fallback=str), ensure_ascii=False))]


def _key(
    values: Mapping[str, object], setting: str, given: str | None, others: Collection[str]
) -> str:
    names = [name for name in values if name not in others]
    if given is None:
        usual = [name for name in _USUAL[setting] if name in names]
        if chosen := (names if len(names) == 1 else usual):
            return chosen[0]
    elif given in values:
        return given
    problem = "Cannot tell which key holds the text" if given is None else f"No key is {given!r}"
    raise ConfigError(f"{problem}. Set {setting} to one of {names}.")
