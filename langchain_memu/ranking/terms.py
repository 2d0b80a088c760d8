"""Turning text into the terms that keyword search matches."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain

import Stemmer

from langchain_memu.domain.text import CJK

# Thai, Lao, Burmese and Khmer are written without spaces, and a single letter means nothing.
_UNSPACED = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff"
# Python does not count the vowel signs of Indic scripts as letters. The gap is their full stops.
_INDIC = "\u0900-\u0963\u0966-\u0dff"
# Underscores split words, and symbols such as emoji are terms of their own.
_TOKEN = re.compile(
    rf"([{CJK}]+)|([{_UNSPACED}]+)|([\U0001f300-\U0001faff])"
    rf"|([{_INDIC}]+|[^\W_{CJK}{_UNSPACED}{_INDIC}]+(?:'[a-z]+)?)"
)
_ASCII_WORD = re.compile("[a-z0-9]+(?:'[a-z]+)?")
_ASCII_SEPARATORS = re.sub(b"[^a-z0-9']", b" ", bytes(range(256)))
# Latin accents, and the vowel marks that Hebrew and Arabic may leave out.
_ACCENTS = re.compile("[\u0300-\u036f\u05b0-\u05bd\u05c1\u05c2\u064b-\u0652]")
_LONGEST_WORD = 64
_PIECE = 500
_CACHED_WORDS = 50_000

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
    plain = normalise(text)
    if plain.isascii():
        # The same terms as below, in a fraction of the time. Loading an index is mostly this.
        chunks = plain.encode().translate(_ASCII_SEPARATORS).split()
        return list(chain.from_iterable(map(_TERMS_BY_CHUNK.__getitem__, chunks)))
    found: list[str] = []
    for run, unspaced, symbol, word in _TOKEN.findall(plain):
        if run:
            found += [character for character in run if character not in _STOP_CHARACTERS]
            found += [pair for pair in _grams(run, 2) if pair not in _STOP_PAIRS]
        elif unspaced:
            found += _grams(unspaced, 3) or [unspaced]
        elif term := symbol or _term(word[:_LONGEST_WORD]):
            found.append(term)
    return found


def normalise(text: str) -> str:
    """Fold case, width, accents and curly apostrophes."""
    if not text.isascii():
        # In pieces, because Python sorts a run of combining marks in quadratic time.
        pieces = (text[at : at + _PIECE] for at in range(0, len(text), _PIECE))
        bare = (_ACCENTS.sub("", unicodedata.normalize("NFKD", piece)) for piece in pieces)
        text = "".join(unicodedata.normalize("NFC", piece) for piece in bare).replace("’", "'")
    return text.casefold()


def _grams(run: str, size: int) -> list[str]:
    return [run[at : at + size] for at in range(len(run) - size + 1)]


@lru_cache(maxsize=_CACHED_WORDS)
def stem(word: str) -> str:
    """Return the English stem of a lower-case word. It keeps tense where the form is irregular."""
    # A stemmer must not be shared between threads, and is cheap to make.
    return str(Stemmer.Stemmer("english", 0).stemWord(word))


@lru_cache(maxsize=_CACHED_WORDS)
def _term(word: str) -> str:
    root = word.partition("'")[0]
    if word in STOP_WORDS or root in STOP_WORDS:
        return ""
    return stem(_IRREGULAR.get(root, word))


class _TermsByChunk(dict[bytes, tuple[str, ...]]):
    """The terms of each run of letters, digits and apostrophes. It is quicker than `lru_cache`."""

    def __missing__(self, chunk: bytes) -> tuple[str, ...]:
        words = _ASCII_WORD.findall(chunk.decode())
        found = tuple(term for word in words if (term := _term(word[:_LONGEST_WORD])))
        if len(self) >= _CACHED_WORDS:
            self.clear()
        if len(chunk) <= _LONGEST_WORD:
            self[chunk] = found
        return found


_TERMS_BY_CHUNK = _TermsByChunk()


def plain_words(text: str) -> list[str]:
    """Return every word of a text, normalised and without punctuation."""
    return re.findall(r"\w+", normalise(text))
