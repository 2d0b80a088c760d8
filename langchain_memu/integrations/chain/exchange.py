"""Finding what was asked and what was answered in a chain's inputs and outputs."""

from collections.abc import Collection, Mapping
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage

from langchain_memu.domain.errors import ConfigError, shown
from langchain_memu.domain.text import digest
from langchain_memu.integrations.turns import ThreadTurn, as_json, as_messages

_USUAL = {
    "input_key": ("input", "question", "query", "messages"),
    "output_key": ("output", "answer", "response", "result", "text", "messages"),
}


def turn_of(inputs: object, key: str | None, others: Collection[str]) -> ThreadTurn:
    """Return the user's turn. `others` are keys that never hold it."""
    if isinstance(inputs, Mapping):
        inputs = inputs[_key(inputs, "input_key", key, others)]
    return ThreadTurn.last_of([] if inputs is None else inputs)


def reply_of(
    outputs: object, inputs: object, key: str | None, others: Collection[str]
) -> list[BaseMessage]:
    """Return the reply as messages. Structured output is kept as JSON."""
    if isinstance(outputs, Mapping):
        outputs = _reply_in(outputs, inputs, key, others)
    if isinstance(outputs, BaseMessage):
        return [outputs]
    if isinstance(outputs, list) and all(isinstance(one, BaseMessage) for one in outputs):
        return ThreadTurn.last_of(as_messages(outputs)).messages
    if outputs is None or isinstance(outputs, str):
        return [AIMessage(outputs or "")]
    return [AIMessage(as_json(outputs))]


def with_ids(asked: list[BaseMessage], replies: list[BaseMessage]) -> list[BaseMessage]:
    """Return an exchange with ids under which it is new, unless the caller's ids say otherwise.

    Without ids, the same words said again would pass for a resend. A reply's own id is not
    enough, since a cached model gives one id many times.
    """
    asked = [message.model_copy(update={"id": message.id or uuid4().hex}) for message in asked]
    question = asked[-1].id if asked else uuid4().hex
    return asked + [
        reply.model_copy(update={"id": digest(question, number, reply.text)})
        for number, reply in enumerate(replies)
    ]


def _reply_in(
    outputs: Mapping[str, object], inputs: object, key: str | None, others: Collection[str]
) -> object:
    if key:
        return outputs[_key(outputs, "output_key", key, others)]
    echoed = {name for name, value in outputs.items() if _is_echo(name, value, inputs)}
    new = {name: value for name, value in outputs.items() if name not in {*echoed, *others}}
    if not new:
        return None
    # What comes with passed-on inputs is a chain's working state, such as retrieved documents.
    if echoed or len(outputs) == 1 or new.keys() & set(_USUAL["output_key"]):
        return new[_key(new, "output_key", None, ())]
    return new


def _is_echo(name: str, value: object, inputs: object) -> bool:
    if not isinstance(inputs, Mapping):
        inputs = {} if name in _USUAL["output_key"] else {name: inputs}
    # Comparing arrays gives an array.
    return name in inputs and (value is inputs[name] or (value == inputs[name]) is True)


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
    problem = (
        "Cannot tell which key holds the text" if given is None else f"No key is {shown(given)}"
    )
    raise ConfigError(f"{problem}. Set {setting} to one of {names}.")
