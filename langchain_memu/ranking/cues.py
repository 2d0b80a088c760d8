"""What the wording of a message or a query gives away, in English and Chinese."""

import re
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

from langchain_memu.domain.text import CJK, sentences
from langchain_memu.ranking.dates import (
    Mention,
    Period,
    Tense,
    date_text,
    mentions,
    names_anniversary,
    tense_of,
)
from langchain_memu.ranking.speakers import named_speakers
from langchain_memu.ranking.terms import normalise, terms

_SELF = re.compile(r"\b(?:i|im|ive|my|me|we|our)\b|[我俺]")
_TIME = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|lately|just|last|next|since|weekends?"
    r"|(?:week|month|year)s?|(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:19|20)\d\d|\d+(?:st|nd|rd|th)"
    r"|january|february|march|april|june|july|august|september|october|november|december)\b"
    r"|[昨今明前后][天晚年早]|最近|刚|[周月]|星期|礼拜|\d[年号日]|天前"
)
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]+|[\"“《「][^\W\d_a-z]|叫")
_NUMBER = re.compile(
    r"\d|\b(?:two|three|four|five|six|seven|eight|nine|ten)\b|[二两三四五六七八九十百千]"
)
# People often leave the question mark out, above all in Chinese.
_ASKING = re.compile(
    r"[?？吗][^\w?？]{0,3}$|(?:什么|哪|谁|多少|几[点号岁]|啥)[^，。！,.!]{0,6}$"
    r"|^(?:wh(?:at|en|ere|ich|o|y)|how)(?:'s| is| are| was| do| did| does) [^.!,]{1,80}$",
    re.IGNORECASE,
)
_QUESTION = re.compile(
    r"[?？]|^\W*(?:wh(?:at|en|ere|ich|o|y)|how|d(?:o|oes|id)|is|are|was|can|remind|tell)\b"
    r"|什么|哪|谁|几|多少|怎么|吗|啥"
)
_ASKS_WHEN = re.compile(
    r"^\W*when\b|\bwhen (?:did|is|was|do|does|will)\b|how long|wh(?:at|ich) (?:year|month|date|day)"
    r"|什么时候|何时|哪一?[天年]|几月|几号|多久"
)
_ASKS_NAME = re.compile(r"\b(?:where|which|who|names?|called|titles?)\b|哪|谁|叫什么|名字")
_ASKS_NUMBER = re.compile(r"how (?:many|long|old|much)|多少|几|多[大久长]")
_ASKS_ASSISTANT = re.compile(
    r"\b(?:you|u)(?:'ve| have| had)? (?:\w+ly |once |just )?(?:said|told|gave|wrote|mentioned"
    r"|recommended|suggested|advised|explained|listed|provided|shared|proposed)|\bdid you\b"
    r"|\byour (?:advice|suggestion|recommendation|answer|tip|idea)"
    r"|(?<![和跟给对诉向问])你[^我，。？]{0,6}(?:说|推荐|建议|告诉|提到|给|教|讲|写|列)"
)
_SHARED_TALK = re.compile(
    r"\bwe (?:\w+ly )?(?:talk|discuss|chat|spoke|decide|agree|came up|went over)"
    r"|\b(?:our|previous|earlier|last) (?:chat|conversation|discussion)"
    r"|[我咱]们[^，。？]{0,6}(?:聊|讨论|商量|说)[过的了到]"
)
_RECALLS = re.compile(
    r"\b(?:did|have|had) (?:i|we)\b|\b(?:what|who|where|when|which|how \w+) (?:was|were|did)\b"
    r"|\bremind me\b(?! to\b)|\b(?:you|u) (?:remember|recall|know about me)"
    r"|\btell me (?:my|(?:what|where|when|who) (?:i|my)(?! should| can))\b"
    r"|来着|还记得|记不记得|我(?:之前|以前|上次|上回)?(?:说|提|聊)过"
)
_WANTS_HELP = re.compile(
    r"\b(?:recommend(?:ations?)?|suggest(?:ions?)?|advice|tips?|ideas?|(?<!to )help|please|should"
    r"|(?:can|could|would|will) (?:you|u)|(?:can|could|may|shall) (?:i|we)|how (?:do i|to)"
    r"|ought|you (?:think|reckon)|(?:what|which|where)(?:'s|s| is| are) (?:some|an?|the best|good)"
    r"|would (?!i\b)\w+)\b"
    r"|给[^，。？]{0,5}[挑选写找做排列]|[查看想算](?:一下|[查看想算])|[吃用买选穿](?:点?啥|点什么|哪种)"
    r"|帮|请(?!假|客)|推荐|建议|怎么办|怎[么样]才|咋[办弄]|如何|应该|该不该|要不要|能不能"
    r"|你觉得|你说[^的过]|比较好|合适|好[看吃用]?[吗呢]?[?？]?$"
)
_PAST = re.compile(r"\b(?:did|was|were|had|said|told|earlier|\w{3,}ed)\b|[了过刚]|[说聊]的")
_COMING = re.compile(
    r"(?<!as )(?<!how )(?<!too )\bsoon\b(?! after)|\b(?:upcoming|coming up(?! with)|lies? ahead)\b"
    r"|\bnear future\b|\b(?:my|our) next\b|\b(?:i|we) have (?:\w+ )?(?:planned|scheduled)\b"
    r"|即将|快要|快到|快过|接下来|(?:最近|近期|之后).{0,6}(?:生日|要)"
    r"|有(?:什么|啥|哪些|没有)?(?:安排|计划|打算|日程)(?!了)"
)
_WORD = re.compile(rf"[^\W{CJK}]+(?:'\w+)?")
_CJK_LETTER = re.compile(f"[{CJK}]")
_SCANNED_CHARS = 2000
_CHARACTERS_A_WORD = 1.5
# Fewer words than this, with no question, are search terms.
_SENTENCE_WORDS = 5
_AGENDA_WORDS = 2


class Traits(NamedTuple):
    """What an item is like, whatever the query. Each is from 0 to 1."""

    asks: float
    about_self: float
    by_assistant: float


def split_questions(text: str) -> tuple[str, str]:
    """Return the sentences of `text` that state, and those that ask."""
    if _surely_states(text):
        return text, ""
    parts: tuple[list[str], list[str]] = ([], [])
    for sentence in sentences(text):
        asks = not _surely_states(sentence) and bool(_ASKING.search(sentence[-100:]))
        parts[asks].append(sentence)
    return " ".join(parts[0]), " ".join(parts[1])


def _surely_states(text: str) -> bool:
    return text.isascii() and "?" not in text and text.endswith((".", "!"))


def traits(stated: str, asked: str, *, by_assistant: bool) -> Traits:
    """Describe an item from its statements and its questions."""
    asks = len(asked) / max(len(stated) + len(asked), 1)
    return Traits(asks, bool(_SELF.search(normalise(_scanned(stated, asked)))), by_assistant)


def _scanned(stated: str, asked: str) -> str:
    return f"{stated} {asked}"[:_SCANNED_CHARS]


def _has_time(text: str) -> bool:
    plain = normalise(scanned := _scanned(*split_questions(text)))
    return bool(_TIME.search(plain if plain.isascii() else date_text(scanned)))


def _has_name(text: str) -> bool:
    return bool(_NAME.search(_scanned(*split_questions(text))))


def _has_number(text: str) -> bool:
    return bool(_NUMBER.search(normalise(_scanned(*split_questions(text)))))


DETAILS = {"time": _has_time, "name": _has_name, "number": _has_number}
"""What a question may ask for, each with a test of whether a text gives one."""


class ItemDates(NamedTuple):
    """The periods that an item speaks of."""

    first: Period | None
    latest: Period | None
    """The one that ends last, such as the flight in "Yesterday I booked a flight for May"."""
    is_anniversary: bool
    """Whether `latest` is a day that comes round every year."""


def item_dates(text: str, said_on: date, known: Period | None) -> ItemDates:
    """Read an item's dates. A fact's is `known`, and its text may be without it."""
    text = text[:_SCANNED_CHARS]
    if known:
        return ItemDates(known, known, known[0] == known[1] and names_anniversary(text))
    found = [one for one in mentions(text, said_on) if not one.is_doubtful]
    if not found:
        return ItemDates(None, None, False)
    last = max(found, key=lambda one: one.readings[0][1])
    latest = last.readings[0]
    return ItemDates(found[0].readings[0], latest, latest[0] == latest[1] and last.is_anniversary)


@dataclass(frozen=True)
class Query:
    """A query, parsed into its terms, speakers, dates and kind of question."""

    plain: str
    terms: tuple[str, ...]
    """Without the names of speakers, which a message holds when it is said *to* them."""
    speakers: tuple[str, ...]
    """The known speakers that it names, in order."""
    about: list[Period]
    said_in: list[Period]
    """The periods that may be when the answer was said. "What shall I cook today?" has none."""
    asks_ahead: bool
    """Whether it asks what lies ahead: "Any birthdays soon?", "What do I have on Friday?"."""
    is_agenda: bool
    """Whether it asks little else, unlike "What is the dress code for the gala on Friday?"."""
    today: date
    is_question: bool
    asks_when: bool
    asks_name: bool
    asks_number: bool
    asks_assistant: bool
    cjk_share: float
    is_task: bool
    """Whether it asks for help or just talks, as against asking what the memory holds."""
    either_speaker: bool
    """Whether it is bare search terms, or about what "we" said, so the assistant's words count."""
    words: float
    """Its length, with CJK characters counted as parts of words."""

    @classmethod
    def read(cls, text: str, speakers: list[str], today: date) -> "Query":
        """Read `text`, given the names of those who speak in the memory."""
        plain = normalise(text).strip()
        named, rest = named_speakers(text, plain, speakers)
        scanned = text[:_SCANNED_CHARS]
        dates = [found for found in mentions(scanned, today) if not found.is_doubtful]
        simplified = date_text(scanned)
        if is_coming := bool(_COMING.search(simplified)) and tense_of(scanned) is not Tense.PAST:
            dates = [replace(found, tense=Tense.FUTURE) for found in dates]
        about = [period for found in dates for period in found.readings]
        cjk = len(_CJK_LETTER.findall(plain))
        words = cjk / _CHARACTERS_A_WORD + len(_WORD.findall(plain))
        is_question = bool(_QUESTION.search(plain))
        asks_assistant = bool(_ASKS_ASSISTANT.search(plain))
        is_talk = not is_question and words >= _SENTENCE_WORDS
        is_shared = bool(_SHARED_TALK.search(plain))
        recalls = asks_assistant or is_shared or bool(_RECALLS.search(plain))
        is_task = not recalls and (is_talk or bool(_WANTS_HELP.search(plain)))
        is_search = not (is_question or is_task or _SELF.search(plain))
        asks_ahead = not is_task and _lie_ahead(about, today, is_coming=is_coming)
        looks_back = not asks_ahead and bool(_PAST.search(simplified))
        likeliest = [found.readings[0] for found in dates]
        return cls(
            plain=plain,
            terms=tuple(dict.fromkeys(terms(rest) or terms(plain))),
            speakers=named,
            about=about,
            said_in=[p for p in likeliest if p[1] < today or (p[0] <= today and looks_back)],
            asks_ahead=asks_ahead,
            is_agenda=asks_ahead and _topic_words(simplified, dates) <= _AGENDA_WORDS,
            today=today,
            is_question=is_question,
            asks_when=bool(_ASKS_WHEN.search(plain)),
            asks_name=bool(_ASKS_NAME.search(plain)),
            asks_number=bool(_ASKS_NUMBER.search(plain)),
            asks_assistant=asks_assistant,
            cjk_share=cjk / (cjk + len(re.findall("[a-z]+", plain))) if cjk else 0,
            is_task=is_task,
            either_speaker=is_shared or is_search,
            words=words,
        )


def _lie_ahead(about: list[Period], today: date, *, is_coming: bool) -> bool:
    """A period that has begun, such as "this week", needs a word such as "upcoming" to say so."""
    if is_coming:
        return all(last >= today for _, last in about)
    return bool(about) and all(first > today for first, _ in about)


def _topic_words(text: str, dates: list[Mention]) -> float:
    """Count the words that say what is asked for, as against when."""
    for found in reversed(dates):
        text = f"{text[: found.phrase.start]} {text[found.phrase.end :]}"
    topic = terms(_COMING.sub(" ", text))
    return sum((len(term) == 1) / 2 if _CJK_LETTER.match(term) else 1 for term in topic)
