"""Reading the chat that Zoom saves from a meeting."""

import re
from collections.abc import Sequence
from dataclasses import replace

from langchain_memu.sources.transcripts.labels import labels
from langchain_memu.sources.transcripts.speakers import COLON, tidy
from langchain_memu.sources.transcripts.stamps import CLOCK, MOMENT
from langchain_memu.sources.transcripts.turns import Doubt, Transcript, Turn, gather

# Without the seconds, "09:30 From Oslo to Bergen: train" is a line of a timetable.
_STAMP = rf"(?=[^\t]{{0,30}}?\d[:.]\d\d[:.]\d\d\b)(?P<stamp>{MOMENT}|{CLOCK})"
_FROM = r"(?:From|从|来自|发件人)\s+"
_NAME = r"(?P<name>[^\s:：][^:：]{0,99}?)"
_TO = r"\s(?:[Tt]o|对|到|至)\s"
_ABOVE_TEXT = re.compile(
    rf"{_STAMP}\s+{_FROM}(?!.* : |.{{0,99}}{_TO}.*[:：].)"
    rf"(?P<name>\S.{{0,99}}{_TO}.{{1,120}})[:：](?P<text>)"
)
_STARTS = [
    re.compile(rf"{_STAMP}\s+{sender}\s{{0,2}}{COLON}\s*(?P<text>.*)")
    for sender in (
        # Zoom's space before the colon tells it from a colon in the name.
        rf"{_FROM}(?P<name>(?:(?!{_TO})[^:：]){{1,60}}(?<! ):(?: [A-Z][^\s:]*){{1,3}})(?= : )",
        rf"{_FROM}(?P<name>[^\s:：][^:：]{{0,220}}?)",
        # "De Niro: " is a name, so these need the recipient or Zoom's space before the colon.
        rf"(?:Von|De)\s+{_NAME}(?:\s{{1,3}}(?:[Aa]n?|à|À|[Pp]ara)\s[^:]{{1,120}}?|(?= :))",
    )
]
# "To" is also a name, so the surer signs of a recipient come first.
_SENDERS = [
    re.compile(r"(.+?)\s(?:to|对|到|至|\sTo)\s.+"),
    re.compile(r"(.+)\sTo\s+(?:Everyone.*|All .+|Hosts? .+|Me|.+\((?i:privately|direct \w+)\))"),
]
_ANY_RECIPIENT = re.compile(r"(.+)\sTo\s.+")
_RECORDED = re.compile(r"\d\d:\d\d:\d\d\t[^\t]+:\t")
# These quote the start of someone else's message.
_QUOTING = re.compile(
    r'\A\s*(?:Replying to ".{0,300}?"'
    r'|Reacted to (?:".{0,300}?" with \S+|.{1,300}? with "[^\w\s]\S*")'
    r'|Removed an? \S+ reaction from ".{0,300}?"):?(?:\n|\Z)',
    re.DOTALL,
)


def read_zoom(lines: Sequence[str]) -> Transcript | None:
    """Return the turns, if it is such a chat. A direct message is its sender's, like any other."""
    starts = [
        turn
        for row, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True))
        if not line.startswith("\t") and (turn := _start(row, line.strip(), below))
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
    return replace(transcript, turns=[*map(_unquoted, transcript.turns)], names_people=True)


def without_quotations(found: Transcript | None, lines: Sequence[str]) -> Transcript | None:
    """Drop reactions and quotations from a recording's chat, which has "Name: text" lines."""
    if found is None:
        return None
    turns = [_unquoted(one) if _RECORDED.match(lines[one.row]) else one for one in found.turns]
    return replace(found, turns=turns)


def _start(row: int, line: str, below: str) -> Turn | None:
    patterns = [_ABOVE_TEXT, *_STARTS] if below.startswith("\t") else _STARTS
    found = next(filter(None, (pattern.fullmatch(line) for pattern in patterns)), None)
    if found is None:
        return None
    senders = [*_SENDERS, _ANY_RECIPIENT] if found.re is _ABOVE_TEXT else _SENDERS
    sender = next(filter(None, (pattern.fullmatch(found["name"]) for pattern in senders)), None)
    return Turn(row, tidy(sender[1] if sender else found["name"]), found["stamp"], found["text"])


def _unquoted(turn: Turn) -> Turn:
    return turn._replace(text=_QUOTING.sub("", turn.text))
