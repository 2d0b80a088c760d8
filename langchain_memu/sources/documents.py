"""Splitting text and LangChain documents into passages."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.documents import Document

from langchain_memu.domain import limits
from langchain_memu.domain.errors import InputError
from langchain_memu.domain.messages import Message
from langchain_memu.domain.requests import Source
from langchain_memu.domain.text import count_tokens, well_formed

_PASSAGE_TOKENS = 200
# Best first: before a heading, then after a paragraph, a sentence, a line, a clause and a word.
# A sentence ranks above a line, because hard-wrapped lines end in mid-sentence.
_BREAKS = [
    r"\n(?=#{1,6} )",
    r"\n\n",
    r"""[.!?]["'”’)]*\s|[。！？]+[”’」』）]*""",
    r"\n",
    r"[,;:]\s|[，；：、]",
    r" ",
    "",
]
_HEADINGS = re.compile(r"(#{1,6} [^\n]{1,200}\n*){1,3}")


def passages(text: str) -> list[str]:
    """Split text into passages. They do not overlap, so forgetting one removes its words."""
    from langchain_text_splitters import RecursiveCharacterTextSplitter

    splitter = RecursiveCharacterTextSplitter(
        _BREAKS,
        keep_separator="end",
        is_separator_regex=True,
        chunk_size=_PASSAGE_TOKENS,
        chunk_overlap=0,
        length_function=count_tokens,
    )
    tidy = "\n".join(line.rstrip() for line in text.splitlines())
    pieces: list[str] = []
    for piece in splitter.split_text(re.sub(r"\n{3,}", "\n\n", tidy).strip()):
        if pieces and _HEADINGS.fullmatch(pieces[-1]):
            piece = f"{pieces.pop()}\n\n{piece}"
        pieces.append(piece)
    return pieces


def whole(text: str, metadata: Mapping[Any, Any]) -> list[Message]:
    """Return a document that is not blank as one message, which `preparing.py` splits."""
    return [Message("user", well_formed(text), metadata=metadata)] if text.strip() else []


def read_documents(documents: Iterable[object]) -> list[Source]:
    """Return a source for each `metadata["source"]`, and for each document that has none."""
    groups: dict[str | int, list[Message]] = {}
    for number, document in enumerate(documents, 1):
        if not isinstance(document, Document):
            raise InputError(
                f"Entry {number} is {type(document).__name__}, among Documents. "
                "Store documents and messages in separate calls."
            )
        limits.enforce("passages", number, limits.MESSAGES_PER_CALL, "Send them in several calls.")
        found = whole(document.page_content, document.metadata)
        origin = well_formed(limits.as_text(document.metadata.get("source") or "", "a source"))
        groups.setdefault(origin or number, []).extend(found)
    for key, found in groups.items():
        if not found and isinstance(key, str):
            raise InputError(
                f"The loader found no text in {key}. If it is a scan, use a loader with OCR; "
                "if it is empty, leave it out."
            )
    return [
        Source(found, "document", url=key if isinstance(key, str) else None)
        for key, found in groups.items()
        if found
    ]
