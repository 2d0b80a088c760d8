"""Choosing the reader for what `memorize` was given. A file is told by content, then by name."""

import base64
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import tzinfo
from itertools import chain, islice
from pathlib import Path
from typing import Literal, get_args

from langchain_core.documents import Document

from langchain_memu.domain import limits
from langchain_memu.domain.errors import InputError, shown
from langchain_memu.domain.messages import parse_messages
from langchain_memu.domain.records import Modality
from langchain_memu.domain.requests import Source
from langchain_memu.domain.text import well_formed
from langchain_memu.sources.chats import read_chats
from langchain_memu.sources.documents import read_documents, whole
from langchain_memu.sources.files import decode_text, read_bytes
from langchain_memu.sources.transcripts import read_transcript

_URL = re.compile(r"\s*([a-z][a-z0-9+.-]+:/|data:)", re.IGNORECASE)
_STARTS_AS_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')

_IMAGES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}
_IMAGE_SUFFIXES = ".png .jpg .jpeg .gif .webp .bmp .tif .tiff .heic .heif .avif".split()
_RECORDING_SUFFIXES = ".mp3 .wav .m4a .ogg .flac .aac .mp4 .mov .mkv .webm .avi".split()
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TEXT_SUFFIXES = ("", ".txt", ".text", ".md", ".markdown", ".rst", ".log", ".vtt", ".srt")
_USE_A_LOADER = "Read it with a LangChain document loader and pass the Documents to memorize."
_UNREADABLE = {
    b"%PDF-": f"is a PDF. {_USE_A_LOADER}",
    b"{\\rtf": f"is RTF. Save it as plain text, or: {_USE_A_LOADER}",
    b"\xd0\xcf\x11\xe0": f"is an Office file. {_USE_A_LOADER}",
    b"PK\x03\x04": "is a ZIP archive or an Office file. Unpack a ChatGPT export and give its "
    f"conversations.json. For anything else: {_USE_A_LOADER}",
    b"\x1f\x8b": "is compressed. Unpack it first.",
}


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
            f'modality cannot be {shown(modality)}. Use "conversation", "document" or "image". '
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
    kind = _file_kind(path, data, modality)
    if kind == "image":
        return [Source([], "image", url=url, image=_image_url(path, data))]
    text = decode_text(data, path)
    if modality != "document" and (kind == "json" or _STARTS_AS_JSON.match(text)):
        sources = read_chats(text, url, zone)
    elif modality != "document":
        sources = [read_transcript(text, url, zone, certain=modality == "conversation")]
    else:
        sources = [Source(whole(text, {}), "document")]
    if not any(source.messages for source in sources):
        raise InputError(
            f"{url} is empty, or has no text from a user or an assistant. Check the file."
        )
    return [replace(source, url=url) for source in sources if source.messages]


def _file_kind(path: Path, data: bytes, modality: object) -> Literal["image", "json", "text"]:
    """Return how a file is to be read, or raise an error that says what to use in its place."""
    suffix = path.suffix.lower()
    if _media_type(data):
        if modality not in (None, "image"):
            raise InputError(f"{path} is an image, not a {modality}. Leave modality out.")
        return "image"
    for start, advice in _UNREADABLE.items():
        if data.startswith(start):
            raise InputError(f"{path} {advice}")
    if modality == "image" or suffix in _IMAGE_SUFFIXES:
        raise InputError(f"{path} is not a PNG, JPEG, GIF or WebP image. Convert it to one.")
    if suffix in _RECORDING_SUFFIXES:
        raise InputError(f"{path} is audio or video. Transcribe it, and store the transcript.")
    if suffix in _JSON_SUFFIXES:
        return "json"
    if suffix not in _TEXT_SUFFIXES and modality is None:
        raise InputError(
            f"{path} is not JSON, text, Markdown or an image. {_USE_A_LOADER} If it is plain "
            'text, set modality to "document" or "conversation".'
        )
    return "text"


def _image_url(path: Path, data: bytes) -> str:
    """Return an image as the `data:` URL that chat models take."""
    limits.enforce(f"bytes in the image {path}", len(data), limits.IMAGE_BYTES, "Scale it down.")
    return f"data:{_media_type(data)};base64,{base64.b64encode(data).decode()}"


def _media_type(data: bytes) -> str | None:
    return next((name for name, start in _IMAGES.items() if re.match(start, data)), None)
