"""Reading the chats that WhatsApp exports from Android and iOS."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from langchain_memu.sources.transcripts.invisible import visible
from langchain_memu.sources.transcripts.labels import read_label
from langchain_memu.sources.transcripts.notices import ENCRYPTION, is_known_notice
from langchain_memu.sources.transcripts.speakers import is_conversational, is_header, is_name, tidy
from langchain_memu.sources.transcripts.stamps import (
    DAY_AND_MINUTE,
    DAY_AND_TIME,
    TIME_AND_DAY,
    shape,
)
from langchain_memu.sources.transcripts.turns import Doubt, Transcript, Turn, gather

_START = re.compile(
    rf"\s*(?:(?P<android>{DAY_AND_MINUTE}) [-–]|\[(?P<ios>{DAY_AND_TIME}|{TIME_AND_DAY})\]:?)"
    r"\s*(?P<rest>.*)"
)
_TYPED_STAMP = re.compile(r"\d{4}[-/.年]\d\d?[-/.月]\d\d?日?,? \d\d?:[\d:]+(?: ?[AaPp][Mm])?")
_SAID = re.compile(r"(?P<name>[^:：].{0,99}?) ?(?::(?:\s+|$)|：)(?P<text>.*)")
_SAID_UNSPACED = re.compile(r"(?P<name>[^:]{1,40}):(?![/\d])(?P<text>.*)")
_QUOTE = re.compile('["“”„«»「」]')
_ATTACHMENT = (
    r"(?:image|video|audio|sticker|GIF|document|Contact card|video note) omitted"
    r"|(?:Bild|Video|Audio|Sticker|GIF|Dokument) weggelassen"
    r"|(?:imagen?m?|v[ií]deo|[aá]udio|sticker|figurinha|GIF|documento) (?:omitid|ocultad)[oa]"
    r"|(?:image|vidéo|audio|sticker|GIF|document) (?:absente?|omise?|retiré)"
    r"|(?:图像|图片|照片|视频|音频|贴图|文档|圖片|影片|音訊|貼圖)已(?:忽略|省略|略去)"
    r"|<(?:attached|Anhang|adjunto|pièce jointe ?|anexado|allegato|附件)[:：][^>]+>"
)
_PLACEHOLDER = re.compile(
    rf"{_ATTACHMENT}|\S.*\.\w{{2,4}} \((?:file attached|Datei angehängt|archivo adjunto"
    r"|fichier joint|arquivo anexado|文件附件)\)"
    r"|<(?:Media omitted|Video note omitted|Medien ausgeschlossen|Multimedia omitido|Médias omis"
    r"|Mídia oculta|Arquivo de mídia oculto|Media omessi|Media weggelaten|Без медиафайлов"
    r"|省略影音内容|忽略多媒体文件|媒體已略去)>"
    r"|(?:This message was deleted|You deleted this message|Missed (?:voice|video) call"
    r"|Diese Nachricht wurde gelöscht|Du hast diese Nachricht gelöscht|Se eliminó este mensaje"
    r"|Eliminaste este mensaje|Ce message a été supprimé|Vous avez supprimé ce message"
    r"|Mensagem apagada|Questo messaggio è stato eliminato"
    r"|(?:此|这条)消息已被?删除|此訊息已刪除)[.。]?"
)
_AFTER_CAPTION = re.compile(rf"\u200e({_ATTACHMENT})$")
_EDITED = re.compile(
    r" ?<(?:This message was edited|Diese Nachricht wurde bearbeitet|Se editó este mensaje"
    r"|Ce message a été modifié|Mensagem editada|Questo messaggio è stato modificato"
    r"|(?:此|这条)消息已经?编辑过?|此訊息已編輯)[.。]?>$"
)


def read_whatsapp(lines: Sequence[str], written: Sequence[str]) -> Transcript | None:
    """Return the turns, if it is such an export. `written` still has its invisible marks."""
    dated = {row: start for row, line in enumerate(lines) if (start := _START.fullmatch(line))}
    if not dated:
        return None
    found = _in_usual_shape(dated)
    bodies = [_without_markers(line, raw) for line, raw in zip(lines, written, strict=True)]
    starts, doubts, has_markers = list[Turn](), dict[int, Doubt](), False
    for row, start in found.items():
        name, text = _split(start["rest"])
        speech = _without_markers(text, written[row])
        # iOS puts this mark before its own words, and gives them a speaker.
        is_marked = bool(start["ios"]) and ": \u200e" in written[row]
        if name is None and not is_known_notice(text):
            doubts[row] = Doubt.NOTICE
        elif name is None or ENCRYPTION.match(text) or (is_marked and is_known_notice(text)):
            name = None
        elif is_marked and speech and speech == text:
            doubts[row] = Doubt.GENERATED
        has_markers |= speech != text or bool(ENCRYPTION.match(text))
        starts.append(Turn(row, name, start["android"] or start["ios"], speech))
    names = Counter(turn.name for turn in starts if turn.name)
    doubts |= {t.row: Doubt.GENERATED for t in starts if t.name and _is_sentence(t.name, names)}
    below = range(starts[0].row, len(lines))
    others = filter(None, (read_label(lines[row], row) for row in below if row not in dated))
    strays = [label.row for label in others if label.stamp or label.name in names]
    if not names or not (has_markers or (_is_chat(starts) and len(strays) < len(starts))):
        return None
    quoted = [row for row in dated if row in below and row not in found]
    transcript = gather(bodies, starts, doubts | dict.fromkeys(strays + quoted, Doubt.JOINED))
    # Stores hold such files as typed transcripts, and other ids would store them again.
    first = starts[0]
    is_typed = _TYPED_STAMP.fullmatch(first.stamp or "") and not ENCRYPTION.search(lines[first.row])
    return replace(transcript, names_people=True, lacks_ids=not is_typed)


def _in_usual_shape(dated: dict[int, re.Match[str]]) -> dict[int, re.Match[str]]:
    """Leave out pasted chats and timetables. They may outnumber the turns, but are not first."""
    shapes = {
        row: shape(start.string[: start.start("rest")]).replace("::", ":").replace("–", "-")
        for row, start in dated.items()
    }
    counts, first = Counter(shapes.values()), next(iter(shapes.values()))
    usual = first if counts[first] > 1 else counts.most_common(1)[0][0]
    return {row: start for row, start in dated.items() if shapes[row] == usual}


def _is_sentence(name: str, names: Counter[str]) -> bool:
    """Whether it may be the start of a notice that has a colon, in a language that is not known."""
    return names[name] == 1 and len(name.split()) > 3 and not is_name(name)


def _split(rest: str) -> tuple[str | None, str]:
    said = _SAID.fullmatch(rest) or _SAID_UNSPACED.fullmatch(rest)
    # A notice can have a colon too, as in: Mira created group "Trip: Oslo".
    if not said or len(_QUOTE.findall(said["name"])) % 2:
        return None, rest
    if len(said["name"].split()) > 3 and is_known_notice(said["name"]):
        return None, rest
    if said["name"].startswith("**"):
        return tidy(said["name"].strip("*")), said["text"].removeprefix("**").lstrip()
    return tidy(said["name"]), said["text"].lstrip()


def _without_markers(text: str, written: str) -> str:
    if attachment := _AFTER_CAPTION.search(written):
        text = text.removesuffix(visible(attachment[1])).rstrip()
    text = _EDITED.sub("", text)
    return "" if _PLACEHOLDER.fullmatch(text) else text


def _is_chat(starts: Sequence[Turn]) -> bool:
    """Logs and diaries start their lines in the same way, most often with an ISO date."""
    if re.match(r"\d{4}-", starts[0].stamp or ""):
        return False
    names = [turn.name for turn in starts if turn.name]
    is_log = sum(is_header(name) or name in ("WARN", "TRACE", "FATAL") for name in names)
    unknown = sum(turn.name is None and not is_known_notice(turn.text) for turn in starts)
    if 2 * is_log > len(names) or unknown > len(names):
        return False
    texts = [turn.text for turn in starts if turn.name]
    return len(set(names)) > 1 and (len(set(names)) < len(names) or is_conversational(texts))
