"""Reading transcripts: choosing the reader for a text, and accounting for every line of it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import tzinfo

from langchain_memu.domain.errors import InputError
from langchain_memu.domain.requests import Source
from langchain_memu.sources.documents import whole
from langchain_memu.sources.transcripts.invisible import visible, without_codes
from langchain_memu.sources.transcripts.labelled import read_labelled
from langchain_memu.sources.transcripts.stamps import ORDER_LINE
from langchain_memu.sources.transcripts.subtitles import is_subtitles, read_subtitles
from langchain_memu.sources.transcripts.titles import first_content_row, title_doubts
from langchain_memu.sources.transcripts.turns import Doubt, Transcript
from langchain_memu.sources.transcripts.wechat import read_wechat, without_qq_headers
from langchain_memu.sources.transcripts.whatsapp import read_whatsapp
from langchain_memu.sources.transcripts.zoom import read_zoom, without_quotations


def read_transcript(text: str, name: str, zone: tzinfo, *, certain: bool) -> Source:
    """Read a transcript. Other text is a document, or an error if `certain` is set."""
    padded = without_codes(text).split("\n")
    written = without_qq_headers([line.rstrip() for line in padded])
    lines = [visible(line).rstrip() for line in written]
    order = None
    if stated := ORDER_LINE.fullmatch(lines[0]):
        order, lines[0], written[0] = stated[1].lower(), "", ""
    if is_subtitles(lines):
        found = read_subtitles(
            [raw if raw.isspace() else line for line, raw in zip(lines, padded, strict=True)], name
        )
        if found.turns and found.turns[0].name is None and certain:
            raise _no_speaker(name, found.turns[0].row)
        if not any(turn.name for turn in found.turns):
            return Source(whole("\n".join(turn.text for turn in found.turns), {}), "document")
    else:
        chat = _read_chat(lines, written, certain)
        above = lines[: chat.turns[0].row] if chat else lines
        row = first_content_row(above)
        if chat is None or row is not None:
            if certain:
                raise _no_speaker(name, row or 0)
            doubts = {row: Doubt.DOCUMENT} if chat and row is not None else {}
            return Source(
                whole(text, {}), "document", warnings=[*Transcript([], doubts).warnings()]
            )
        found = _as_written(chat, lines, written)
        found.doubts |= title_doubts(above)
    messages = found.messages(name, zone, order)
    lacks_ids = found.lacks_ids and all(message.created_at for message in messages)
    return Source(messages, warnings=[*found.warnings()], lacks_ids=lacks_ids)


def _read_chat(lines: Sequence[str], written: Sequence[str], certain: bool) -> Transcript | None:
    """Prefer a reader that explains the file from its top, since a message may quote a chat."""
    readers: tuple[Callable[[], Transcript | None], ...] = (
        lambda: read_zoom(lines),
        lambda: read_whatsapp(lines, written),
        lambda: read_wechat(lines, certain=certain),
        lambda: without_quotations(read_labelled(lines, certain=certain), lines),
    )
    best = None
    for found in filter(None, (read() for read in readers)):
        if best is None or any(
            t.name and t.text.strip() for t in found.turns if t.row < best.turns[0].row
        ):
            best = found
        if not any(lines[: best.turns[0].row]):
            break
    return best


def _as_written(found: Transcript, lines: Sequence[str], written: Sequence[str]) -> Transcript:
    """Keep the invisible characters if all are within speech, as in French or Hebrew typography.

    Ids are made from the text, so cleaning it would store a file that is already in memory again.
    """
    if lines == written or not any(" " in line for line in written):
        return found
    other = read_labelled(written, certain=True)
    if other is None or any(
        visible(end) != end
        for t in other.turns
        for end in (t.text.strip()[:1], t.text.strip()[-1:])
    ):
        return found
    cleaned = [turn._replace(text=visible(turn.text)) for turn in other.turns]
    return replace(found, turns=other.turns) if cleaned == found.turns else found


def _no_speaker(name: str, row: int) -> InputError:
    return InputError(
        f"{name}, line {row + 1}: this text has no speaker. Start it with "
        '"Name: ", or set modality to "document".'
    )
