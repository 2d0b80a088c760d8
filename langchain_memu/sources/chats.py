"""Reading conversations from JSON."""

from datetime import tzinfo
from pathlib import Path

from langchain_memu.messages import Message, parse_message
from langchain_memu.sources.files import read_text
from langchain_memu.sources.json_files import json_values


def read_chat(path: Path, zone: tzinfo) -> list[Message]:
    """Read a JSON list of messages, or JSON Lines with a message on each line."""
    raw = []
    for value, place in json_values(read_text(path), path):
        if isinstance(value, list):
            raw += [(entry, f"{place}: message {n}") for n, entry in enumerate(value, 1)]
        else:
            raw.append((value, f"{place}: the message"))
    return [message for entry, place in raw if (message := parse_message(entry, zone, place))]
