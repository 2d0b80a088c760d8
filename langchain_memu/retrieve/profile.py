"""The profile: the standing instructions, constraints, identity and preferences of one user."""

from functools import partial
from typing import Any

import numpy as np

from langchain_memu.domain.requests import RetrieveRequest
from langchain_memu.domain.results import ItemResult, ProfileKind
from langchain_memu.domain.scope import Filter
from langchain_memu.domain.text import clip, count_tokens
from langchain_memu.ranking.columns import Mask, Scores
from langchain_memu.ranking.statements import LASTING
from langchain_memu.retrieve.listing import Page
from langchain_memu.runtime import Runtime
from langchain_memu.store import View

_KINDS: tuple[ProfileKind, ...] = ("instruction", "constraint", "identity", "preference")
# What an entry of each kind is worth to a request of which nothing is known.
_WORTH = np.array([0.06, 0.05, 0.008, 0.005], np.float32)
_LONGEST_ENTRY_TOKENS = 100
_DATE_TOKENS = 4


class Profile:
    """Which rows of a view are in the profile. Use it while the view's index is locked."""

    def __init__(self, view: View) -> None:
        self._view, self._pinned = view, view.pinned
        self._kinds, self.is_entry = view.cached("profile", partial(_kinds_and_entries, view))

    def ranked(self) -> list[tuple[int, float]]:
        """Return each row that is pinned or an entry, with its worth, most valuable first."""
        return self._view.cached("ranked profile", self._rank)

    def _rank(self) -> list[tuple[int, float]]:
        rows = np.flatnonzero(self.is_entry | self._pinned)
        worth: Scores = np.where(self._pinned[rows], np.float32(1), self._kinds[rows] @ _WORTH)
        order = np.lexsort((-self._view.corpus.said_at.values[rows], -worth.round(3)))
        return list(zip(rows[order].tolist(), worth[order].tolist(), strict=True))

    def listed(self) -> list[int]:
        """Return the entries: pinned ones, then by kind, and newest first within a kind."""
        return self._view.cached("listed profile", self._list)

    def _list(self) -> list[int]:
        rows = np.flatnonzero(self.is_entry)
        kinds = np.array([_KINDS.index(self._kind(row)) for row in rows.tolist()], int)
        order = np.lexsort((-self._view.corpus.said_at.values[rows], kinds, ~self._pinned[rows]))
        listed: list[int] = rows[order].tolist()
        return listed

    def describe(
        self,
        row: int,
        quote: str | None = None,
        *,
        is_own_words: bool = True,
        is_own_memory: bool = True,
        **more: Any,
    ) -> ItemResult:
        """Describe any item with its pin, its words for a prompt, and any kind that it has."""
        view, pinned = self._view, is_own_memory and bool(self._pinned[row])
        statement, main = view.statements.of(row), view.statements.main_part.values[row]
        kind = self._kind(row) if self.is_entry[row] and is_own_words and is_own_memory else None
        if pinned and (kind != "instruction" or statement.is_all_parts):
            quote = statement.text
        elif kind == "instruction" or (kind and quote is None):
            quote = clip(statement.lasting_quote, _LONGEST_ENTRY_TOKENS)
        return view.item(
            row,
            kind=kind,
            pinned=pinned,
            quote=quote or statement.text,
            position=view.corpus.item(row).position,
            subject=int(view.statements.parts.main_subject.values[main]),
            **more,
        )

    def in_thread(self, request: RetrieveRequest) -> Mask:
        """Which rows are messages that the caller's model has in its conversation anyway.

        A host may trim a long thread, so the profile leaves out only what was said a moment ago.
        """
        shown = np.zeros_like(self.is_entry)
        recent = {request.query, *(message.text for message in request.recent)}
        for text in {request.query, *(message.text for message in request.earlier)}:
            rows = self._view.statements.rows_saying(text)
            shown[rows] = True if text in recent else ~self.is_entry[rows]
        return shown & ~self._pinned

    def _kind(self, row: int) -> ProfileKind:
        instruction, *others = self._kinds[row].tolist()
        if instruction >= LASTING:
            return "instruction"
        return _KINDS[1 + others.index(max(others))] if any(others) else "identity"


def _kinds_and_entries(view: View) -> tuple[Scores, Mask]:
    """Return each row's probability of each kind, and whether it is an entry of the profile."""
    statements = view.statements
    own = statements.parts.probabilities.values[statements.main_part.values, : len(_KINDS)]
    kinds = np.where(view.pinned[:, None], own, view.kinds[:, : len(_KINDS)])
    # Once a model has read a message, its facts are in the profile and the message is not.
    is_lasting = np.maximum(kinds[:, 0], kinds[:, 1:].sum(axis=1)) >= LASTING
    is_lasting &= ~view.index.was_read.values
    return kinds, view.visible & view.is_users_own & (is_lasting | view.pinned)


def list_profile(runtime: Runtime, scope: Filter, page: slice = slice(None)) -> Page[ItemResult]:
    """List the profile's entries."""
    with runtime.viewing(scope) as view:
        profile = Profile(view)
        rows = profile.listed()
        return Page([profile.describe(row) for row in rows[page]], len(rows))


def profile_within(runtime: Runtime, request: RetrieveRequest, tokens: int) -> list[ItemResult]:
    """Return all that is pinned, and about `tokens` of the best of the profile, each said once."""
    found: dict[str | None, ItemResult] = {}
    options = request.options
    with runtime.viewing(request.scope, as_of=options.as_of, filter=options.filter) as view:
        profile = Profile(view)
        in_thread = profile.in_thread(request)
        for row, worth in profile.ranked():
            if tokens <= 0 and not view.pinned[row]:
                break
            signals = {"profile": worth} if options.config.explain else None
            if options.stable_profile or not in_thread[row]:
                entry = profile.describe(row, score=worth, signals=signals)
                if found.setdefault(entry.quote, entry) is entry and not entry.pinned:
                    tokens -= count_tokens(entry.quote or "") + _DATE_TOKENS
    return list(found.values())
