"""Finding the assistant's replies that repeat what is being forgotten."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from langchain_memu.domain.records import Item
from langchain_memu.domain.scope import Filter
from langchain_memu.domain.text import CJK, digest, sentences
from langchain_memu.ranking.columns import Mask, Rows
from langchain_memu.ranking.cues import Traits
from langchain_memu.ranking.terms import terms
from langchain_memu.store import Index

Fingerprint = list[Any]
"""A count and some hashed words, as JSON."""

_REPEATED_SHARE = 0.6
_FEWEST_SHARED = 2
# A word that the user also has in this share of their other messages gives nothing away.
_COMMON_SHARE = 0.01
_COMMON_FROM = 3
_SUBJECT = frozenset(terms("user 用户"))
_FILLER = frozenset(
    terms(
        """hi hello hey good morning afternoon evening night thanks thank please sorry sure yes ok
        okay great nice wow really well like love know think get got need want help remember note
        see look sound hear make go going tell say let thing way time day today also lot much
        你好 谢谢 好的 可以 知道 记住 今天 现在 觉得 一下 没有 喜欢"""
    )
)
_CLAUSE_END = re.compile(r"[,，]\s*(?!\d)| (?:and|but|because) ")
_ONE_CHARACTER = re.compile(f"[{CJK}]")
# A PIN, a phone number or a password gives the secret away alone. A year or a round sum does not.
_CODE = re.compile(r"(?!(?:19|20)\d\d$|\d+00$)(?=.*\d).{4,}")


def content_words(text: str) -> set[str]:
    """Return the terms of a text, less the word by which facts name an unnamed speaker."""
    return set(terms(text)) - _SUBJECT


def replies_repeating(index: Index, scope: Filter, items: Sequence[Item]) -> list[Item]:
    """Return the assistant's replies that give away something of `items`.

    The direct reply does if it shares one distinctive word. A later one must hold most of a
    clause, or a code. A user's own repetition of it is left for them to forget.
    """
    by_user = [item for item in items if item.role != "assistant"]
    if not by_user:
        return []
    corpus, staying = index.corpus, _staying_messages(index, scope, items)
    by_assistant, rows_with = _assistant_rows(index), _postings(index)
    replies, said = staying & by_assistant, staying & ~by_assistant
    common_from = max(_COMMON_FROM, _COMMON_SHARE * np.count_nonzero(said))
    names = {term for name in corpus.speakers for term in terms(name)}

    @cache
    def replies_with(word: str) -> frozenset[int]:
        rows = rows_with(word)
        is_common = word in names or np.count_nonzero(said[rows]) >= common_from
        return frozenset(() if is_common else rows[replies[rows]].tolist())

    found: dict[int, None] = {}
    for item in by_user:
        words = _words(item.text)
        direct = _direct_replies(index, item)
        found |= {row: None for row in direct if any(row in replies_with(w) for w in words)}
        repeating = _repeating(item.text, replies_with)
        found |= {row: None for row in repeating if _is_later(corpus.item(row), item)}
    return [corpus.item(row) for row in found]


def fingerprints(text: str) -> list[Fingerprint]:
    """Return what `repeats` needs of a text, with its words hashed."""
    return [[needed, sorted(map(_hashed, words))] for needed, words in _giveaways(text)]


def repeats(reply: str, of: Iterable[Fingerprint]) -> bool:
    """Tell whether a reply repeats a PIN-like word of some texts, or most of a clause."""
    words = set(map(_hashed, _words(reply)))
    return any(len(words.intersection(hashes)) >= needed for needed, hashes in of)


def _hashed(word: str) -> str:
    return digest("word", word)[:12]


def _staying_messages(index: Index, scope: Filter, leaving: Iterable[Item]) -> Mask:
    """Return which rows are the scope's messages and passages, other than `leaving`."""
    admitted = np.array([scope.admits(one) for one in index.scopes], bool)
    rows: Mask = index.corpus.alive.values & ~index.is_fact.values & admitted[index.scope_of.values]
    rows[[index.rows[item.id] for item in leaving]] = False
    return rows


def _assistant_rows(index: Index) -> Mask:
    if index.corpus.vectors is not None:
        return index.corpus.traits.values[:, Traits._fields.index("by_assistant")] > 0
    rows = np.zeros(len(index.corpus), bool)
    rows[[row for row in index.rows.values() if index.corpus.item(row).role == "assistant"]] = True
    return rows


def _postings(index: Index) -> Callable[[str], Rows]:
    """Return a function from a word to its rows. An index without vectors has to be tokenised."""
    if index.corpus.vectors is not None:
        return lambda word: index.corpus.postings.find([word])[1]
    postings: defaultdict[str, list[int]] = defaultdict(list)
    for row in index.rows.values():
        for word in set(terms(index.corpus.item(row).text)):
            postings[word].append(row)
    return lambda word: np.array(postings[word], np.intp)


def _words(text: str) -> set[str]:
    return {word for word in content_words(text) - _FILLER if not _ONE_CHARACTER.fullmatch(word)}


def _direct_replies(index: Index, item: Item) -> Iterator[int]:
    row = index.corpus.after.values[index.rows[item.id]]
    while row >= 0 and index.corpus.item(row).role == "assistant":
        yield int(row)
        row = index.corpus.after.values[row]


def _repeating(text: str, replies_with: Callable[[str], Iterable[int]]) -> Iterator[int]:
    """Yield the rows of the replies that hold a code of `text`, or most of one of its clauses."""
    for needed, words in _giveaways(text):
        shared = Counter(row for word in words for row in replies_with(word))
        yield from (row for row, count in shared.items() if count >= needed)


def _giveaways(text: str) -> Iterator[tuple[float, set[str]]]:
    """Yield sets of words, each after how many of them a reply must have to give `text` away."""
    for sentence in sentences(text):
        for clause in dict.fromkeys((sentence, *_CLAUSE_END.split(sentence))):
            words = _words(clause)
            yield max(_FEWEST_SHARED, _REPEATED_SHARE * len(words)), words
            yield from ((1, {word}) for word in sorted(words) if _CODE.match(word))


def _is_later(reply: Item, item: Item) -> bool:
    if reply.resource_id == item.resource_id:
        return reply.position > item.position
    return reply.said_at >= item.said_at
