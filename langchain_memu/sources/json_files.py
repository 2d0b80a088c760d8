"""Reading JSON and JSON Lines, with errors that name the line."""

import json
import re
from collections.abc import Iterator
from typing import Any

from langchain_memu import limits
from langchain_memu.errors import InputError

_DECODER = json.JSONDecoder(strict=False)
_GAP = re.compile(r"\s*")


def json_values(text: str, name: object) -> Iterator[tuple[Any, str]]:
    """Yield each JSON value in `text`, with the file and line on which it starts."""
    position, line = 0, 1
    while (gap := _GAP.match(text, position)) and (start := gap.end()) < len(text):
        line += text.count("\n", position, start)
        place = f"{name}, line {line}"
        try:
            value, position = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{name}, line {error.lineno}, column {error.colno}: not valid JSON "
                f"({error.msg}). Correct it; nothing was stored."
            ) from None
        except (RecursionError, ValueError):
            raise InputError(
                f"{place}: the JSON is nested too deeply, or has a huge number."
            ) from None
        check_depth(value, place)
        yield value, place
        line += text.count("\n", start, position)


def check_depth(value: object, place: str) -> None:
    """Raise `InputError` if lists and dicts are nested beyond the limit."""
    level, depth = [value], 0
    while level := [node for node in level if isinstance(node, dict | list | tuple)]:
        depth += 1
        limits.enforce(f"levels of nesting in {place}", depth, limits.JSON_DEPTH, "Flatten it.")
        unique = {id(node): node for node in level}.values()
        level = [c for node in unique for c in (node.values() if isinstance(node, dict) else node)]
