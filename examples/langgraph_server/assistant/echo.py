"""A stand-in for a chat model, so that the example needs no key."""

from uuid import uuid4

from langchain_core.messages import AIMessage

from langchain_memu.testing import ScriptedChatModel


def reply(call):
    """Call a tool for `/search`, `/save` or `/forget`. Otherwise, show what was recalled."""
    first, last = call.messages[0], call.messages[-1]
    if last.type == "tool":
        return last.text
    command, _, text = last.text.partition(" ")
    arguments = {
        "/search": {"query": text},
        "/save": {"content": text},
        "/forget": {"ids": text.split()},
    }
    if command in arguments:
        tool_call = {"name": f"{command[1:]}_memory", "args": arguments[command], "id": uuid4().hex}
        return AIMessage("", tool_calls=[tool_call])
    return first.text if first.type == "system" else "Nothing was recalled."


echo_model = ScriptedChatModel([reply])
