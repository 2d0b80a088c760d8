"""What a reader finds in a transcript, and making messages and warnings of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta, tzinfo
from enum import Enum
from typing import NamedTuple

from langchain_memu.domain import limits
from langchain_memu.domain.messages import Message, Role, parse_message
from langchain_memu.sources.transcripts.speakers import SPEAKER_ROLES
from langchain_memu.sources.transcripts.stamps import (
    CLOCK,
    DAY_LINE,
    is_earlier,
    passes_midnight,
    year_first,
)

_LINES_NAMED = 8
_NEVER_PEOPLE = ("User", "user", "Assistant", "assistant", "AI", "ChatGPT")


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
    DAY = "taken for the date of the turns below. If it is speech, put it on the line above."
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
    days_later: int = 0
    """The midnights that have passed since the date in `stamp`."""


@dataclass
class Transcript:
    """A file's turns, and the rows that its reader is not sure of."""

    turns: list[Turn]
    doubts: dict[int, Doubt] = field(default_factory=dict)
    names_people: bool = False
    """Whether the names are an app's display names, and so "Ai" is a person."""
    lacks_ids: bool = False
    """Whether it is a chat that may be exported again, with more messages."""

    def messages(self, name: str, zone: tzinfo, order: str | None) -> list[Message]:
        """Return the turns that hold speech."""
        spoken = [turn for turn in self.turns if turn.name and turn.text.strip()]
        limits.enforce("messages", len(spoken), limits.MESSAGES_PER_CALL, "Split the file.")
        # A notice's date can settle the order of day and month too.
        times = year_first({turn.row: turn.stamp for turn in self.turns if turn.stamp}, order, name)
        messages, roles = [], self._roles()
        for turn in spoken:
            role = roles[str(turn.name)]
            fields = {
                "role": role or "user",
                "name": None if role else turn.name,
                "content": re.sub(r"\n{3,}", "\n\n", turn.text).strip(),
                "created_at": times.get(turn.row),
            }
            message = parse_message(fields, zone, f"{name}, line {turn.row + 1}: the message")
            if message and message.created_at and turn.days_later:
                moment = message.created_at.astimezone(zone) + timedelta(days=turn.days_later)
                message = replace(message, created_at=moment)
            messages.append(message)
        return [message for message in messages if message]

    def _roles(self) -> dict[str, Role | None]:
        roles = {t.name: SPEAKER_ROLES.get(t.name.casefold()) for t in self.turns if t.name}
        if not self.names_people or {"user", "assistant"} <= set(roles.values()):
            return roles
        return {name: role if name in _NEVER_PEOPLE else None for name, role in roles.items()}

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
    turns, last_clock, days_later = [], None, 0
    for turn, end in zip(starts, [*(turn.row for turn in starts[1:]), len(lines)], strict=True):
        dated = turn
        if turn.stamp and turn.row in clocks:
            days_later += bool(last_clock and passes_midnight(last_clock, turn.stamp))
            last_clock = turn.stamp
            dated = turn._replace(stamp=day and f"{day} {turn.stamp}", days_later=days_later)
        said, has_text = [turn.text], bool(turn.text) or turn.name is None
        for row in range(turn.row + 1, end):
            is_bare = days.get(row) == lines[row].strip()
            is_apart = not lines[row - 1]
            # A date with nothing around it may be an answer, such as a birthday.
            if row in days and (
                not is_bare or (has_text and (not is_earlier(days[row], day) if day else is_apart))
            ):
                day, last_clock, days_later = days[row], None, 0
                if is_bare and not is_apart:
                    doubts[row] = Doubt.DAY
            else:
                said.append(lines[row])
                has_text |= bool(lines[row])
                if turn.name is None and lines[row]:
                    doubts[row] = Doubt.NOTICE
        turns.append(dated._replace(text="\n".join(said)))
    return Transcript(turns, doubts)
