"""Reading JSON and JSON Lines, with errors that name the line.

`json` gives a position only for a syntax error. Each object's line is recorded here, so that a
well-formed message with a wrong role or time can be found in a large file too.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from langchain_memu.domain import limits
from langchain_memu.domain.errors import InputError

Located = tuple[Any, str]
"""A JSON value, and the place that an error about it names."""

_GAP = re.compile(r"\s*")
_STRING_OR_BRACE = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|([{}])', re.DOTALL)


class _ObjectWithLine(dict[str, Any]):
    """A JSON object that knows the line on which it starts."""

    __slots__ = ("line",)
    line: int


def json_values(text: str, name: object) -> Iterator[tuple[Any, str]]:
    """Yield each JSON value in `text`, with the file and line on which it starts."""
    decoder, position, line = _decoder(text, name), 0, 1
    while (gap := _GAP.match(text, position)) and (start := gap.end()) < len(text):
        line += text.count("\n", position, start)
        place = f"{name}, line {line}"
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{name}, line {error.lineno}, column {error.colno}: not valid JSON "
                f"({_cause(error)}). Correct it; nothing was stored."
            ) from None
        except (RecursionError, ValueError):
            raise InputError(
                f"{place}: the JSON is nested too deeply, or has a huge number."
            ) from None
        limits.check_depth(value, place)
        yield value, place
        line += text.count("\n", start, position)


def place_of(value: object, name: object) -> str | None:
    """Return the file and line of an object from inside one of `json_values`."""
    return f"{name}, line {value.line}" if isinstance(value, _ObjectWithLine) else None


def _cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 3]
    if after.startswith("```"):
        return "a Markdown code fence"
    if after.startswith(("//", "/*", "#")):
        return "a comment"
    if before.endswith(",") and after.startswith(("]", "}")):
        return "a trailing comma before this"
    return error.msg


def _decoder(text: str, name: object) -> json.JSONDecoder:
    lines = _object_lines(text)

    def build(pairs: list[tuple[str, Any]]) -> _ObjectWithLine:
        built = _ObjectWithLine(pairs)
        built.line = next(lines)
        if len(built) < len(pairs):
            for key, value in pairs:
                if built[key] != value:
                    raise InputError(
                        f"{place_of(built, name)}: the object has the key {key!r:.40} twice, "
                        "with different values. Keep one, or make two objects."
                    )
        return built

    return json.JSONDecoder(strict=False, object_pairs_hook=build)


def _object_lines(text: str) -> Iterator[int]:
    """Yield each object's first line as it closes, which is the order that they are built in."""
    opened, position, line = [], 0, 1
    for token in _STRING_OR_BRACE.finditer(text):
        if token[1] == "{":
            line += text.count("\n", position, token.start())
            position = token.start()
            opened.append(line)
        elif token[1]:
            yield opened.pop()
