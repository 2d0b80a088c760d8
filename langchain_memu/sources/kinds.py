"""Telling what a file is, by its content first and then by its name."""

import base64
import re
from pathlib import Path
from typing import Literal

from langchain_memu.domain import limits
from langchain_memu.domain.errors import InputError

_IMAGES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}
_IMAGE_SUFFIXES = ".png .jpg .jpeg .gif .webp .bmp .tif .tiff .heic .heif .avif".split()
_RECORDING_SUFFIXES = ".mp3 .wav .m4a .ogg .flac .aac .mp4 .mov .mkv .webm .avi".split()
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TEXT_SUFFIXES = ("", ".txt", ".text", ".md", ".markdown", ".rst", ".log")
_USE_A_LOADER = "Read it with a LangChain document loader and pass the Documents to memorize."
_UNREADABLE = {
    b"%PDF-": f"is a PDF. {_USE_A_LOADER}",
    b"{\\rtf": f"is RTF. Save it as plain text, or: {_USE_A_LOADER}",
    b"\xd0\xcf\x11\xe0": f"is an Office file. {_USE_A_LOADER}",
    b"PK\x03\x04": "is a ZIP archive or an Office file. Unpack a ChatGPT export and give its "
    f"conversations.json. For anything else: {_USE_A_LOADER}",
    b"\x1f\x8b": "is compressed. Unpack it first.",
}


def file_kind(path: Path, data: bytes, modality: object) -> Literal["image", "json", "text"]:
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


def image_url(path: Path, data: bytes) -> str:
    """Return an image as the `data:` URL that chat models take."""
    limits.enforce(f"bytes in the image {path}", len(data), limits.IMAGE_BYTES, "Scale it down.")
    return f"data:{_media_type(data)};base64,{base64.b64encode(data).decode()}"


def _media_type(data: bytes) -> str | None:
    return next((name for name, start in _IMAGES.items() if re.match(start, data)), None)
