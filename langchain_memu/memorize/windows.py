"""Dividing what a model has not yet read into prompts of bounded size."""

from langchain_memu.domain.records import Item
from langchain_memu.domain.scope import Filter
from langchain_memu.domain.text import count_tokens, windows
from langchain_memu.graphs import Update
from langchain_memu.memorize.state import Piece, State
from langchain_memu.runtime import Runtime
from langchain_memu.store import Index

_WINDOW_TOKENS = 3000
_PIECE_TOKENS = 2000
_PIECE_OVERHEAD_TOKENS = 25
# A conversation saved a turn at a time never repeats a call, so a later turn mends a failed one.
_CATCH_UP_MESSAGES = 8


def plan_windows(runtime: Runtime, state: State) -> Update:
    """Split the call's unread messages, and any unread ones just before, into prompts.

    The assistant's messages are never read for facts, or recalled memory that it repeats would
    be learned again.
    """
    index = runtime.store.index(Filter.exactly(state["scope"]), state["resource_ids"])
    planned: list[list[Piece]] = []
    used = 0
    with index.lock:
        for item in _unread(index, state["item_ids"]):
            texts, before = windows(item.text, _PIECE_TOKENS), _assistant_before(index, item)
            for number, text in enumerate(texts, 1):
                piece = Piece(item, text, number == len(texts), before if number == 1 else None)
                size = count_tokens(text + piece.before_text) + _PIECE_OVERHEAD_TOKENS
                is_next = planned and planned[-1][-1].item.resource_id == item.resource_id
                if not is_next or used + size > _WINDOW_TOKENS:
                    planned.append([])
                    used = 0
                planned[-1].append(piece)
                used += size
    return {"windows": planned, "done": 0, "failed": []}


def _unread(index: Index, item_ids: list[str]) -> list[Item]:
    items = {item.id: item for item_id in item_ids if (item := index.item(item_id))}
    for resource_id in {item.resource_id for item in items.values()}:
        recent = index.corpus.thread(resource_id)[-_CATCH_UP_MESSAGES:]
        items |= {item_id: index.corpus.item(row) for _, item_id, row in recent}
    unread = [item for item in items.values() if not item.extracted and item.role != "assistant"]
    order = {item.resource_id: n for n, item in reversed(list(enumerate(unread)))}
    return sorted(unread, key=lambda item: (order[item.resource_id], item.position))


def _assistant_before(index: Index, item: Item) -> Item | None:
    row = index.corpus.before.values[index.rows[item.id]]
    before = index.corpus.item(row) if row >= 0 else None
    return before if before and before.role == "assistant" else None
