"""Finding the lines of the form `Name: text`, with or without a timestamp."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from langchain_memu.sources.transcripts.speakers import COLON, is_header, tidy
from langchain_memu.sources.transcripts.stamps import STAMP, shape

STAMPED = re.compile(rf"[\[(（【]?(?P<before>(?>{STAMP}))[\])）】]?[\s–-]*")
_REST = (
    rf"(?:\*\*)?(?P<suffix>\s{{0,40}}[\[(（【]?(?P<after>{STAMP})[\])）】]?)?"
    rf"{COLON}(?(bold)(?:\*\*)?)\s*(?P<text>.*)"
)
_PLAIN = re.compile(
    rf"(?P<prefix>{STAMPED.pattern})?(?P<bold>\*\*)?@?"
    rf"(?P<name>[^\W\d_][\w\u0300-\u036f .'’·&-]{{0,39}}?"
    rf"(?: ?[(（][^\W\d][\w ]{{0,20}}[)）])?){_REST}"
)
# Any display name, such as one with emoji or a phone number, but not a list item or a quotation.
_FREE = re.compile(
    rf"(?P<prefix>{STAMPED.pattern})?(?P<bold>\*\*)?(?![-*+•] |\d\d?[.)、]|[#>|\"'“{{/])"
    rf"(?P<name>[^\s:：][^:：]{{0,59}}?){_REST}"
)


class Label(NamedTuple):
    """A line of the form `Name: text`."""

    row: int
    name: str
    stamp: str | None
    text: str
    shape: str | None
    """That of the timestamp before the name, if there is one."""
    is_plain: bool
    """Whether the name is only letters, digits and a name's usual punctuation."""

    @property
    def key(self) -> str:
        """The name, however it was capitalised."""
        return self.name.casefold()

    @property
    def is_header(self) -> bool:
        """Whether it labels a note or a field."""
        return is_header(self.name)

    @property
    def is_garbled(self) -> bool:
        """Whether the name holds the rest of something else, such as a timestamp not understood."""
        opened, closed = (len(re.findall(one, self.name)) for one in (r"[(\[（【]", r"[)\]）】]"))
        return opened != closed or bool(
            re.match(r"[,.;!?，。、；)\]）】]", self.name)
            or (self.stamp and re.match(r"[a-z][^A-Z]* - ", self.name))
        )


def read_label(line: str, row: int = 0) -> Label | None:
    """Read a line's label, if it has one."""
    line = line.strip()
    if not re.search("[:：]", line) or not (
        found := _PLAIN.fullmatch(line) or _FREE.fullmatch(line)
    ):
        return None
    if not re.search(r"[^\x00-@\[-`{-\x7f]|\d{3}", found["name"]) or STAMPED.fullmatch(
        found["name"]
    ):
        return None
    stamp, prefix = found["before"] or found["after"], found["prefix"]
    is_plain = found.re is _PLAIN
    return Label(row, tidy(found["name"]), stamp, found["text"], prefix and shape(prefix), is_plain)


def labels(lines: Sequence[str]) -> Iterator[Label]:
    """Yield the label of each line that has one."""
    return filter(None, (read_label(line, row) for row, line in enumerate(lines)))


def code_rows(lines: Sequence[str]) -> set[int]:
    """Return the rows inside code fences."""
    # A fence may open after a label, as in "User: ```python".
    fence = re.compile(r"^\s*```(?!.*[^`]```)|[:：]\s*```\w*$")
    fences = [row for row, line in enumerate(lines) if fence.search(line)]
    pairs = zip(fences[::2], fences[1::2], strict=False)
    return {row for start, end in pairs for row in range(start + 1, end)}
