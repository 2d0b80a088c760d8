"""Dividing what a model is to read into prompts that fit the budget."""

from collections.abc import Iterator

from tqdm.auto import tqdm

from langchain_memu.domain.records import Item
from langchain_memu.domain.scope import Filter, across_sessions
from langchain_memu.domain.text import clip, count_tokens, windows
from langchain_memu.forget.expired import remove_expired
from langchain_memu.graphs import Update
from langchain_memu.memorize.extract import entries_for, room_for_messages
from langchain_memu.memorize.state import Excerpt, Piece, State, Window
from langchain_memu.memorize.unread import full_batch, replied_to, to_consolidate, unread_near
from langchain_memu.models.budget import tokens_of
from langchain_memu.runtime import Runtime
from langchain_memu.store import Index

# Shares of a prompt's room. What a window leaves is for its background.
_WINDOW_SHARE = 0.85
_PIECE_SHARE = 0.6
# A short answer, such as "the second one", needs more of what it answers.
_SHORT_ANSWER_TOKENS = 12
_QUESTION_SHARE, _LONG_QUESTION_SHARE = 0.04, 0.14


def plan_windows(runtime: Runtime, state: State) -> Update:
    """Plan the reading of a call's messages, unless they wait for a batch to fill."""
    scope, item_ids, request = state["scope"], state["item_ids"], state.get("request")
    turns = runtime.memorize_config.batch_turns if request else 1
    if turns > 1:
        index = runtime.store.index(Filter.exactly(across_sessions(scope)))
    else:
        index = runtime.store.index(Filter.exactly(scope), state["resource_ids"])
    with index.lock:
        items = (
            full_batch(index, scope, item_ids, turns) if turns > 1 else unread_near(index, item_ids)
        )
        planned = _windows(runtime, index, items)
    return _plan(planned, progress=bool(request and request.progress) and len(planned) > 1)


def plan_consolidation(runtime: Runtime, state: State) -> Update:
    """Plan the reading of a whole scope, oldest conversation first."""
    request = state["consolidation"]
    remove_expired(runtime, request.scope)
    index = runtime.store.index(request.scope)
    with index.lock:
        items = to_consolidate(index, request.scope, again=request.again)
        planned = _windows(runtime, index, items, again=request.again)
    return _plan(planned, progress=request.progress and bool(planned))


def _plan(planned: list[Window], *, progress: bool) -> Update:
    bar = tqdm(total=len(planned), desc="Reading", unit="prompt", disable=not progress)
    return {"windows": planned, "done": 0, "failed": [], "failures_in_a_row": 0, "progress": bar}


def _windows(
    runtime: Runtime, index: Index, items: list[Item], *, again: bool = False
) -> list[Window]:
    def place(item: Item) -> tuple[object, ...]:
        return tuple(across_sessions(item.scope).items()), first[item.resource_id], item.position

    first = {item.resource_id: n for n, item in reversed(list(enumerate(items)))}
    planned: list[Window] = []
    room, used = room_for_messages(runtime), 0
    for item in sorted(items, key=place):
        for piece in _pieces(index, item, room):
            size = tokens_of(entries_for(runtime, piece, number=999, conversation=999))
            is_same_group = planned and planned[-1].group == across_sessions(item.scope)
            if not is_same_group or used + size > _WINDOW_SHARE * room:
                planned.append(Window([], again))
                used = 0
            planned[-1].pieces.append(piece)
            used += size
    return planned


def _pieces(index: Index, item: Item, room: int) -> Iterator[Piece]:
    # JSON's escapes make code and quoted text longer in a prompt than they are.
    escaping = tokens_of(item.text) / (count_tokens(item.text) + 2)
    texts = windows(item.text, int(_PIECE_SHARE * room / max(escaping, 1)))
    before = None
    if question := replied_to(index, item):
        is_short = count_tokens(item.text) <= _SHORT_ANSWER_TOKENS
        tokens = int(room * (_LONG_QUESTION_SHARE if is_short else _QUESTION_SHARE))
        before = Excerpt(question, clip(question.text[::-1], tokens)[::-1])
    for number, text in enumerate(texts, 1):
        yield Piece(item, text, number == len(texts), before if number == 1 else None)
