"""Reading a conversation in the ShareGPT format, whose turns are `{"from": ..., "value": ...}`."""

from collections.abc import Mapping
from typing import Any

from langchain_memu.domain.errors import InputError
from langchain_memu.domain.messages import plain_keys

_ROLES = {
    **dict.fromkeys(["gpt", "chatgpt", "bard", "bing"], "assistant"),
    **dict.fromkeys(["function_call", "function_response", "observation"], "tool"),
}


def sharegpt_turns(fields: Mapping[str, Any]) -> list[Any] | None:
    """Return a conversation's turns, or `None` if it is in another format."""
    turns = fields.get("conversations", fields.get("items"))
    return turns if isinstance(turns, list) and not {"role", "content"} & fields.keys() else None


def from_sharegpt(turn: object, place: str) -> object:
    """Return a ShareGPT turn with the usual keys, and anything else as it is."""
    fields = plain_keys(turn) if isinstance(turn, Mapping) else {}
    if {"role", "type"} & fields.keys() or not isinstance(fields.get("from"), str):
        return turn
    if "value" not in fields:
        raise InputError(f'{place} has "from" but no "value". Put its text under that key.')
    role = fields["from"].strip().lower().replace("-", "_")
    return fields | {"role": _ROLES.get(role, fields["from"]), "content": fields["value"]}
