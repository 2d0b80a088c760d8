"""What a reader finds in a transcript, and making messages and warnings of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from enum import Enum
from typing import NamedTuple

from langchain_memu.domain import limits
from langchain_memu.domain.messages import Message, parse_message
from langchain_memu.sources.transcripts.speakers import SPEAKER_ROLES
from langchain_memu.sources.transcripts.stamps import CLOCK, DAY_LINE, year_first

_LINES_NAMED = 8


class Doubt(Enum):
    """A choice that may be wrong. It quotes no text, because warnings are not redacted."""

    TITLE = 'taken for a title, and not stored. If it is speech, start it with "Name: ".'
    NOTICE = "taken for a notice, and not stored. If it is speech, give it a speaker."
    JOINED = (
        "kept in the message above, though it looks like a turn. If it is one, write it as the "
        "other turns are written."
    )
    SPEAKER = "taken for a new speaker's turn. If it is not one, put it on the line above."
    GENERATED = "stored as speech, though the app may have written it. If so, delete it."
    UNNAMED = 'no speaker is named, so it is stored under "Unknown speaker".'
    CARRIED = "no speaker is named, so it is given to the last one who was."
    DOCUMENT = (
        "this text has no speaker, so the whole file is stored as a document. To store its "
        'turns, start the line with "Name: " or delete it.'
    )


class Turn(NamedTuple):
    """What one speaker said, starting at a row of the file. A notice has no name."""

    row: int
    name: str | None
    stamp: str | None
    text: str


@dataclass
class Transcript:
    """A file's turns, and the rows that its reader is not sure of."""

    turns: list[Turn]
    doubts: dict[int, Doubt] = field(default_factory=dict)

    def messages(self, name: str, zone: tzinfo, order: str | None) -> list[Message]:
        """Return the turns that hold speech."""
        spoken = [turn for turn in self.turns if turn.name and turn.text.strip()]
        limits.enforce("messages", len(spoken), limits.MESSAGES_PER_CALL, "Split the file.")
        # A notice's date can settle the order of day and month too.
        times = year_first({turn.row: turn.stamp for turn in self.turns if turn.stamp}, order, name)
        messages = []
        for turn in spoken:
            role = SPEAKER_ROLES.get(str(turn.name).casefold())
            fields = {
                "role": role or "user",
                "name": None if role else turn.name,
                "content": re.sub(r"\n{3,}", "\n\n", turn.text).strip(),
                "created_at": times.get(turn.row),
            }
            messages.append(
                parse_message(fields, zone, f"{name}, line {turn.row + 1}: the message")
            )
        return [message for message in messages if message]

    def warnings(self) -> Iterator[str]:
        """Yield one warning for each kind of doubt, with its lines."""
        for doubt in Doubt:
            if rows := sorted(row for row, one in self.doubts.items() if one is doubt):
                named = ", ".join(str(row + 1) for row in rows[:_LINES_NAMED])
                more = f" and {len(rows) - _LINES_NAMED} more" if rows[_LINES_NAMED:] else ""
                yield f"Line{'s' * (len(rows) > 1)} {named}{more}: {doubt.value}"


def gather(lines: Sequence[str], starts: Sequence[Turn], doubts: dict[int, Doubt]) -> Transcript:
    """Give each turn the lines up to the next, and its date if it has only a time of day."""
    clocks = {turn.row for turn in starts if turn.stamp and re.fullmatch(CLOCK, turn.stamp)}
    days = {
        row: found[1]
        for row, line in enumerate(lines)
        if clocks and (found := DAY_LINE.fullmatch(line))
    }
    day = next((days[row] for row in reversed(range(starts[0].row)) if row in days), None)
    turns = []
    for turn, end in zip(starts, [*(turn.row for turn in starts[1:]), len(lines)], strict=True):
        rows = [row for row in range(turn.row + 1, end) if row not in days]
        stamp = (day and f"{day} {turn.stamp}") if turn.row in clocks else turn.stamp
        text = "\n".join([turn.text, *(lines[row] for row in rows)])
        turns.append(turn._replace(stamp=stamp, text=text))
        if turn.name is None:
            doubts |= {row: Doubt.NOTICE for row in rows if lines[row]}
        day = next((days[row] for row in reversed(range(turn.row, end)) if row in days), day)
    return Transcript(turns, doubts)
