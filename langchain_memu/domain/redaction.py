"""The application's `redact` hook, which sees text before it is embedded, stored or sent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from langchain_memu.domain.errors import ConfigError
from langchain_memu.domain.text import well_formed

Redact = Callable[[str], str | None]


@dataclass(frozen=True)
class Redactor:
    """Applies the hook, if there is one. What the hook raises reaches the caller as it is."""

    hook: Redact | None = None

    def text(self, text: str | None) -> str | None:
        """Return what may be kept of a text, or `None` if the hook leaves nothing of it."""
        if self.hook is None or not text or text.isspace():
            return text
        kept: object = self.hook(text)
        if not isinstance(kept, str | None):
            raise ConfigError(f"redact must return text or None, not {type(kept).__name__}.")
        return well_formed(kept) if kept and not kept.isspace() else None

    def json(self, value: Any) -> Any:
        """Redact each text in a JSON value. Keys stay as they are."""
        if isinstance(value, dict):
            return {key: self.json(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.json(inner) for inner in value]
        return self.text(value) if isinstance(value, str) else value
