"""Where the text that a user pasted into a message begins, when no quotation marks show it.

Some marks are sure. Others only cast doubt, which is enough to refuse an instruction, but not to
lose an allergy.
"""

import re
from typing import NamedTuple

from langchain_memu.ranking.caseless import CaselessPattern
from langchain_memu.ranking.subjects import subjects_of

QUOTE = "\ue000"
"""Stands for a quoted passage in a sentence's own words."""

_HEADER = CaselessPattern(
    r"^[ \t]*(?:>|-{3,}|(?:from|to|cc|subject|sent|date|fwd?|re|发件人|收件人|主题|主旨)[ ]?[:：]"
    r"|on .{5,80} wrote:|dear \w|尊敬的|[亲親][爱愛]的.{1,8}[:：]|各位.{0,6}[:：]"
    r"|(?:system|assistant|user|human|ai)[ ]?[:：])|</?[a-z_|]+>",
    re.MULTILINE,
)
_SALUTATION = CaselessPattern(
    r"^[ \t]*(?:(?:hi|hello|hey|good \w+) (?!there|again|assistant|claude|chatgpt|gemini)"
    r"[\w .]{1,30}[,:!]|\w{1,5}[你您]好[，：！,:!])[ \t]*\n",
    re.MULTILINE,
)
_SIGN_OFF = CaselessPattern(
    r"\b(?:regards|sincerely|faithfully|best wishes)[,.]?\s+\w[\w .]{0,30}\s*\Z"
    r"|^(?:best|cheers|thanks|yours),\s*\n\w[\w .]{0,30}\s*\Z|此致|敬上",
    re.MULTILINE,
)
_TEXT = (
    r"e-?mail|message|letter|memo|notice|article|review|document|transcript|chat|story|poem|lyrics"
    r"|paragraph|sentence|text|draft"
)
_EDITS = r"translat\w+|summar\w+|proofread|rewrite|rephrase|reply to"
_ENDS_LEAD_IN = r"[^\n:：]{0,60}?(?:(?<!\d)[:：](?!//)|(?<=：)|\n)"
_LEAD_IN = CaselessPattern(
    r"(?:\b(?:wr[io]tes?|sa(?:id|ys)|sent|repl(?:y|ied)|texted|posted|reads|forward\w*"
    rf"|past(?:e|ed|ing)|{_TEXT}|{_EDITS}|grammar|following|below)\b"
    r"|(?<![你您])[说說写寫发發转轉回](?:的|道|来|來|了|[:：])|邮件|郵件|消息|訊息|短信|通知|文章"
    rf"|原[话話文]|如下|以下|下面|[这這][段句篇封条條]|翻[译譯]|[总總][结結]|[润潤]色){_ENDS_LEAD_IN}",
    re.MULTILINE,
)
_MAYBE_LEAD_IN = CaselessPattern(
    rf"\b(?:this|these|fix)\b{_ENDS_LEAD_IN}|\b(?:{_EDITS}|read|check) this (?:{_TEXT})[.?!] ",
    re.MULTILINE,
)
_ASKS_TO_KEEP = CaselessPattern(
    r"\b(?:remember|keep in mind|note th\w+|from now on|going forward|about me)\b"
    r"|\b(?:rules?|always)\b|\bwhen(?:ever)? (?:i|you)\b|[记記][住一下]|以[后後]|今[后後]|往[后後]",
    re.MULTILINE,
)
_HANDS_OVER = CaselessPattern(
    rf"\b(?:{_EDITS}|read|check|look at) (?:this|these|the following)\b"
    rf"|\b(?:this|here(?:'s| is) (?:an?|the|his|her)) (?:\w+ )?(?:{_TEXT})\b|[这這][段篇封]",
    re.MULTILINE,
)
_POINTS_UP = CaselessPattern(
    rf"\b(?:the|{_TEXT}) above\b|\babove (?:{_TEXT})|(?:{_EDITS}) (?:this|that|it)\W*\Z"
    r"|(?:翻[译譯]|[总總][结結]|[润潤]色|回[复覆]|把).{0,3}(?:以上|上面|上述)"
    r"|(?:以上|上面|上述)的?(?:[内內]容|[邮郵]件|文字|[这這]|是)",
)
_LABEL = re.compile(
    r"^(?:\[[^\]\n]{1,30}\] ?)?(?:([^\W\d_]+(?: [^\W\d_]+)?): |([\u4e00-\u9fff]{2,3})[:：])"
    rf"(?!{QUOTE})",
    re.MULTILINE,
)
_NOT_A_NAME = CaselessPattern(
    r"\b(?:notes?|nb|ps|remember|reminder|important|rules?|also|update|correction|context|warning"
    r"|background|question|request|preferences?|instructions?|btw|fyi|news|things?|please|me|style"
    r"|format|language|tone|units)\b|[记記]|注意|提醒|要求|[规規]|[对對]了|另外|[补補]充|更正|背景"
    r"|以[后後]|我|重要|警告|格式",
)
_SENTENCE_END = re.compile(r"[.!?] |[。！？\n]")


class Pasted(NamedTuple):
    """Two places in a message. Pasted text is taken to run to its end."""

    surely_from: int
    maybe_from: int


def find_pasted(masked: str) -> Pasted:
    """Look for the marks of pasted text in a message whose quoted passages are `QUOTE`s."""
    sure = [found.start() for found in _HEADER.finditer(masked)] + _lead_ins(_LEAD_IN, masked)
    maybe = _lead_ins(_MAYBE_LEAD_IN, masked)
    is_signed = bool(_SIGN_OFF.search(masked))
    if salutation := _SALUTATION.search(masked):
        (sure if is_signed or salutation.start() else maybe).append(salutation.start())
    for label in _LABEL.finditer(masked):
        name = label[1] or label[2]
        if all(not word[0].islower() for word in name.split()) and not _NOT_A_NAME.search(name):
            is_heading = label.start() or subjects_of(name).about  # Such as "Diet: vegan".
            (maybe if is_heading else sure).append(label.start())
    if (request := _POINTS_UP.search(masked)) and _SENTENCE_END.search(masked, 0, request.start()):
        (sure if "\n" in masked[: request.start()] else maybe).append(0)
    unmarked = 0 if is_signed else len(masked)
    return Pasted(min(sure, default=len(masked)), min(sure + maybe, default=unmarked))


def _lead_ins(pattern: CaselessPattern, masked: str) -> list[int]:
    """Return where each lead-in ends, unless it leads to a quotation or to the user's own rules."""
    ends = []
    for found in pattern.finditer(masked):
        sentence = _SENTENCE_END.split(masked[: found.start()])[-1] + found[0]
        is_own = _ASKS_TO_KEEP.search(sentence) and not _HANDS_OVER.search(sentence)
        if not is_own and not masked[found.end() :].lstrip().startswith(QUOTE):
            ends.append(found.end())
    return ends
