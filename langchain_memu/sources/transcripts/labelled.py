"""Reading "Name: text" transcripts: finding the speakers, and telling a dialogue from prose."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from langchain_memu.domain.messages import Role
from langchain_memu.sources.transcripts.labels import STAMPED, Label, code_rows, labels
from langchain_memu.sources.transcripts.notices import is_known_notice
from langchain_memu.sources.transcripts.speakers import (
    CONVERSATIONAL,
    SENTENCE_ENDS,
    SPEAKER_ROLES,
    is_conversational,
    is_name,
)
from langchain_memu.sources.transcripts.stamps import DAY_LINE, shape
from langchain_memu.sources.transcripts.turns import Doubt, Transcript, Turn, gather

_INTERVIEW = ("q", "a", "问", "答")
_ALSO_NAMES = ("day", "to", "tip", "friday", "sunday", "monday", "wednesday")


def read_labelled(lines: Sequence[str], *, certain: bool) -> Transcript | None:
    """Return the turns, if the text is a dialogue or `certain` says so."""
    code, every = code_rows(lines), list(labels(lines))
    found = [label for label in every if label.row not in code and not label.is_garbled]
    turns = _speaker_lines(found) or (found if certain else [])
    if not turns or not (certain or _is_dialogue(lines, found, turns)):
        return None
    starts = {turn.row: Turn(turn.row, turn.name, turn.stamp, turn.text) for turn in turns}
    doubts = dict[int, Doubt]()
    for turn, doubt in _shaped_like_turns(lines, found, turns, code):
        if doubt is not Doubt.JOINED:
            starts[turn.row] = turn
        if doubt:
            doubts[turn.row] = doubt
    names, first = {turn.name for turn in turns}, min(starts)
    has_only_names = not _is_strict(found)
    for label in every:
        may_speak = label.row not in code and _may_speak(label, has_only_names)
        if label.row > first and label.row not in starts and (may_speak or label.name in names):
            doubts[label.row] = Doubt.JOINED
    transcript = gather(lines, [starts[row] for row in sorted(starts)], doubts)
    traffic = {turn.row for turn in turns if not _role(turn)}
    transcript.turns = [t._replace(text="") if t.row in traffic else t for t in transcript.turns]
    return transcript


def _role(label: Label) -> Role | None:
    return SPEAKER_ROLES.get(label.key, "user")


def _may_speak(label: Label, has_only_names: bool) -> bool:
    """Whether a label that was not taken for a speaker could well be one."""
    if label.is_header and has_only_names and label.text:
        is_personal = label.key.split()[0] in _ALSO_NAMES or CONVERSATIONAL.search(label.text)
        return bool(is_personal) or label.key in _INTERVIEW
    if label.is_header or not label.text or not _role(label):
        return label.key in _INTERVIEW
    if has_only_names:
        return len(label.name.split()) <= 3 or label.name.istitle()
    return is_name(label.name) and bool(label.stamp or CONVERSATIONAL.search(label.text))


def _shaped_like_turns(
    lines: Sequence[str], found: Sequence[Label], turns: Sequence[Label], code: set[int]
) -> Iterator[tuple[Turn, Doubt | None]]:
    """Yield the other lines that start with a timestamp as most of the turns do."""
    usual, count = Counter(turn.shape for turn in turns).most_common(1)[0]
    if usual is None or 2 * count <= len(turns):
        return
    taken, by_row = code | {turn.row for turn in turns}, {label.row: label for label in found}
    for row, line in enumerate(map(str.strip, lines)):
        stamped = None if row in taken or DAY_LINE.fullmatch(line) else STAMPED.match(line)
        if not stamped or shape(stamped[0]) != usual:
            continue
        label, rest = by_row.get(row), line[stamped.end() :]
        notice = Turn(row, None, stamped["before"], "")
        if label and _role(label):
            yield Turn(row, label.name, label.stamp, label.text), None
        elif is_known_notice(rest) or not rest:
            yield notice, None
        else:
            # With no brackets or date, "10:00 lunch" is as likely to be a line of an agenda.
            yield notice, Doubt.JOINED if usual in ("", ":") else Doubt.NOTICE


def _is_dialogue(lines: Sequence[str], found: Sequence[Label], turns: Sequence[Label]) -> bool:
    if len(turns) < 2:
        return False
    if _has_both_roles(turns):
        return True
    body = [line for line in lines[turns[0].row :] if line]
    rows = {turn.row for turn in turns}
    fields = sum(f.is_header and f.row > turns[0].row and f.row not in rows for f in found)
    if fields >= len(turns) or any(re.match(r"#{1,6} ", line) for line in body):
        return False
    is_talk = is_conversational([t.text or "".join(lines[t.row + 1 : t.row + 3]) for t in turns])
    is_timed = all(turn.stamp for turn in turns)
    speaker_count = len({turn.key for turn in turns})
    changes = sum(1 for _ in groupby(turn.key for turn in turns))
    if changes > speaker_count:
        in_sentences = 2 * sum(turn.text.endswith(SENTENCE_ENDS) for turn in turns) > len(turns)
        return (is_talk or in_sentences or is_timed) and 6 * len(turns) >= len(body)
    # No speaker has a second turn, as in a glossary, so every line must be a turn or a notice.
    return is_talk and len(turns) == sum(
        not (is_timed and (start := STAMPED.match(line)) and is_known_notice(line[start.end() :]))
        for line in body
    )


def _has_both_roles(found: Sequence[Label]) -> bool:
    """Whether someone is labelled as the user and someone as the assistant."""
    return {"user", "assistant"} <= {SPEAKER_ROLES.get(label.key) for label in found}


def _is_mostly_timed(found: Sequence[Label]) -> bool:
    counted = [label for label in found if label.is_plain or label.stamp]
    return 2 * sum(bool(label.stamp) for label in counted) > len(counted)


def _is_strict(found: Sequence[Label]) -> bool:
    """An assistant's answers are full of "Label: text", and so may be a timed message."""
    return _has_both_roles(found) or _is_mostly_timed(found)


def _speaker_lines(found: Sequence[Label]) -> list[Label]:
    """Keep the labels that name a speaker. The others are part of what someone said."""
    counts = Counter(label.key for label in found if label.text)
    is_strict, is_timed = _is_strict(found), _is_mostly_timed(found)
    timed = {label.key for label in found if label.stamp and (label.is_plain or is_timed)}
    shapes = {label.shape for label in found if label.stamp and label.is_plain}
    opening = next((one for one in found if one.key in SPEAKER_ROLES or one.key in timed), None)
    if (
        opening
        and _has_both_roles(found)
        and not any(one.stamp for one in (opening, *(f for f in found if f.key in SPEAKER_ROLES)))
    ):
        # The turns have no times, so those that do are a timetable or a log within a message.
        timed = set()

    def speaks(label: Label) -> bool:
        if label.key in SPEAKER_ROLES:
            return label.key != "model" or "assistant" not in counts
        if label.is_header and not (label.key == "a" and "b" in counts):
            return False
        if is_strict:
            is_odd = label.stamp and not label.is_plain and shapes and label.shape not in shapes
            return label.key in timed and not is_odd
        if label.shape == ":" and counts[label.key] == 1:
            return False
        if label.is_plain:
            return counts[label.key] > 1 or is_name(label.name)
        return is_name(label.name) or (counts[label.key] > 1 and label.name[0].isalpha())

    return list(_drop_doubtful_system_lines([label for label in found if speaks(label)]))


def _drop_doubtful_system_lines(turns: Sequence[Label]) -> Iterator[Label]:
    """Leave out a `System:` or `Tool:` where it may be part of a message, as in a bug report.

    What such a turn says is not stored, so a mistake here would lose text.
    """
    last: Role | None = None
    waiting: list[Label] = []
    for turn in turns:
        if (role := _role(turn)) is None:
            waiting.append(turn)
            continue
        if last is None or last == role == "assistant":
            yield from waiting
        yield turn
        last, waiting = role, []
