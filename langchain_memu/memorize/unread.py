"""Choosing the messages and passages that a model is to read for facts.

What is unread is recorded on the stored items, so nothing waits in memory to be lost in a crash.
"""

from collections.abc import Iterable
from itertools import islice

from langchain_memu.domain.records import Item
from langchain_memu.domain.scope import Filter, Scope, across_sessions
from langchain_memu.ranking.small_talk import is_small_talk
from langchain_memu.store import Index

# A conversation saved a turn at a time never repeats a call, so a later turn mends a failed one.
_CATCH_UP_MESSAGES = 8
# Small talk is never marked as read, so a batch is looked for among several times its size.
_LOOKED_AT_PER_TURN = 16


def unread_near(index: Index, item_ids: list[str]) -> list[Item]:
    """Return the unread items among some, and among the last few of their conversations."""
    items = {item.id: item for item_id in item_ids if (item := index.item(item_id))}
    for resource_id in {item.resource_id for item in items.values()}:
        recent = index.corpus.thread(resource_id)[-_CATCH_UP_MESSAGES:]
        items |= {item_id: index.corpus.item(row) for _, item_id, row in recent}
    return _worth_reading(index, (item for item in items.values() if not item.extracted))


def full_batch(index: Index, scope: Scope, item_ids: list[str], turns: int) -> list[Item]:
    """Return what waits in all the conversations of a user and agent, once it is `turns` long.

    A document is not a turn, and does not wait. An older backlog is left to `consolidate`.
    """
    group, near = across_sessions(scope), unread_near(index, item_ids)
    in_group = (i for i in reversed(index.unread.values()) if across_sessions(i.scope) == group)
    latest = _worth_reading(index, islice(in_group, _LOOKED_AT_PER_TURN * turns))[: 2 * turns]
    waiting = list({item.id: item for item in (*reversed(latest), *near)}.values())
    if sum(item.memory_type == "message" for item in waiting) >= turns:
        return waiting
    return [item for item in near if item.memory_type == "passage"]


def to_consolidate(index: Index, scope: Filter, *, again: bool) -> list[Item]:
    """Return all that is unread in a scope, and with `again` all that can be read anew."""
    verbatim = (r for r in index.records.values() if isinstance(r, Item) and r.is_verbatim)
    wanted = [
        item
        for item in verbatim
        if scope.admits(item.scope) and (not item.extracted or (again and can_rebuild(index, item)))
    ]
    return _worth_reading(index, sorted(wanted, key=lambda item: item.said_at))


def can_rebuild(index: Index, item: Item) -> bool:
    """Tell whether a new reading of a message may replace its facts.

    It would undo an edit of one. And of a text that was stored twice, only the facts still know
    when it was first said.
    """
    facts = index.facts.find("source", item.id).values()
    return not any(fact.corrected or fact.said_at < item.said_at for fact in facts)


def replied_to(index: Index, item: Item) -> Item | None:
    """Return the assistant's message just before one, unless something between was forgotten."""
    row = index.corpus.before.values[index.rows[item.id]]
    before = index.corpus.item(row) if row >= 0 else None
    is_reply = before and before.role == "assistant" and before.position == item.position - 1
    return before if is_reply else None


def _worth_reading(index: Index, items: Iterable[Item]) -> list[Item]:
    """Leave out small talk, and the assistant, or recalled memory would be learned again."""

    def is_filler(item: Item) -> bool:
        before = replied_to(index, item)
        after = before.text if before else ""
        return item.memory_type == "message" and is_small_talk(item.text, after=after)

    return [item for item in items if item.role != "assistant" and not is_filler(item)]
