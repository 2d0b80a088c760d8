"""Removing the messages that a regenerated reply or an edited message has left behind.

A message that is missing from a thread may only have been summarised or trimmed. So each turn is
stored with the id of its LangGraph checkpoint, and those ids grow with time: what was stored after
the point at which a run took up the thread belongs to another branch.
"""

import logging

from langchain_memu.domain.records import Item
from langchain_memu.domain.requests import Branch, MemorizeRequest
from langchain_memu.domain.scope import Filter
from langchain_memu.forget.derived import DerivedRecords, remove_late_arrivals
from langchain_memu.runtime import Runtime
from langchain_memu.store import Index


def discard_other_branches(runtime: Runtime, asked: MemorizeRequest, branch: Branch) -> None:
    """Remove what a turn replaces, given the request that would store its user messages."""
    store, scope = runtime.store, asked.scope
    for source in asked.sources:
        resource_id = source.resource(scope).id
        sent = {message.id: message.digest for message in source.messages}
        with store.writing(scope):
            index = store.index(Filter.exactly(scope), [resource_id])
            with index.lock:
                left = _left_behind(index, resource_id, sent, asked.checkpoint, branch)
                derived = DerivedRecords.of_changing(index, left)
            store.commit(derived.put(store), [*derived.delete, *left])
            remove_late_arrivals(store, scope, left)
        if left:
            logging.getLogger("langchain_memu").info(
                "Removed %d messages that a fork of their thread left behind.", len(left)
            )


def _left_behind(
    index: Index, resource_id: str, sent: dict[str | None, str], now: str, branch: Branch
) -> list[Item]:
    thread = (index.corpus.item(row) for _, _, row in index.corpus.thread(resource_id))
    stored = [item for item in thread if item.checkpoint and item.checkpoint < now]
    resent = [item for item in stored if item.message_ids[0] in sent]
    edited = [item for item in resent if item.digest != sent[item.message_ids[0]]]
    since = branch.since if resent or not branch.is_nested else None

    def is_later(item: Item) -> bool:
        is_after_fork = since is not None and item.checkpoint > since
        return is_after_fork or any(item.checkpoint >= one.checkpoint for one in edited)

    def is_pinned(item: Item) -> bool:
        return any(one.pinned for one in (item, *index.facts.find("source", item.id).values()))

    absent = (item for item in stored if branch.message_ids.isdisjoint(item.message_ids))
    return [item for item in (*edited, *filter(is_later, absent)) if not is_pinned(item)]
