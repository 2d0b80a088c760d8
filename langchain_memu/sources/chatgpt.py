"""Reading a conversation from the `conversations.json` of a ChatGPT export.

A conversation there is a tree, which forks at each edited question and regenerated answer.
"""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from langchain_memu.domain.errors import InputError, shown, validating
from langchain_memu.domain.messages import ROLES
from langchain_memu.sources.chatgpt_marks import without_marks
from langchain_memu.sources.json_files import Located, place_of

_SHOWN_CONTENT_TYPES = ("text", "multimodal_text")
# Code for tools, their output, reasoning and custom instructions.
_HIDDEN_CONTENT_TYPES = (
    "code execution_output computer_output system_error tether_quote tether_browsing_display "
    "sonic_webpage thoughts reasoning_recap user_editable_context model_editable_context"
).split()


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
            and self.content.content_type not in _HIDDEN_CONTENT_TYPES
            and self.recipient in (None, "all")
            and not (self.metadata or {}).get("is_visually_hidden_from_conversation")
        )

    @property
    def text(self) -> str:
        # Of the parts that are objects, only what was said in voice mode has text.
        parts = (p.get("text") if isinstance(p, dict) else p for p in self.content.parts or ())
        text = "\n".join(str(part) for part in parts if part)
        return without_marks(text, is_answer=ROLES.get(self.author.role.lower()) == "assistant")


class _TreeNode(BaseModel):
    parent: str | None = None
    message: _ExportedMessage | None = None


class _ExportedConversation(BaseModel):
    mapping: dict[str, _TreeNode]
    current_node: str | None = None


def current_branch(
    raw: Mapping[str, Any], name: str, place: str
) -> tuple[list[Located], list[str]]:
    """Return the messages that the user last saw, oldest first, and warnings of any not read."""
    subject = f"{place} is not a conversation as ChatGPT exports them"
    with validating(InputError, subject, "Export it again."):
        conversation = _ExportedConversation.model_validate(raw)
    turns: list[Located] = []
    warnings = []
    for key in _branch_keys(conversation, place):
        if not (message := conversation.mapping[key].message) or not message.is_shown:
            continue
        where = f"{place_of(raw['mapping'][key], name) or place}: the message"
        if (kind := message.content.content_type) not in _SHOWN_CONTENT_TYPES:
            warnings.append(f"{name}: messages of the unknown type {shown(kind)} were not stored.")
        elif "parts" not in message.content.model_fields_set:
            raise InputError(f'{where} has no "parts". Export it again.')
        else:
            fields = {
                "role": message.author.role,
                "content": message.text,
                "id": message.id or key,
                "created_at": message.create_time or None,
            }
            turns.append((fields, where))
    return turns, warnings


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
