"""Turning text into the terms that keyword search matches."""

import re
import unicodedata
from functools import lru_cache

import Stemmer

from langchain_memu.text import CJK

# Underscores split words, and symbols such as emoji are terms of their own.
_TOKEN = re.compile(rf"([{CJK}]+)|((?:(?![{CJK}])[^\W_])+(?:'[a-z]+)?)|([\U0001f300-\U0001faff])")
_ACCENTS = re.compile("[\u0300-\u036f]")
_LONGEST_WORD = 64

STOP_WORDS = frozenset(
    """a about above after again all also am an and any are aren't as at be because been before
    being below between both but by can can't could couldn't did didn't do does doesn't doing
    don't down during each few for from further had hadn't has hasn't have haven't having he her
    here hers herself him himself his how i if in into is isn't it its itself just me more most my
    myself no nor not now of off on once only or other our ours out over own same she should so
    some such than that the their theirs them then there these they this those through to too
    under until up very was wasn't we were weren't what when where which while who whom whose why
    will with won't would wouldn't you your yours yourself""".split()
)
# Forms that a stemmer cannot undo. "What did I buy?" has to find "I bought".
_IRREGULAR = dict(
    pair.split(":")
    for pair in """ate:eat began:begin bought:buy broke:break broken:break brought:bring built:build
    came:come caught:catch children:child chose:choose chosen:choose drank:drink drew:draw
    drove:drive eaten:eat favourite:favorite felt:feel flew:fly forgot:forget found:find gave:give
    given:give gone:go got:get grew:grow heard:hear held:hold kept:keep lost:lose made:make met:meet
    paid:pay ran:run rode:ride said:say sang:sing saw:see seen:see sent:send slept:sleep sold:sell
    spent:spend spoke:speak swam:swim taken:take taught:teach thought:think told:tell took:take
    went:go won:win wore:wear written:write wrote:write""".split()
)
# Particles, pronouns and question words. They still count as halves of a pair.
_STOP_CHARACTERS = frozenset("的了吗呢吧啊呀么是在我你您他她它们这那哪什怎和也都就很有个")
_STOP_PAIRS = frozenset("什么 怎么 哪里 哪个 哪些 时候 是什 我的 你的 我们 是不 不是 有没".split())


def terms(text: str) -> list[str]:
    """Return stemmed words without stop words, and CJK characters with their adjacent pairs."""
    found: list[str] = []
    for run, word, symbol in _TOKEN.findall(normalise(text)):
        if run:
            found += [character for character in run if character not in _STOP_CHARACTERS]
            pairs = (run[at : at + 2] for at in range(len(run) - 1))
            found += [pair for pair in pairs if pair not in _STOP_PAIRS]
        elif term := symbol or _stem(word[:_LONGEST_WORD]):
            found.append(term)
    return found


def normalise(text: str) -> str:
    """Fold case, width, Latin accents and curly apostrophes."""
    if not text.isascii():
        bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
        text = unicodedata.normalize("NFC", bare).replace("’", "'")
    return text.casefold()


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    root = word.partition("'")[0]
    if word in STOP_WORDS or root in STOP_WORDS:
        return ""
    # A stemmer must not be shared between threads, and is cheap to make.
    return str(Stemmer.Stemmer("english", 0).stemWord(_IRREGULAR.get(root, word)))
