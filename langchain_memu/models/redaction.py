"""Keeping a model's keys out of messages."""

import re
from collections.abc import Iterator, Mapping

from pydantic import SecretStr

_SHORTEST_KEY = 4
_KEY_NAME = re.compile(r"(api[-_]?key|(api|auth|access)_token|authorization)$", re.IGNORECASE)
# Where `bind`, `with_retry`, caches and pipelines keep a model, and a model its client's settings.
_HOLDER_NAME = re.compile(
    r"(bound|runnable|default|fallbacks|embeddings|transformers|client|kwargs|headers)$"
)
_MOST_DEPTH = 8
_URL_SECRET = re.compile(r"(?<=://)[^/\s@]+(?=@)|(?<=[?&_-]key=)[^&\s'\"]+")


def redact(text: str, model: object) -> str:
    """Blank any key that `model` holds, and any that is part of a URL."""
    # The longest goes first, in case one key contains another.
    for key in sorted(set(_keys(model)), key=len, reverse=True):
        if len(key) >= _SHORTEST_KEY:
            text = text.replace(key, "***")
    return _URL_SECRET.sub("***", text)


def _keys(holder: object, depth: int = 0) -> Iterator[str]:
    fields = holder if isinstance(holder, Mapping) else getattr(holder, "__dict__", {})
    for name, value in fields.items():
        if isinstance(value, SecretStr):
            yield value.get_secret_value()
        elif isinstance(value, str) and _KEY_NAME.search(str(name)):
            yield value.removeprefix("Bearer ")
        elif depth < _MOST_DEPTH and _HOLDER_NAME.search(str(name)):
            for inner in value if isinstance(value, list | tuple) else [value]:
                yield from _keys(inner, depth + 1)
