"""Which subjects of a person's life, such as health or home, a text is about, by word lists."""

import re
import tomllib
from collections import Counter, defaultdict
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

from langchain_memu.domain.text import CJK
from langchain_memu.ranking.terms import normalise, terms

_CJK_RUN = re.compile(f"[{CJK}]+")
_WORD = re.compile("[a-z]+")
_LONGEST_CJK_WORD = 4


class _Lexicon(NamedTuple):
    names: tuple[str, ...]
    about: dict[str, set[str]]
    needs: dict[str, set[str]]


class Subjects(NamedTuple):
    """How many of a text's words point to each subject."""

    about: Counter[str]
    needs: Counter[str]
    """What an answer should take into account if the text is a request: health, for a hike."""


def subject_names() -> tuple[str, ...]:
    """Return every subject, in the order in which a profile lists them."""
    return _lexicon().names


def subjects_of(text: str) -> Subjects:
    """Look up a text's words."""
    lexicon, plain = _lexicon(), normalise(text)
    runs = [] if plain.isascii() else _CJK_RUN.findall(plain)
    words = set(terms(_CJK_RUN.sub(" ", plain) if runs else plain))
    words.update(map("_".join, pairwise(_WORD.findall(plain))))
    for run in runs:
        sizes = range(1, _LONGEST_CJK_WORD + 1)
        words.update(run[at : at + size] for size in sizes for at in range(len(run)))
    return Subjects(_count(words, lexicon.about), _count(words, lexicon.needs))


def _count(words: set[str], table: dict[str, set[str]]) -> Counter[str]:
    return Counter([subject for word in table.keys() & words for subject in table[word]])


@cache
def _lexicon() -> _Lexicon:
    lists = tomllib.loads(files(__package__).joinpath("subjects.toml").read_text("utf-8"))
    about: defaultdict[str, set[str]] = defaultdict(set)
    needs: defaultdict[str, set[str]] = defaultdict(set)
    for subject, keys in lists.items():
        for key, words in keys.items():
            for word in words.split():
                found = [word] if "_" in word or _CJK_RUN.fullmatch(word) else terms(word)
                if len(found) == 1:
                    (needs if key.endswith("_needs") else about)[found[0]].add(subject)
    return _Lexicon(tuple(lists), dict(about), dict(needs))
