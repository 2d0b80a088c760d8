"""Finding the assistant's replies that repeat what is being forgotten."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from langchain_memu.domain.records import Item
from langchain_memu.domain.scope import Filter
from langchain_memu.domain.text import CJK, sentences
from langchain_memu.ranking.terms import terms
from langchain_memu.store import Index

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
    leaving = {item.id for item in items}
    rest = [
        record
        for record in index.records.values()
        if isinstance(record, Item) and record.is_verbatim and record.id not in leaving
        if scope.admits(record.scope)
    ]
    words = {item.id: _words(item.text) for item in rest}
    common = _common_words([item for item in rest if item.role != "assistant"], words)
    common.update(term for name in index.corpus.speakers for term in terms(name))
    replies = {item.id: item for item in rest if item.role == "assistant"}
    having = _by_word({reply_id: words[reply_id] - common for reply_id in replies})
    found: dict[str, Item] = {}
    for item in by_user:
        own = _words(item.text) - common
        found |= {r.id: r for r in _direct_replies(index, item) if own & words.get(r.id, set())}
        repeating = (replies[reply_id] for reply_id in _repeating(item.text, having))
        found |= {reply.id: reply for reply in repeating if _is_later(reply, item)}
    return list(found.values())


def repeats(reply: str, texts: Iterable[str]) -> bool:
    """Tell whether a reply repeats a PIN-like word from `texts`, or most of a clause."""
    having = _by_word({"reply": _words(reply)})
    return any(any(_repeating(text, having)) for text in texts)


def _by_word(words: dict[str, set[str]]) -> dict[str, list[str]]:
    having: defaultdict[str, list[str]] = defaultdict(list)
    for reply_id, own in words.items():
        for word in own:
            having[word].append(reply_id)
    return having


def _words(text: str) -> set[str]:
    return {word for word in content_words(text) - _FILLER if not _ONE_CHARACTER.fullmatch(word)}


def _common_words(said: list[Item], words: dict[str, set[str]]) -> set[str]:
    counts = Counter(word for item in said for word in words[item.id])
    threshold = max(_COMMON_FROM, _COMMON_SHARE * len(said))
    return {word for word, count in counts.items() if count >= threshold}


def _direct_replies(index: Index, item: Item) -> Iterator[Item]:
    row = index.corpus.after.values[index.rows[item.id]]
    while row >= 0 and (reply := index.corpus.item(row)).role == "assistant":
        yield reply
        row = index.corpus.after.values[row]


def _repeating(text: str, having: dict[str, list[str]]) -> Iterator[str]:
    """Yield the ids of the replies that hold a code of `text`, or most of one of its clauses."""
    for sentence in sentences(text):
        for clause in {sentence, *_CLAUSE_END.split(sentence)}:
            words = _words(clause)
            shared = Counter(reply_id for word in words for reply_id in having.get(word, ()))
            needed = max(_FEWEST_SHARED, _REPEATED_SHARE * len(words))
            yield from (reply_id for reply_id, count in shared.items() if count >= needed)
            yield from (i for word in words if _CODE.match(word) for i in having.get(word, ()))


def _is_later(reply: Item, item: Item) -> bool:
    if reply.resource_id == item.resource_id:
        return reply.position > item.position
    return reply.said_at >= item.said_at
