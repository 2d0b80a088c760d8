"""Drawing in SVG, on a card that brings its own background and so reads in any theme."""

import unicodedata
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Any
from xml.etree.ElementTree import Element

from langchain_memu.display.figure import Figure, element, one_line

MARGIN = 20

_THEME = {  # Light, dark.
    "paper": ("#ffffff", "#161b22"),
    "ink": ("#1f2328", "#e6edf3"),
    "muted": ("#59636e", "#9ea7b3"),
    "rule": ("#d1d9e0", "#3d444d"),
    "accent": ("#0969da", "#58a6ff"),
    "tint": ("#ddf4ff", "#15304f"),
}
_DARK = "".join(
    f".memu-{part}-{name}{{{part}:{dark}}}"
    for name, (_, dark) in _THEME.items()
    for part in ("fill", "stroke")
)
# The first six are Okabe and Ito's, which stay apart under colour blindness.
_SERIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c8c8c", "#8f6bd1")
_FONTS = "system-ui,-apple-system,'Segoe UI',Helvetica,Arial,sans-serif"
_EMS = {
    letter: ems
    for ems, letters in {0.36: " !'(),./:;I[]fijlrt|", 0.84: "#&+<=>^w~", 1.0: "%@MWm"}.items()
    for letter in letters
}
_BOLD = 1.16
_LONGEST_LINE = 400


def series_colour(number: int) -> str:
    """Return a colour that shows on both backgrounds. They repeat after eight."""
    return _SERIES[number % len(_SERIES)]


def text_width(text: str, size: int) -> float:
    """Estimate how wide text is. The browser chooses the font, so this errs on the wide side."""
    return size * sum(map(_ems, text))


def wrap(text: str, width: float, size: int, most_lines: int = 1) -> list[str]:
    """Break text into lines that fit, ending in an ellipsis if there are too many."""
    rest, lines = one_line(text), list[str]()
    while rest and len(lines) < most_lines:
        widths = accumulate(map(_ems, rest[:_LONGEST_LINE]))
        end = max(2, sum(used * size <= width for used in widths))
        if end >= len(rest):
            return [*lines, rest]
        if len(lines) == most_lines - 1:
            return [*lines, rest[: end - 1].rstrip() + "…"]
        end = rest.rfind(" ", end * 2 // 3, end) + 1 or end
        lines.append(rest[:end].rstrip())
        rest = rest[end:].lstrip()
    return lines


def _ems(letter: str) -> float:
    if letter.isascii():
        return _EMS.get(letter, 0.72 if letter.isupper() else 0.63)
    if unicodedata.category(letter) == "So":
        return 1.3
    return 1.0 if unicodedata.east_asian_width(letter) in "WF" else 0.72


class Canvas:
    """A picture that grows downwards. `y` is where the next row begins."""

    def __init__(self, width: int = 760) -> None:
        self.width, self.right, self.y = width, width - MARGIN, float(MARGIN)
        self._shapes: list[Element] = []
        self._lines: list[str] = []

    def describe(self, line: str, indent: int = 0) -> None:
        """Add a line to the plain-text version of the figure."""
        self._lines.append("  " * indent + one_line(line))

    def heading(self, title: str, detail: str = "") -> None:
        """Add a title, with a line of detail under it, to the picture and the plain text."""
        self.text(MARGIN, self.y + 8, title, size=14, font_weight=600)
        self.y += 22
        self.describe(title)
        if detail:
            self.text(MARGIN, self.y + 6, detail, colour="muted")
            self.y += 20
            self.describe(detail)
        self.y += 6

    def legend(self, colours: Mapping[str, str]) -> None:
        """Add a key to the colours."""
        x = float(MARGIN)
        for name, colour in colours.items():
            width = min(text_width(one_line(name), 12), 240)
            if x + 16 + width > self.right:
                x, self.y = MARGIN, self.y + 20
            self.shape("rect", fill=colour, x=x, y=self.y, width=11, height=11, rx=2)
            self.text(x + 16, self.y + 6, name, room=width + 1)
            x += width + 30
        self.y += 28

    def shape(self, tag: str, *, fill: str = "none", stroke: str = "", **attributes: Any) -> None:
        """Draw a shape, in colours of the theme or of a series."""
        self._shapes.append(element(tag, **_paint(fill, stroke), **attributes))

    def bar(self, start: float, end: float, y: float, height: float, colour: str) -> None:
        """Draw a horizontal bar between two places."""
        self.shape(
            "rect", fill=colour, x=min(start, end), y=y, width=abs(end - start), height=height
        )

    def line(self, points: Iterable[tuple[float, float]], colour: str, **attributes: Any) -> None:
        """Draw straight lines through points."""
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self.shape("polyline", stroke=colour, points=path, **attributes)

    def text(
        self,
        x: float,
        y: float,
        text: str,
        *,
        room: float | None = None,
        size: int = 12,
        colour: str = "ink",
        **attributes: Any,
    ) -> None:
        """Write one line whose middle is at `y`, shortened to `room` or to the right margin."""
        room = self.right - x if room is None else room
        for line in wrap(
            text, room / _BOLD if attributes.get("font_weight") == 600 else room, size
        ):
            place = {"x": x, "y": y + 0.35 * size, "font_size": size}
            self._shapes.append(element("text", line, **place, **_paint(colour), **attributes))

    def figure(self) -> Figure:
        """Finish the picture."""
        height = round(self.y + MARGIN / 2)
        card = {"x": 0.5, "y": 0.5, "width": self.width - 1, "height": height - 1, "rx": 8}
        root = element(
            "svg",
            element("title", self._lines[0]),
            element("style", f"@media (prefers-color-scheme:dark){{{_DARK}}}"),
            element("rect", **card, **_paint("paper", "rule")),
            *self._shapes,
            xmlns="http://www.w3.org/2000/svg",
            width=self.width,
            height=height,
            viewBox=f"0 0 {self.width} {height}",
            role="img",
            font_family=_FONTS,
            class_="tex2jax_ignore mathjax_ignore",
        )
        return Figure(root, self._lines)


def _paint(fill: str, stroke: str = "") -> dict[str, str]:
    """Light colours are attributes, which no viewer strips. Classes switch them to dark ones."""
    parts = {part: name for part, name in (("fill", fill), ("stroke", stroke)) if name}
    paint = {part: _THEME.get(name, [name])[0] for part, name in parts.items()}
    classes = " ".join(f"memu-{part}-{name}" for part, name in parts.items() if name in _THEME)
    return paint | ({"class_": classes} if classes else {})
