"""Finding the assistant's replies that repeat what is being forgotten."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from langchain_memu.ranking.terms import terms
from langchain_memu.records import Item
from langchain_memu.scope import Filter
from langchain_memu.store.index import Index
from langchain_memu.text import sentences

_REPEATED_SHARE = 0.6
_FEWEST_SHARED = 2
_SUBJECT = frozenset(terms("user 用户"))
# A PIN, a phone number or a password gives the secret away alone. A year does not.
_CODE = re.compile(r"(?!(?:19|20)\d\d$)(?=.*\d).{4,}")


def telling_words(text: str) -> set[str]:
    """Return the terms of a text, less the word by which facts name an unnamed speaker."""
    return set(terms(text)) - _SUBJECT


def replies_repeating(index: Index, scope: Filter, items: Sequence[Item]) -> list[Item]:
    """Return the later replies that hold most of the words of a sentence of `items`, or a code.

    Only the assistant's messages are taken: what a user said again is theirs to forget.
    """
    told = [item for item in items if item.role != "assistant"]
    if not told:
        return []
    since = min(item.said_at for item in told)
    replies = [
        record
        for record in index.records.values()
        if isinstance(record, Item) and record.role == "assistant" and record.said_at >= since
        if scope.admits(record.scope)
    ]
    having: defaultdict[str, list[int]] = defaultdict(list)
    for number, reply in enumerate(replies):
        for term in set(terms(reply.text)):
            having[term].append(number)
    found: set[int] = set()
    for item in told:
        for sentence in sentences(item.text):
            words = telling_words(sentence)
            shared = Counter(number for word in words for number in having.get(word, ()))
            needed = max(_FEWEST_SHARED, _REPEATED_SHARE * len(words))
            hits = {number for number, count in shared.items() if count >= needed}
            hits.update(n for word in words if _CODE.match(word) for n in having.get(word, ()))
            found.update(number for number in hits if _is_later(replies[number], item))
    return [replies[number] for number in sorted(found)]


def _is_later(reply: Item, item: Item) -> bool:
    if reply.resource_id == item.resource_id:
        return reply.position > item.position
    return reply.said_at >= item.said_at
