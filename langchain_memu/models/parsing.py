"""Finding the JSON in a model's reply.

langchain-core's `parse_json_markdown` is not used: it completes a reply that was cut off, and fails
on unfenced prose or a `<think>` block around the JSON.
"""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from langchain_memu.domain.text import well_formed

Reply = TypeVar("Reply", bound=BaseModel)


def _as_text(value: object) -> object:
    return str(value) if isinstance(value, int) else value


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [] if value is None else [value]


Label = Annotated[str, Field(max_length=100), BeforeValidator(_as_text)]
"""An id or a name in a reply, which a model may give as a number."""
Labels = Annotated[
    list[Label], Field(json_schema_extra={"maxItems": 20}), BeforeValidator(_as_list)
]
"""A list of them, for which a model may give one alone, or null."""

_THOUGHT_END = re.compile(r"</think(?:ing)?>")
_THOUGHT_START = re.compile(r"\s*<think(?:ing)?>")
_OPENING = re.compile(r"[{\[]")
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,(?=\s*[}\]])', re.DOTALL)
# Each failed start may read to the end of the reply, so their number is bounded.
_MOST_STARTS = 200
_DECODER = json.JSONDecoder(strict=False)


def asked_up_to(characters: int) -> dict[str, Any]:
    """Put `maxLength` in the schema without enforcing it, so that the caller can clip instead."""
    return {"maxLength": characters}


def parse_reply(text: str, reply_type: type[Reply]) -> Reply | None:
    """Return the last JSON value in `text` that fits `reply_type`.

    Code fences, prose, a `<think>` block and trailing commas are tolerated. A reply that was cut
    off is not completed: half a fact is worse than none.
    """
    if not text.lstrip().startswith("{"):
        text = _THOUGHT_END.split(text, maxsplit=1)[-1]
    if _THOUGHT_START.match(text):
        return None
    fields = list(reply_type.model_fields)
    for attempt in (text, _STRING_OR_TRAILING_COMMA.sub(r"\1", text)):
        for value in reversed(list(_json_values(attempt))):
            if isinstance(value, list) and len(fields) == 1:
                value = {fields[0]: value}
            try:
                return reply_type.model_validate_json(
                    well_formed(json.dumps(value, ensure_ascii=False))
                )
            except (ValidationError, RecursionError):
                continue
    return None


def _json_values(text: str) -> Iterator[object]:
    """Yield the outermost objects, and the lists that stand on a line of their own."""
    position = 0
    for _ in range(_MOST_STARTS):
        if not (opening := _OPENING.search(text, position)):
            return
        start = opening.start()
        try:
            value, position = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            # Skip what did parse, so that a piece of a broken object is not taken for the whole.
            position = max(getattr(error, "pos", 0), start + 1)
            continue
        if isinstance(value, dict) or text[:start].rpartition("\n")[2].strip() in ("", "```json"):
            yield value
