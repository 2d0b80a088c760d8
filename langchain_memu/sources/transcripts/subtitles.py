"""Reading WebVTT and SRT: who speaks in each cue, and their words without the markup."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import webvtt
from webvtt.errors import MalformedCaptionError, MalformedFileError

from langchain_memu.domain.errors import InputError
from langchain_memu.domain.text import CJK
from langchain_memu.sources.transcripts.invisible import visible
from langchain_memu.sources.transcripts.labels import read_label
from langchain_memu.sources.transcripts.speakers import SENTENCE_ENDS, is_name, tidy
from langchain_memu.sources.transcripts.turns import Doubt, Transcript, Turn

_TIMING = re.compile(r"\s*\d[\d:]*:\d+(?:[.,]\d+)?\s*[-–—]+ ?>\s*\d+:")
_SRT_START = re.compile(rf"\s*\d+\s*\n{_TIMING.pattern}")
_NOT_A_CUE = re.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)\b")
_VOICE = re.compile(r"<v(?:\.[^\s>]+)?(?:\s([^<>]*))?>|(</v>)")
# The library's own stripping takes any "<...>" for a tag, and SRT has no way to escape one.
_TAG = re.compile(
    r"</?(?:[biuc]|ruby|rt|lang|font|span)(?:[. ][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}", re.I
)
_NEW_SPEAKER = re.compile(r"(?:-|>>)\s+|-(?=[^\W\d])")
_UNKNOWN = "Unknown speaker"
_TURN_CHARS = 1000


def is_subtitles(lines: Sequence[str]) -> bool:
    """Whether the text starts as WebVTT or SRT does."""
    text = "\n".join(lines).lstrip()
    return bool(re.match(r"WEBVTT\b", text) or _SRT_START.match(text))


def read_subtitles(lines: Sequence[str], name: str) -> Transcript:
    """Return the turns. If the file names no speakers, none of them has a name."""
    rows = _without_padding(lines)
    cues = list(_cues(rows, [lines[row].strip() for row in rows], name))
    parts, doubts = [part for cue in cues for part in _voiced(cue)], dict[int, Doubt]()
    if not any(part.name for part in parts):
        parts, doubts = _labelled(parts, {cue[0][0] for cue in cues})
    if not any(part.name for part in parts):
        # Captions that scroll word by word repeat each line in the next cue.
        scrolls = any("><c>" in line for line in lines)
        return Transcript(
            [next(same) for _, same in groupby(parts, lambda p: p.text)] if scrolls else parts
        )
    joined = _joined(parts, {row: cue[0][0] for cue in cues for row, _ in cue})
    return Transcript(joined.turns, doubts | joined.doubts)


def _without_padding(lines: Sequence[str]) -> list[int]:
    """Return the rows, less the lines of spaces that YouTube puts above a cue's text."""
    kept, below = [], ["", ""]
    for row in reversed(range(len(lines))):
        ends_cue = not below[0] or _NOT_A_CUE.match(below[0]) or any(map(_TIMING.match, below))
        if not lines[row].isspace() or ends_cue:
            kept.append(row)
            below = [lines[row].strip(), below[0]]
    return kept[::-1]


def _cues(rows: Sequence[int], lines: Sequence[str], name: str) -> Iterator[list[tuple[int, str]]]:
    """Yield each cue's rows and text. The library skips what it cannot read, so that is checked."""
    first = next(row for row, line in enumerate(lines) if line)
    kind = "vtt" if lines[first].startswith("WEBVTT") else "srt"
    try:
        captions = webvtt.from_buffer(lines[first:], format=kind).captions
    except (MalformedCaptionError, MalformedFileError) as error:
        raise InputError(f"{name} is not valid {kind.upper()}: {error}. Correct it.") from error
    said = ((n, line) for n, caption in enumerate(captions) for line in caption.lines if line)
    waiting, is_comment, in_cue = next(said, None), False, False
    found = list[tuple[int, int, str]]()
    for row, line, below in zip(rows, lines, [*lines[1:], ""], strict=True):
        if not line:
            is_comment, in_cue = False, in_cue and kind == "srt"
        elif _TIMING.match(line) and not (waiting and line == waiting[1]):
            is_comment, in_cue = False, True
        elif _TIMING.match(below) and (not in_cue or (kind == "srt" and line.isdigit())):
            continue
        elif in_cue and waiting and line == waiting[1] and not _TIMING.match(line):
            found.append((waiting[0], row, line))
            waiting = next(said, None)
        elif not in_cue and (is_comment or _NOT_A_CUE.match(line)):
            is_comment = True
        else:
            raise InputError(
                f"{name}, line {row + 1}: this is not in a valid cue. Correct the times above it, "
                'remove a blank line inside the cue, or set modality to "document".'
            )
    for _, cue in groupby(found, lambda one: one[0]):
        yield [(row, line) for _, row, line in cue]


def _voiced(cue: Sequence[tuple[int, str]]) -> Iterator[Turn]:
    """Yield the cue's lines, cut wherever a `<v Name>` tag opens or closes."""
    voice = None
    for row, line in cue:
        pieces = ["", "", *_VOICE.split(line)]
        for index in range(0, len(pieces), 3):
            if index:
                voice = tidy(html.unescape(pieces[index] or "")) or None
            if text := visible(html.unescape(_TAG.sub("", pieces[index + 2]))).strip():
                yield Turn(row, voice, None, text)


def _labelled(parts: list[Turn], first_rows: set[int]) -> tuple[list[Turn], dict[int, Doubt]]:
    """Take speakers from `Name: text`, unless such lines are too few to be how they are named."""
    labels = {
        part.row: label
        for part in parts
        if (label := read_label(re.sub(rf"^(?:{_NEW_SPEAKER.pattern})", "", part.text)))
        and not (label.stamp or label.is_garbled)
    }
    counts = Counter(label.key for label in labels.values())
    is_usual = 4 * len(labels.keys() & first_rows) >= 3 * len(first_rows)
    named = {
        row: label
        for row, label in labels.items()
        if (is_usual and row in first_rows and len(label.name.split()) <= 3)
        or (not label.is_header and (is_name(label.name) or counts[label.key] > 1))
    }
    speakers, doubts = {named[row].key for row in named.keys() & first_rows}, dict[int, Doubt]()
    for above, part in pairwise(parts):
        one = named.get(part.row)
        if not one or one.key in speakers or _NEW_SPEAKER.match(part.text):
            continue
        # A sentence that wraps can put any word with a colon at the start of a line.
        if above.text.endswith(SENTENCE_ENDS) and not one.name[0].islower():
            doubts[part.row] = Doubt.SPEAKER
        else:
            doubts[part.row] = Doubt.JOINED
            del named[part.row]
    if not named or not (
        2 * len(named) >= len(first_rows) or (len(named) > 1 and parts[0].row in named)
    ):
        return parts, {}
    return [
        part._replace(name=one.name, text=one.text) if (one := named.get(part.row)) else part
        for part in parts
    ], doubts


def _joined(parts: Sequence[Turn], cue_of: dict[int, int]) -> Transcript:
    """Join a speaker's consecutive cues, which break in mid-sentence."""
    names_each_cue = 2 * len({cue_of[p.row] for p in parts if p.name}) > len(set(cue_of.values()))
    turns, doubts, last_cue = list[Turn](), dict[int, Doubt](), None
    for part in parts:
        speaker, is_same_cue = part.name, cue_of[part.row] == last_cue
        if speaker is None:
            if not turns or _NEW_SPEAKER.match(part.text) or (names_each_cue and not is_same_cue):
                speaker, doubts[part.row] = _UNKNOWN, Doubt.UNNAMED
            else:
                speaker = turns[-1].name
                if not is_same_cue:
                    doubts[part.row] = Doubt.UNNAMED if speaker == _UNKNOWN else Doubt.CARRIED
        if turns and turns[-1].name == speaker and len(turns[-1].text) < _TURN_CHARS:
            gap = "" if re.match(f"[{CJK}，。！？]{{2}}", turns[-1].text[-1:] + part.text) else " "
            turns[-1] = turns[-1]._replace(text=turns[-1].text + gap + part.text)
        else:
            turns.append(part._replace(name=speaker))
        last_cue = cue_of[part.row]
    return Transcript(turns, doubts)
