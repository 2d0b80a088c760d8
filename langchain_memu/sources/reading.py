"""Choosing the reader for what `memorize` was given."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import tzinfo
from itertools import chain, islice
from pathlib import Path
from typing import get_args

from langchain_core.documents import Document

from langchain_memu.domain.errors import InputError
from langchain_memu.domain.messages import parse_messages
from langchain_memu.domain.records import Modality
from langchain_memu.domain.text import well_formed
from langchain_memu.sources.chats import read_chats
from langchain_memu.sources.documents import passages, read_documents
from langchain_memu.sources.files import decode_text, read_bytes
from langchain_memu.sources.kinds import file_kind, image_url
from langchain_memu.sources.source import Source
from langchain_memu.sources.transcripts import read_transcript

_URL = re.compile(r"\s*([a-z][a-z0-9+.-]+:/|data:)", re.IGNORECASE)
_STARTS_AS_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')


def read_sources(
    messages: object,
    resource_url: object,
    modality: object,
    conversation_id: str | None,
    zone: tzinfo,
) -> list[Source]:
    """Read messages, documents or a file. Every source returned has messages or an image."""
    if (messages is None) == (resource_url is None):
        raise InputError("Pass either messages or resource_url.")
    if modality not in (None, *get_args(Modality)):
        raise InputError(
            f'modality cannot be {modality!r:.40}. Use "conversation", "document" or "image". '
            "For audio or video, store a transcript."
        )
    if resource_url is None:
        sources = _read_objects(messages, modality, zone)
    else:
        sources = _read_file(_local_path(resource_url), modality, zone)
    if conversation_id is None:
        return sources
    if len(sources) > 1 or any(source.image for source in sources):
        what = f"{len(sources)} separate sources" if len(sources) > 1 else "an image"
        raise InputError(f"conversation_id names one thread, but this is {what}. Leave it out.")
    return [replace(source, conversation_id=conversation_id) for source in sources]


def _read_objects(given: object, modality: object, zone: tzinfo) -> list[Source]:
    if isinstance(given, os.PathLike) or modality == "image":
        raise InputError("A file or an image is passed by its path, as resource_url=...")
    if isinstance(given, str) and modality == "document":
        given = Document(given)
    given = [given] if isinstance(given, Document) else given
    if isinstance(given, Iterable):
        rest = iter(given)
        first = list(islice(rest, 1))
        entries = chain(first, rest)
        if first and isinstance(first[0], Document) and modality != "conversation":
            return read_documents(entries)
        # A lazy loader or a generator can be read only once.
        given = entries if isinstance(given, Iterator) else given
    if modality == "document":
        raise InputError('modality="document" takes one text, LangChain Documents or a file.')
    found = parse_messages(given, zone)
    return [Source(found)] if found else []


def _local_path(given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"resource_url must be a file's path, not {type(given).__name__}.")
    name = os.fsdecode(given)
    if _URL.match(name):
        # The address is not repeated, because it may hold a password or a token.
        raise InputError(
            "That is a URL, and nothing is fetched. Save it and give the file's path, or read it "
            "with a LangChain document loader and pass the Documents."
        )
    # Unlike pathlib's, this leaves a name such as "~$notes.txt" alone.
    return Path(os.path.expanduser(name))  # noqa: PTH111


def _read_file(path: Path, modality: object, zone: tzinfo) -> list[Source]:
    data, url = read_bytes(path), well_formed(str(path))
    kind = file_kind(path, data, modality)
    if kind == "image":
        return [Source([], "image", url=url, image=image_url(path, data))]
    text = decode_text(data, path)
    if modality != "document" and (kind == "json" or _STARTS_AS_JSON.match(text)):
        sources = read_chats(text, url, zone)
    elif modality != "document" and (
        turns := read_transcript(text, url, zone, certain=modality == "conversation")
    ):
        sources = [Source(turns)]
    else:
        sources = [Source(passages(text), "document")]
    if not any(source.messages for source in sources):
        raise InputError(
            f"{url} is empty, or has no text from a user or an assistant. Check the file."
        )
    return [replace(source, url=url) for source in sources if source.messages]
