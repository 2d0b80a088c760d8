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
from langchain_memu.domain.messages import parse_messages, wrapped_messages
from langchain_memu.domain.records import Modality
from langchain_memu.domain.requests import Source
from langchain_memu.domain.text import well_formed
from langchain_memu.sources.archives import chat_files, is_archive
from langchain_memu.sources.chat_apps import refuse_file
from langchain_memu.sources.chats import is_export, read_chats, read_exports
from langchain_memu.sources.documents import read_documents, whole
from langchain_memu.sources.files import decode_text, read_bytes
from langchain_memu.sources.sessions import is_from_loader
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
    # The caller may be appending, and only its time tells one "yes" from an earlier one.
    is_dated = all(message.created_at for source in sources for message in source.messages)
    return [
        replace(source, conversation_id=conversation_id, lacks_ids=source.lacks_ids and is_dated)
        for source in sources
    ]


def _read_objects(given: object, modality: object, zone: tzinfo) -> list[Source]:
    if isinstance(given, os.PathLike) or modality == "image":
        raise InputError("A file or an image is passed by its path, as resource_url=...")
    if isinstance(given, str) and modality == "document":
        given = Document(given)
    if isinstance(given, Document) or is_from_loader(given) or _is_whole_export(given):
        given = [given]
    if isinstance(given, Iterable):
        rest = iter(given)
        first = list(islice(rest, 1))
        entries = chain(first, rest)
        if first and isinstance(first[0], Document) and modality != "conversation":
            return read_documents(entries)
        if first and modality != "document":
            if is_export(first[0]):
                return _with_content(read_exports(entries, zone))
            if is_from_loader(first[0]):
                # Messages outside a session may be only part of their chat, and so get no ids.
                session = {"messages": list(islice(entries, limits.MESSAGES_PER_CALL + 1))}
                read = _with_content(read_exports([session], zone))
                return [replace(source, lacks_ids=False) for source in read]
        # A lazy loader or a generator can be read only once.
        given = entries if isinstance(given, Iterator) else given
    if modality == "document":
        raise InputError('modality="document" takes one text, LangChain Documents or a file.')
    found = parse_messages(given, zone)
    return [Source(found)] if found else []


def _is_whole_export(given: object) -> bool:
    """A lone wrapper around ordinary messages is only a way to pass them."""
    wrapped = wrapped_messages(given)
    return is_export(given) if wrapped is None else any(map(is_from_loader, wrapped))


def _with_content(sources: list[Source]) -> list[Source]:
    """Leave out the empty sources, but not their warnings."""
    kept = [source for source in sources if source.messages or source.image]
    warnings = [warning for source in sources for warning in source.warnings]
    return [replace(one, warnings=() if n else warnings) for n, one in enumerate(kept)]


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
    files = chat_files(path) if is_archive(path) else [(path, read_bytes(path))]
    found = [source for name, data in files for source in _read_content(name, data, modality, zone)]
    url = well_formed(str(path))
    if not (sources := _with_content(found)):
        raise InputError(
            f"{url} is empty, or has no text from a user or an assistant. Check the file."
        )
    if len(sources) > 1 and any(source.holds_facts for source in sources):
        raise InputError(f"{url} has memories among other files. Unpack it and give each one.")
    return [replace(source, url=url) for source in sources]


def _read_content(path: Path, data: bytes, modality: object, zone: tzinfo) -> list[Source]:
    url = well_formed(str(path))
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
    return sources


def _file_kind(path: Path, data: bytes, modality: object) -> Literal["image", "json", "text"]:
    """Return how a file is to be read, or raise an error that says what to use in its place."""
    suffix = path.suffix.lower()
    if _media_type(data):
        if modality not in (None, "image"):
            raise InputError(f"{path} is an image, not a {modality}. Leave modality out.")
        return "image"
    if modality != "document":
        refuse_file(path, data)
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
