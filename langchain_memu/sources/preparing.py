"""Making what was read fit to store: redacted, split into passages, and with checked metadata."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from langchain_memu.domain import limits
from langchain_memu.domain.messages import Message
from langchain_memu.domain.metadata import Metadata, with_own
from langchain_memu.domain.redaction import Redactor
from langchain_memu.domain.requests import Source
from langchain_memu.sources.derived_ids import with_derived_ids
from langchain_memu.sources.documents import passages

_MOST_WARNINGS = 5
_MOST_READER_WARNINGS = 20


def prepare(
    sources: Sequence[Source], metadata: Metadata, redactor: Redactor
) -> tuple[list[Source], list[str]]:
    """Return the sources that still hold something, and warnings of what was left out.

    Loaders attach whatever they like to a document, so its own metadata cannot fail a call.
    """
    redactor = Redactor(redactor.hook and cache(redactor.hook))  # Names and values recur.
    prepared, problems, count = list[Source](), dict[str, None](), 0
    for source in sources:
        messages: list[Message] = []
        for message in source.messages:
            # A document is redacted whole, or a split could cut a number in two and hide it.
            if (text := redactor.text(message.text)) is None:
                continue
            merged, left_out = with_own(metadata, message.metadata)
            problems |= dict.fromkeys(left_out)
            kept = replace(
                message, name=redactor.text(message.name), metadata=redactor.json(merged)
            )
            texts = passages(text) if source.modality == "document" else [text]
            messages += [replace(kept, text=one) for one in texts]
            if source.modality == "document":
                fix = "Send them in several calls."
                limits.enforce(
                    "passages", count := count + len(texts), limits.MESSAGES_PER_CALL, fix
                )
        if messages or source.image:
            url, tags = redactor.text(source.url), redactor.json(metadata)
            prepared.append(replace(source, messages=messages, url=url, metadata=tags))
    warnings = [f"Some metadata was not stored. {problem}" for problem in problems]
    return list(with_derived_ids(prepared)), _from_readers(sources) + warnings[:_MOST_WARNINGS]


def _from_readers(sources: Sequence[Source]) -> list[str]:
    warnings = list(dict.fromkeys(warning for source in sources for warning in source.warnings))
    more = len(warnings) - _MOST_READER_WARNINGS
    rest = [f"There were {more:,} more warnings about the input."] if more > 0 else []
    return warnings[:_MOST_READER_WARNINGS] + rest
