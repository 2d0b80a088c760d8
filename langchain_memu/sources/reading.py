"""Choosing the reader for what `memorize` was given."""

from datetime import tzinfo
from pathlib import Path

from langchain_memu.errors import InputError
from langchain_memu.messages import parse_messages
from langchain_memu.sources.chats import read_chat
from langchain_memu.sources.source import Source


def read_sources(
    messages: object,
    resource_url: object,
    modality: object,
    conversation_id: str | None,
    zone: tzinfo,
) -> list[Source]:
    """Read messages or a file. Every source returned has messages or an image."""
    if (messages is None) == (resource_url is None):
        raise InputError("Pass either messages or resource_url.")
    if resource_url is None:
        source = Source(parse_messages(messages, zone), conversation_id=conversation_id)
    else:
        path = Path(str(resource_url))
        source = Source(read_chat(path, zone), conversation_id=conversation_id, url=str(path))
    return [source] if source.messages else []
