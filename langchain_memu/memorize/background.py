"""What a model is shown beside a window, so that it can tell who "she" is."""

import re
from collections.abc import Iterator
from itertools import chain, islice, zip_longest

import numpy as np

from langchain_memu.domain.records import Item
from langchain_memu.domain.scope import Filter, across_sessions
from langchain_memu.domain.text import clip
from langchain_memu.memorize.state import Excerpt, Window
from langchain_memu.ranking.statements import LASTING
from langchain_memu.ranking.terms import normalise
from langchain_memu.runtime import Runtime
from langchain_memu.store import Index, View

_POINTS_ELSEWHERE = re.compile(
    r"\b(?:s?he|hers?|him|his|they|them|theirs?|its?|there|that|those|same)\b|[他她它牠那]"
)
PEOPLE_AND_PETS = {"family", "children", "pets", "name"}
_FEW_MESSAGES, _MANY_MESSAGES = 2, 10
_PROFILE_ENTRIES = 12
_EXCERPT_TOKENS = 80


def background_of(runtime: Runtime, window: Window) -> list[Excerpt]:
    """Return earlier messages and profile entries, the most telling first.

    Most messages stand alone, and get only the two before them. One with a pronoun gets more, and
    the profile.
    """
    items = {piece.item.id: piece.item for piece in window.pieces}
    pointing = {p.item.id for p in window.pieces if _POINTS_ELSEWHERE.search(normalise(p.text))}
    scope = Filter.exactly(window.group)
    index = runtime.store.index(scope, list({item.resource_id for item in items.values()}))
    with index.lock:
        earlier = [
            list(islice(_before(index, i), _MANY_MESSAGES if i.id in pointing else _FEW_MESSAGES))
            for i in items.values()
        ]
    profile: list[Item] = []
    if any(items[item_id].role == "user" for item_id in pointing):
        with runtime.viewing(scope) as view:
            profile = _profile(view, window)
    nearest_first = chain.from_iterable(zip_longest(*earlier, profile))
    found = {item.id: item for item in nearest_first if item and item.id not in items}
    return [Excerpt(item, clip(item.text, _EXCERPT_TOKENS)) for item in found.values()]


def _before(index: Index, item: Item) -> Iterator[Item]:
    """Yield what the people in a conversation said before a message, latest first."""
    row = index.rows.get(item.id, -1) if item.memory_type == "message" else -1
    while row >= 0 and (row := index.corpus.before.values[row]) >= 0:
        if (earlier := index.corpus.item(row)).role != "assistant":
            yield earlier


def _profile(view: View, window: Window) -> list[Item]:
    """Return the current facts about the user, those on people and pets first, then the latest."""
    read = {piece.item.id for piece in window.pieces}
    until = max(piece.item.said_at for piece in window.pieces)
    lasting = view.visible & view.is_users_own & (view.kinds.sum(axis=1) >= LASTING)
    ranked = []
    for row in np.flatnonzero(lasting & view.index.is_fact.values).tolist():
        fact = view.corpus.item(row)
        is_known = fact.said_at <= until and read.isdisjoint(fact.sources)
        if is_known and across_sessions(fact.scope) == window.group:
            on_people = not PEOPLE_AND_PETS.isdisjoint(view.statements.of(row).main.subjects)
            ranked.append((on_people, fact.said_at, row))
    return [view.corpus.item(row) for *_, row in sorted(ranked, reverse=True)[:_PROFILE_ENTRIES]]
