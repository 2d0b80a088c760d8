"""What every `show_` function returns, and the one place where text becomes markup."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from langchain_memu.domain.errors import InputError
from langchain_memu.domain.text import printable

_NOT_XML = re.compile("[\ufffe\uffff]")


def element(tag: str, *content: Element | str, **attributes: object) -> Element:
    """Build an element. Strings are only ever text. `font_size=` gives `font-size`."""
    node = Element(tag)
    for name, value in attributes.items():
        written = f"{round(value, 2):g}" if isinstance(value, float) else str(value)
        node.set(name.rstrip("_").replace("_", "-"), _legible(written))
    for part in content:
        if not isinstance(part, str):
            node.append(part)
        elif len(node):
            node[-1].tail = (node[-1].tail or "") + _legible(part)
        else:
            node.text = (node.text or "") + _legible(part)
    return node


def one_line(text: str) -> str:
    """Return text with its line breaks closed up and its control characters spelt out."""
    return _legible(" ".join(text.split()))


def counted(number: int, noun: str) -> str:
    """Return "1 round" or "2 rounds"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _legible(text: str) -> str:
    return _NOT_XML.sub("\ufffd", printable(text.replace("\r\n", "\n")))


class Figure:
    """A picture or a set of tables. Its `markup` is SVG or HTML, and its repr is plain text."""

    def __init__(self, root: Element, lines: Iterable[str]) -> None:
        is_picture = root.tag == "svg"
        self.markup = tostring(root, encoding="unicode", method="xml" if is_picture else "html")
        # Viewers that sanitise HTML drop inline SVG, so a picture is offered only as an image.
        self._mime = "image/svg+xml" if is_picture else "text/html"
        self._text = "\n".join(lines)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the markup to a file that a browser opens."""
        try:
            # Character references read the same whatever encoding a browser guesses.
            Path(path).write_bytes(f"{self.markup}\n".encode("ascii", "xmlcharrefreplace"))
        except (OSError, TypeError, ValueError) as error:
            raise InputError(f"Cannot save the figure ({error}). Pass a writable path.") from error

    def __repr__(self) -> str:
        return self._text

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {self._mime: self.markup, "text/plain": self._text}
