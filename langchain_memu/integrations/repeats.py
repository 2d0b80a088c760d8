"""Keeping out the replies that repeat what was forgotten earlier in their thread.

The host's thread still holds the text, so its model can say it again on any later turn.
"""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime

from langchain_core.messages import BaseMessage

from langchain_memu.integrations.turns import SEARCH_TOOL, Said, Turn, forget_calls
from langchain_memu.memorize.echoes import replies_repeating
from langchain_memu.messages import Role
from langchain_memu.records import Item
from langchain_memu.scope import Filter
from langchain_memu.store.index import Index
from langchain_memu.store.rows import Stored

_FOUND = re.compile(
    r'^- (\w+): ("(?:[^"\\\x00-\x1f]|\\["\\bfnrt]|\\u[0-9a-f]{4})*")$', re.MULTILINE
)


def storable_replies(turn: Turn) -> list[Said]:
    """Return the turn's replies, less those that `forget` would have removed had they been made."""
    replies = turn.replies
    forgotten = [_item(-n, "user", text) for n, text in enumerate(_forgotten_in(turn.earlier), 1)]
    if not forgotten:
        return replies
    index = Index()
    index.apply(map(Stored, forgotten))
    index.apply(Stored(_item(n, "assistant", reply["content"])) for n, reply in enumerate(replies))
    repeats = {item.position for item in replies_repeating(index, Filter(), forgotten)}
    return [reply for number, reply in enumerate(replies) if number not in repeats]


def _forgotten_in(thread: list[BaseMessage]) -> Iterator[str]:
    """Yield the text of each search result whose id the model passed on to be forgotten."""
    if arguments := "".join(str(call["args"]) for call in forget_calls(thread)):
        for message in thread:
            if message.type == "tool" and message.name == SEARCH_TOOL:
                for item_id, line in _FOUND.findall(message.text):
                    if item_id in arguments:
                        yield json.loads(line).partition(": ")[2]


def _item(position: int, role: Role, text: str) -> Item:
    return Item(
        id=str(position),
        scope={},
        memory_type="message",
        text=text,
        said_at=datetime.fromtimestamp(0, UTC),
        resource_id=role,  # Apart, so that no reply is taken for the direct answer to one.
        position=position,
        categories={},
        role=role,
    )
