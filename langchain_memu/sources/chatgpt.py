"""Reading a conversation from the `conversations.json` of a ChatGPT export.

A conversation there is a tree, which forks at each edited question and regenerated answer.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from langchain_memu.domain.errors import InputError, validating
from langchain_memu.domain.messages import ROLES
from langchain_memu.sources.json_files import place_of

# The others are code for tools, their output, reasoning and custom instructions.
_SHOWN_CONTENT_TYPES = ("text", "multimodal_text")
# Citations are written between private-use characters, and mean nothing outside the app.
_CITATION = re.compile("\ue200(?:file)?cite\ue202[^\ue200\ue201]*\ue201")


class _Author(BaseModel):
    role: str


class _Content(BaseModel):
    content_type: str
    parts: list[str | dict[str, Any] | None] | None = None


class _ExportedMessage(BaseModel):
    id: str | None = None
    author: _Author
    content: _Content
    create_time: float | str | None = None
    recipient: str | None = None
    metadata: dict[str, Any] | None = None

    @property
    def is_shown(self) -> bool:
        return (
            ROLES.get(self.author.role.lower(), "unknown") is not None
            and self.content.content_type in _SHOWN_CONTENT_TYPES
            and self.recipient in (None, "all")
            and not (self.metadata or {}).get("is_visually_hidden_from_conversation")
        )

    @property
    def text(self) -> str:
        # Of the parts that are objects, only what was said in voice mode has text.
        parts = (p.get("text") if isinstance(p, dict) else p for p in self.content.parts or ())
        return _CITATION.sub("", "\n".join(str(part) for part in parts if part))


class _TreeNode(BaseModel):
    parent: str | None = None
    message: _ExportedMessage | None = None


class _ExportedConversation(BaseModel):
    mapping: dict[str, _TreeNode]
    current_node: str | None = None


def current_branch(
    raw: Mapping[str, Any], name: str, place: str
) -> Iterator[tuple[dict[str, Any], str]]:
    """Yield the messages that the user last saw, oldest first, each with its place in the file."""
    subject = f"{place} is not a conversation as ChatGPT exports them"
    with validating(InputError, subject, "Export it again."):
        conversation = _ExportedConversation.model_validate(raw)
    for key in _branch_keys(conversation, place):
        if (message := conversation.mapping[key].message) and message.is_shown:
            fields = {
                "role": message.author.role,
                "content": message.text,
                "id": message.id or key,
                "created_at": message.create_time or None,
            }
            yield fields, f"{place_of(raw['mapping'][key], name)}: the message"


def _branch_keys(conversation: _ExportedConversation, place: str) -> list[str]:
    nodes, key = conversation.mapping, conversation.current_node
    if key is None and nodes:
        leaves = nodes.keys() - {node.parent for node in nodes.values()}
        if len(leaves) != 1:
            raise InputError(f'{place} has no "current_node" to pick a branch. Export it again.')
        (key,) = leaves
    path: dict[str, None] = {}
    while key is not None:
        if key in path or key not in nodes:
            raise InputError(f"{place} has a broken link to the node {key!r:.60}. Export it again.")
        path[key] = None
        key = nodes[key].parent
    return list(reversed(path))
