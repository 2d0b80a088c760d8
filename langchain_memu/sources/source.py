"""What every kind of input is read into."""

from collections.abc import Sequence
from dataclasses import dataclass

from langchain_memu.domain.messages import Message
from langchain_memu.domain.records import Modality, Resource
from langchain_memu.domain.scope import Scope
from langchain_memu.domain.text import digest


@dataclass(frozen=True)
class Source:
    """A conversation's messages, a document's passages, or an image, ready to be stored."""

    messages: Sequence[Message]
    modality: Modality = "conversation"
    conversation_id: str | None = None
    url: str | None = None
    image: str | None = None
    """A `data:` URL. A model's description of it becomes the source's one passage."""

    def resource(self, scope: Scope) -> Resource:
        """Return the resource that it belongs to: its conversation's, or else one of its own."""
        content = [
            (m.digest, m.id, m.created_at and m.created_at.timestamp()) for m in self.messages
        ]
        return Resource(
            id=digest(
                "resource", scope, self.modality, self.conversation_id or self.image or content
            ),
            scope=scope,
            modality=self.modality,
            conversation_id=self.conversation_id,
            url=self.url,
        )
