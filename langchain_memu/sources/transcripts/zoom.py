"""Reading the chat that Zoom saves from a meeting."""

import re
from collections.abc import Sequence

from langchain_memu.sources.transcripts.labels import labels
from langchain_memu.sources.transcripts.speakers import COLON, tidy
from langchain_memu.sources.transcripts.stamps import CLOCK, MOMENT
from langchain_memu.sources.transcripts.turns import Doubt, Transcript, Turn, gather

_NAME = r"(?P<name>[^\s:：][^:：]{0,99}?)"
_STARTS = [
    re.compile(rf"(?P<stamp>{MOMENT}|{CLOCK})\s+{sender}\s{{0,2}}{COLON}\s*(?P<text>.*)")
    for sender in (
        rf"(?:From|从|来自|发件人)\s+{_NAME}(?:\s{{1,3}}(?:[Tt]o|对|到|至)\s[^:：]{{1,120}}?)?",
        # "De Niro: " is a name, so these need the recipient or Zoom's space before the colon.
        rf"(?:Von|De)\s+{_NAME}(?:\s{{1,3}}(?:[Aa]n?|à|À|[Pp]ara)\s[^:]{{1,120}}?|(?= :))",
    )
]
# These quote the start of someone else's message.
_QUOTING = re.compile(
    r'\A\s*(?:(?:Replying to ".*"|Reacted to ".*" with \S+|Removed an? \S+ reaction from ".*")'
    r":?(?:\n|\Z))"
)


def read_zoom(lines: Sequence[str]) -> Transcript | None:
    """Return the turns, if it is such a chat. A direct message is its sender's, like any other."""
    starts = [
        Turn(row, tidy(found["name"]), found["stamp"], found["text"])
        for row, line in enumerate(lines)
        if not line.startswith("\t")
        and (found := _STARTS[0].fullmatch(line.strip()) or _STARTS[1].fullmatch(line.strip()))
    ]
    if not starts:
        return None
    rows = {turn.row for turn in starts}
    others = [one for one in labels(lines) if one.row not in rows and lines[one.row][0] != "\t"]
    if sum(bool(label.stamp) or label.row < starts[0].row for label in others) > len(starts):
        return None
    doubts = {
        row: Doubt.JOINED
        for row, line in enumerate(lines)
        if row > starts[0].row and row not in rows and re.match(rf"(?:{MOMENT}|{CLOCK})\s", line)
    }
    transcript = gather([re.sub(r"^(?:\t| {1,4})", "", line) for line in lines], starts, doubts)
    transcript.turns = [one._replace(text=_QUOTING.sub("", one.text)) for one in transcript.turns]
    return transcript
