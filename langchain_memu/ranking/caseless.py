"""Case-insensitive patterns that are quick on ASCII text."""

import re
from collections.abc import Iterator


class CaselessPattern:
    """A pattern, written in lower case, that ignores case. A match's text may be in lower case.

    Under `re.IGNORECASE`, Python tries every alternative in full at every place. Lowering the text
    is several times as fast, but only ASCII is sure to keep its length and its matches.
    """

    def __init__(self, pattern: str, flags: int = 0) -> None:
        self._exact = re.compile(pattern, flags)
        self._ignoring_case = re.compile(pattern, flags | re.IGNORECASE)

    def search(self, text: str) -> re.Match[str] | None:
        """Return the first match."""
        pattern, prepared = self._prepare(text)
        return pattern.search(prepared)

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        """Yield every match."""
        pattern, prepared = self._prepare(text)
        return pattern.finditer(prepared)

    def _prepare(self, text: str) -> tuple[re.Pattern[str], str]:
        return (self._exact, text.lower()) if text.isascii() else (self._ignoring_case, text)
