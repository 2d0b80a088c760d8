"""Keeping out the replies that repeat what was forgotten earlier in their thread.

The host's thread still holds the text, so its model can say it again on any later turn.
"""

import json
import re
from collections.abc import Iterator

from langchain_core.messages import BaseMessage

from langchain_memu.forget.echoes import repeats
from langchain_memu.integrations.turns import SEARCH_TOOL, Said, Turn, forget_calls

_FOUND = re.compile(
    r'^- (\w+): ("(?:[^"\\\x00-\x1f]|\\["\\bfnrt]|\\u[0-9a-f]{4})*")$', re.MULTILINE
)


def storable_replies(turn: Turn) -> list[Said]:
    """Return the turn's replies, less those that `forget` would have removed had they been made."""
    forgotten = list(_forgotten_in(turn.earlier))
    return [reply for reply in turn.replies if not repeats(reply["content"], forgotten)]


def _forgotten_in(thread: list[BaseMessage]) -> Iterator[str]:
    """Yield the text of each search result whose id the model passed on to be forgotten."""
    if arguments := "".join(str(call["args"]) for call in forget_calls(thread)):
        for message in thread:
            if message.type == "tool" and message.name == SEARCH_TOOL:
                for item_id, line in _FOUND.findall(message.text):
                    if item_id in arguments:
                        yield json.loads(line).partition(": ")[2]
