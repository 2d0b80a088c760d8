"""Reading a conversation from the `conversations.json` of a Claude export."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from langchain_memu.domain.errors import InputError, validating
from langchain_memu.sources.json_files import Located, place_of

# A message's plain text has this in place of each tool call.
_PLACEHOLDER = re.compile(r"```\s*This block is not supported on your current device yet\.\s*```")


class _ExportedMessage(BaseModel):
    uuid: str | None = None
    parent_message_uuid: str | None = None
    sender: str
    text: str | None = None
    content: list[dict[str, Any]] | None = None
    created_at: float | str | None = None
    attachments: list[dict[str, Any]] | None = None

    @property
    def said(self) -> object:
        """The blocks if they hold anything, because `text` has the reasoning too."""
        if any(block.get("type") != "text" or block.get("text") for block in self.content or ()):
            return self.content
        return _PLACEHOLDER.sub("", self.text or "")


class _ExportedConversation(BaseModel):
    chat_messages: list[_ExportedMessage]
    current_leaf_message_uuid: str | None = None


def claude_turns(raw: Mapping[str, Any], name: str, place: str) -> tuple[list[Located], list[str]]:
    """Return the messages of the latest branch, and warnings of what was left out."""
    subject = f"{place} is not a conversation as Claude exports them"
    with validating(InputError, subject, "Export it again."):
        conversation = _ExportedConversation.model_validate(raw)
    messages, branch = conversation.chat_messages, _latest_branch(conversation)
    turns: list[Located] = []
    warnings = []
    for number in branch:
        message, where = messages[number], place_of(raw["chat_messages"][number], name) or place
        if message.text is None and message.content is None:
            raise InputError(f'{where}: the message has no "text" or "content". Export it again.')
        fields = {"role": message.sender, "content": message.said, "id": message.uuid}
        turns.append((fields | {"created_at": message.created_at}, f"{where}: the message"))
        if any(one.get("extracted_content") for one in message.attachments or ()):
            warnings.append(
                f"{name}: attachments, which include long pasted texts, were not stored. "
                "To keep one, store it as a document."
            )
    if len(branch) < len(messages):
        warnings.append(
            f"{name}: where a question was edited or an answer retried, only the latest branch "
            "was stored."
        )
    return turns, warnings


def _latest_branch(conversation: _ExportedConversation) -> list[int]:
    """Return the numbers of the messages to read: all of them, unless they form a whole tree."""
    messages = conversation.chat_messages
    numbers = {message.uuid: n for n, message in enumerate(messages) if message.uuid}
    parents = [numbers.get(message.parent_message_uuid or "") for message in messages]
    roots = [message for message, parent in zip(messages, parents, strict=True) if parent is None]
    is_tree = len({(root.parent_message_uuid, root.sender) for root in roots}) == 1
    if not is_tree or not roots[0].parent_message_uuid or len(roots) == len(messages):
        return list(range(len(messages)))
    path: dict[int, None] = {}
    at: int | None = numbers.get(conversation.current_leaf_message_uuid or "", len(messages) - 1)
    while at is not None and at not in path:
        path[at] = None
        at = parents[at]
    return list(reversed(path))
