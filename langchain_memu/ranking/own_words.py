"""Telling a user's own words from what they quote, paste or make up, in English and Chinese."""

import re
from typing import NamedTuple

QUOTE = "\ue000"
"""Stands for a quoted passage in a sentence's own words."""

_QUOTED = re.compile(
    r"""```.*?(?:```|\Z)|"[^"]*(?:"|\Z)|“[^”]*(?:”|\Z)|「[^」]*(?:」|\Z)|『[^』]*(?:』|\Z)"""
    r"""|(?<![^\s:：(])['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){2,600}['’](?!\w)""",
    re.DOTALL,
)
_INCHES = re.compile(r'(?<=\d)"(?=[^"]*\Z)')
_SENTENCE = re.compile(r"\S.*?(?:(?<=[.!?…])(?=\s)|(?<=[。！？])(?![。！？])|(?=\n)|\Z)")
_ABBREVIATION = re.compile(r"(?:\b(?:[A-HJ-Z]|Mrs?|Ms|Dr|St|Prof|vs|e\.g|i\.e)|\.)\.$")
# Where an email, a letter, a quoted reply or a transcript begins.
_PASTE_START = re.compile(
    r"^[ \t]*(?:>|-{3,}|(?:from|to|cc|subject|sent|date|fwd?|re|发件人|收件人|主题|主旨)[ ]?[:：]"
    r"|on .{5,80} wrote:|dear \w|尊敬的|各位.{0,6}[:：]"
    r"|(?:hi|hello|hey|good \w+) (?!there|again)[\w .]{1,30}[,:!][ \t]*\n"
    r"|(?:system|assistant|user|human|ai)[ ]?[:：])|</?[a-z_|]+>",
    re.IGNORECASE | re.MULTILINE,
)
_INTRODUCES = (
    r"\b(?:wr[io]tes?|sa(?:id|ys)|sent|repl(?:y|ied)|texted|posted|reads|forward\w*"
    r"|past(?:e|ed|ing)"
    r"|e-?mail|message|letter|memo|notice|article|review|document|transcript|story|poem|lyrics"
    r"|paragraph|sentence|text|draft|translat\w+|summar\w+|proofread|rewrite|rephrase|fix|grammar"
    r"|following|below|this|these)\b"
    r"|[说說写寫发發转轉回](?:的|道|来|來|了|[:：])|邮件|郵件|消息|訊息|短信|通知|原[话話文]|文章"
    r"|如下|以下|下面|[这這][段句篇封条條]|翻[译譯]|[总總][结結]|[润潤]色"
)
_LEAD_IN = re.compile(rf"(?:{_INTRODUCES})[^\n:：]{{0,60}}?(?:(?<!\d)[:：](?!//)|(?<=：)|\n)", re.I)
_ASKS_TO_KEEP = re.compile(
    r"\b(?:remember|keep in mind|note th|from now on|going forward|about me)\b"
    r"|\b(?:rules?|always)\b|\bwhen(?:ever)? (?:i|you)\b|[记記][住一下]|以[后後]|今[后後]|往[后後]",
    re.IGNORECASE,
)
_POINTS_UP = re.compile(
    r"\b(?:the|text|email|message) above\b|\babove (?:text|email|message)|以上|上面|上述"
    r"|\b(?:summari[sz]e|translate|proofread|rewrite|reply to) (?:this|that|it)\b",
    re.IGNORECASE,
)
_MAKE_BELIEVE = re.compile(
    r"(?:^|[,;] |\b(?:let'?s|lets|please|now|ok|okay|just|and|you|to) )"
    r"(?:pretend|imagine|role-? ?play|act as|suppose|say (?:i|we)\b)"
    r"|\b(?:hypothetical|what if i\b|if i (?:were|was an?|won|would)\b|theoretically"
    r"|(?:story|scene|poem|dialogue) (?:where|in which)"
    r"|in (?:my|the|this) (?:story|novel|game),|in character\b|my character\b)"
    r"|假如|要是中了|假[设設装裝]|扮演|想[象像]一下|如果我是|要是我是",
    re.IGNORECASE,
)
_SPEAKER_LABEL = re.compile(r"([A-Z][a-z]+(?: [A-Z][a-z]+)?): |([\u4e00-\u9fff]{2,3})[:：]")
_NOT_A_NAME = re.compile(
    r"note|remember|reminder|important|rule|also|update|correction|context|background|question"
    r"|request|preference|instruction|btw|fyi|news|thing|please|me\b|allerg|diet|budget|style"
    r"|format|[记記]|注意|提醒|要求|[规規]|[对對]了|另外|[补補]充|更正|背景|以[后後]|我|[预預]算"
    r"|忌口",
    re.IGNORECASE,
)
_REPORTED = re.compile(
    r"(?<!\bi )(?<!\byou )(?<!\bu )\b(?:says|said|wrote|writes|told|tells|wants you|insists)\b"
    r"|(?:他|她|老板|老闆|[领領][导導]|同事|客[户戶]|老[师師]"
    r"|[邮郵]件[里裡]?)[们們]?(?:[说說写寫让讓]|要求)",
    re.IGNORECASE,
)
_MOST_CHARS = 4000


class Sentence(NamedTuple):
    """One sentence of a message, and where it is."""

    start: int
    end: int
    own_words: str
    """The sentence with `QUOTE` for each quoted passage. Empty if it is pasted or made up."""

    @property
    def is_reported(self) -> bool:
        """Whether it passes on what someone else said or wants."""
        return bool(_REPORTED.search(self.own_words))


def split_sentences(text: str) -> list[Sentence]:
    """Split the start of a message, keeping a quoted passage inside the sentence that quotes it."""
    text = _INCHES.sub("″", text[:_MOST_CHARS])
    masked = _QUOTED.sub(lambda found: QUOTE * len(found[0]), text)
    own_until = _pasted_from(masked)
    spans: list[tuple[int, int]] = []
    for found in _SENTENCE.finditer(masked):
        start, end = found.span()
        if spans and _ABBREVIATION.search(masked, *spans[-1]) and masked[start - 1] != "\n":
            start = spans.pop()[0]
        spans += [(start, own_until)] if start < own_until < end else []
        spans.append((own_until if start < own_until < end else start, end))
    sentences = []
    for start, end in spans:
        if start < own_until and _MAKE_BELIEVE.search(masked[start:end]):
            own_until = start
        own = re.sub(f"{QUOTE}+", QUOTE, masked[start:end]) if start < own_until else ""
        sentences.append(Sentence(start, end, own))
    return sentences


def _pasted_from(masked: str) -> int:
    """Return where pasted text with no quotation marks begins. It is taken to run to the end."""
    label = _SPEAKER_LABEL.match(masked)
    if label and not _NOT_A_NAME.search(label[0]) and not masked.startswith(QUOTE, label.end()):
        return 0
    body, _, last_line = masked.rstrip().rpartition("\n")
    if body and _POINTS_UP.search(last_line):
        return 0
    start = found.start() if (found := _PASTE_START.search(masked)) else len(masked)
    for lead_in in _LEAD_IN.finditer(masked, 0, start):
        sentence = _SENTENCE.findall(masked, 0, lead_in.start() + 1)[-1][:-1] + lead_in[0]
        is_quoted = masked[lead_in.end() :].lstrip().startswith(QUOTE)
        if not is_quoted and not _ASKS_TO_KEEP.search(sentence):
            return lead_in.end()
    return start
