"""Reading chats that put a name and a time on a line above the text, as WeChat and QQ do."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from langchain_memu.sources.transcripts.labels import labels
from langchain_memu.sources.transcripts.notices import is_known_notice
from langchain_memu.sources.transcripts.speakers import (
    CONVERSATIONAL,
    is_conversational,
    is_header,
    is_name,
    tidy,
)
from langchain_memu.sources.transcripts.stamps import CLOCK, MOMENT, shape
from langchain_memu.sources.transcripts.turns import Doubt, Transcript, Turn, gather

_NAME = r"(?P<name>\S.{0,199}?)"
_USUAL_NAME = re.compile("[^#:：][^:：]{0,59}")
_QQ_COVER = re.compile(r"\s*消息记录[（(]此消息记录为文本格式")
_QQ_HEADER = re.compile(rf"{_QQ_COVER.pattern}.*|={{60,}}|消息(?:分组|对象)[:：].*")
_HEADINGS = [
    re.compile(rf"(?P<stamp>(?>{MOMENT}))\s+{_NAME}"),
    re.compile(rf"{_NAME}(?:\s{{1,8}}|\s?[(（\[])(?P<stamp>{MOMENT}|{CLOCK})[)）\]]?"),
]
_PLACEHOLDER = re.compile(
    r"^\[(?:图片|语音|视频|文件|表情|动画表情|位置|Photo|Image|Voice|Video|File|Sticker)\]$",
    re.MULTILINE,
)


def without_qq_headers(lines: Sequence[str]) -> list[str]:
    """Blank the lines that QQ writes above each chat of an export."""
    is_qq = _QQ_COVER.match(next(filter(None, lines), ""))
    return ["" if is_qq and _QQ_HEADER.fullmatch(line) else line for line in lines]


def read_wechat(lines: Sequence[str], *, certain: bool) -> Transcript | None:
    """Return the turns, if it is such a chat."""
    by_shape: dict[tuple[int, str], list[Turn]] = {}
    for row, line in enumerate(map(str.strip, lines)):
        for kind, heading in enumerate(_HEADINGS if re.search(r"\d[:.]\d\d", line) else ()):
            if found := heading.fullmatch(line):
                turn = Turn(row, tidy(found["name"]), found["stamp"], "")
                by_shape.setdefault((kind, shape(found["stamp"])), []).append(turn)
                break
    # Titles and "Name: text" lines have a "#" or a colon, so such names do not choose the shape.
    votes = {
        key: plain
        for key, turns in by_shape.items()
        if (plain := [turn for turn in turns if _USUAL_NAME.fullmatch(str(turn.name))])
    }
    if not votes:
        return None
    # A time of day ends many a sentence, so headings with a date come first.
    usual = by_shape[
        max(votes, key=lambda k: (len(votes[k]) > 1 and _has_date(votes[k][0]), len(votes[k])))
    ]
    names = Counter(turn.name for turn in usual)
    odd = [one for turns in by_shape.values() if turns is not usual for one in turns]
    starts, doubts = _headings(lines, sorted([*usual, *(t for t in odd if t.name in names)]))
    if not starts:
        return None
    doubts |= {t.row: Doubt.JOINED for t in odd if t.name not in names and is_name(str(t.name))}
    transcript = gather(lines, starts, doubts)
    if not _is_chat(lines, transcript.turns, usual[0], certain):
        return None
    transcript.turns = [t._replace(text=_PLACEHOLDER.sub("", t.text)) for t in transcript.turns]
    return replace(transcript, names_people=True, lacks_ids=True)


def _has_date(turn: Turn) -> bool:
    return not re.fullmatch(CLOCK, turn.stamp or "")


def _headings(lines: Sequence[str], found: Sequence[Turn]) -> tuple[list[Turn], dict[int, Doubt]]:
    """Leave out the lines of speech that happen to end in a time."""
    counts = Counter(turn.name for turn in found)
    rows = {t.row for t in found if counts[t.name] > 1 or (_has_date(t) and is_name(str(t.name)))}
    spaced = {t.row for t in found if not t.row or not re.search(r"[^\W\d]", lines[t.row - 1])}
    is_spaced = 2 * len(spaced - {found[0].row}) >= len(found) - 1
    starts, doubts = list[Turn](), dict[int, Doubt]()
    for turn in found:
        name = str(turn.name)
        below = next((r for r in range(turn.row + 1, len(lines)) if lines[r]), None)
        has_text = below is not None and (below not in rows or below == turn.row + 1)
        is_placed = not starts or (
            (turn.row in spaced or not is_spaced)
            and (not starts[-1].name or any(lines[r] for r in range(starts[-1].row + 1, turn.row)))
        )
        if is_placed and _has_date(turn) and is_known_notice(name):
            starts.append(turn._replace(name=None))
        elif counts[name] > 1 and (has_text or is_name(name)):
            starts.append(turn)
        elif has_text and is_placed and (is_name(name) or _has_date(turn)):
            starts.append(turn)
            is_clear = is_name(name) and _USUAL_NAME.fullmatch(name)
            if not (is_clear and (is_spaced or _has_date(turn))):
                doubts[turn.row] = Doubt.SPEAKER
        elif starts:
            doubts[turn.row] = Doubt.JOINED
    return starts, doubts


def _is_chat(lines: Sequence[str], turns: Sequence[Turn], heading: Turn, certain: bool) -> bool:
    """Diaries, agendas and "Name: text" transcripts have such lines too."""
    spoken = [turn for turn in turns if turn.name and turn.text.strip()]
    names = [str(turn.name) for turn in spoken]
    rows = {turn.row for turn in turns}
    labelled = sum(
        bool(one.text) and not one.is_header and is_name(one.name)
        for one in labels(lines)
        if one.stamp or one.row not in rows
    )
    if 2 * len(spoken) <= len(turns) or labelled >= len(spoken):
        return False
    if certain:
        return True
    if len(set(names)) < 2 or 2 * sum(map(is_header, names)) >= len(names):
        return False
    is_talk = is_conversational([turn.text for turn in spoken])
    recurring = sum(count > 1 for count in Counter(names).values())
    has_date = any(turn.stamp for turn in spoken)
    if not _has_date(heading):
        if recurring > 1:
            return is_talk or has_date
        # An agenda has such headings too, so most of the text must be talk.
        is_talk = 2 * sum(bool(CONVERSATIONAL.search(turn.text)) for turn in spoken) > len(spoken)
    elif recurring > 1 or (recurring and re.search(r":\d\d:\d\d", heading.stamp or "")):
        return True
    return is_talk and (recurring > 0 or (has_date and all(map(is_name, names))))
