"""What one scope sees of an index. Everything that callers receive is read through here."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, Generic, TypeVar

import numpy as np

from langchain_memu.domain.expiry import NEVER, Expiry
from langchain_memu.domain.filters import Condition
from langchain_memu.domain.records import Item, Resource, Summary, Written
from langchain_memu.domain.results import CategoryResult, ItemResult, ResourceResult
from langchain_memu.domain.scope import Filter
from langchain_memu.domain.text import clip, count_tokens, digest
from langchain_memu.ranking import features
from langchain_memu.ranking.columns import Mask, Rows, Scores
from langchain_memu.ranking.signals import best
from langchain_memu.ranking.statements import KINDS, LASTING
from langchain_memu.store.index.index import Index
from langchain_memu.store.index.statements import Statements

T = TypeVar("T")

SUMMARY_TOKENS = 200
CAPTION_TOKENS = 50
_SUMMARY_ITEMS = 4
_SUMMARY_CANDIDATES = 16
_CAPTION_CANDIDATES = 12
_SUMMARY_ITEM_TOKENS = 50
_EXCERPT_ITEM_TOKENS = 100


class _SharedProperty(Generic[T]):
    """A `cached_property` whose value later views of the same rows reuse."""

    def __init__(self, compute: Callable[["View"], T]) -> None:
        self._compute = compute

    def __get__(self, view: "View", owner: type) -> T:
        name = self._compute.__name__
        value = vars(view)[name] = view.cached(name, partial(self._compute, view))
        return value


class View:
    """The items in a scope, and the summaries, captions and excerpts made from those alone."""

    def __init__(
        self,
        index: Index,
        scope: Filter,
        expiry: Expiry,
        as_of: datetime | None = None,
        filter: Condition | None = None,
    ) -> None:
        """Hold the index's lock for as long as the view is used."""
        self.index = index
        self.corpus = index.corpus
        self._scope, self._expiry, self._as_of, self._filter = scope, expiry, as_of, filter
        self._version = index.version
        self.expired = index.expired(expiry)
        """The ids of the items, in any scope, that are in no read."""
        self._cache = index.view_cache((scope, as_of, filter, self.expired))
        self.timeline = index.facts.timeline(scope, as_of, self.expired)

    @property
    def is_current(self) -> bool:
        """Whether no item was added, changed or removed since."""
        return self._version == self.index.version

    def cached(self, key: object, compute: Callable[[], T]) -> T:
        """Compute a value once for views of the same rows, until an item changes. Do not modify it.

        It must not refer to the view or the index: that cycle would keep an evicted one in memory.
        """
        if key not in self._cache:
            self._cache[key] = compute()
        value: T = self._cache[key]
        return value

    @_SharedProperty
    def visible(self) -> Mask:
        """Which rows may be returned."""
        index = self.index
        visible: Mask = self.corpus.alive.values.copy()
        admitted = np.array([self._scope.admits(scope) for scope in index.scopes], bool)
        if not admitted.all():
            visible &= admitted[index.scope_of.values]
        if self._as_of is not None:
            visible &= self.corpus.said_at.values <= self._as_of.timestamp()
        if self._filter is not None:
            visible &= index.fields.matching(self._filter)
        visible[self.rows_of(chain(self.timeline.hidden, self.expired))] = False
        return visible

    @_SharedProperty
    def outdated(self) -> Mask:
        """Which rows are messages that a superseded fact was taken from."""
        outdated = np.zeros(len(self.corpus), bool)
        outdated[self.rows_of(self.timeline.outdated)] = True
        return outdated

    @cached_property
    def statements(self) -> Statements:
        """What every item states. The first use reads each of the user's messages."""
        self.index.statements.update()
        return self.index.statements

    @_SharedProperty
    def kinds(self) -> Scores:
        """Each row's probability of each of `KINDS`. A message yields to its own facts."""
        statements = self.statements
        main = statements.main_part.values
        kinds: Scores = statements.parts.probabilities.values[main, : len(KINDS)]
        sources = statements.source.values[self.visible]
        kinds[sources[sources >= 0]] = 0
        kinds[self.outdated] = 0
        return kinds

    @_SharedProperty
    def pinned(self) -> Mask:
        """Which visible rows are pinned."""
        return self._by_any_mention(self.statements.pinned.values) & self.visible

    @_SharedProperty
    def is_users_own(self) -> Mask:
        """Which rows the user said in their own words, or were given to `remember`."""
        return self._by_any_mention(self.statements.is_users_own.values)

    def _by_any_mention(self, flags: Mask) -> Mask:
        """Give a fact's flag to the mention that stands for it."""
        flags, rows = flags.copy(), self.index.rows
        for mention, first in self.timeline.stands_for.items():
            flags[rows[first]] |= flags[rows[mention]]
        return flags

    def rows_of(self, ids: Iterable[str]) -> list[int]:
        """Return the rows of those of the items that the index has."""
        return [self.index.rows[item_id] for item_id in ids if item_id in self.index.rows]

    def mentions(self, row: int) -> list[Item]:
        """Return each time that the fact in `row` was said, or else just the item."""
        item = self.corpus.item(row)
        version = self.timeline.versions.get(item.id)
        return version.mentions if version else [item]

    def item(self, row: int, **more: Any) -> ItemResult:
        """Describe the item in `row`. `more` sets the fields that depend on the read."""
        item, mentions = self.corpus.item(row), self.mentions(row)
        version = self.timeline.versions.get(item.id)
        deadline = self._expiry.deadline(item)
        return ItemResult(
            id=item.id,
            memory_type=item.memory_type,
            summary=item.text,
            speaker=item.speaker,
            said_at=item.said_at.isoformat(),
            happened_at=item.happened_at.isoformat() if item.happened_at else None,
            message_ids=list(dict.fromkeys(id_ for said in mentions for id_ in said.message_ids)),
            resource_id=item.resource_id,
            categories=list(item.categories),
            scope=dict(item.scope),
            reinforcement_count=version.count if version else 1,
            outdated=bool(version and version.successor) or item.id in self.timeline.outdated,
            metadata=dict(item.metadata),
            expires_at=deadline.isoformat() if deadline and deadline < NEVER else None,
            **more,
        )

    def earlier_texts(self, row: int) -> list[ItemResult]:
        """Describe the texts that edits of the item in `row` replaced, oldest first."""
        item = self.item(row)
        return [
            replace(item, id=edit.id, summary=edit.text, outdated=True, superseded_at=str(day))
            for edit in self.corpus.item(row).edits
            for day in [edit.replaced_at.date()]
        ]

    @_SharedProperty
    def category_rows(self) -> dict[str, Rows]:
        """The visible rows of each category that has any."""
        found = {name: rows.values for name, (rows, _) in sorted(self.index.members.items())}
        found = {name: rows[self.visible[rows]] for name, rows in found.items()}
        return {name: rows for name, rows in found.items() if len(rows)}

    def in_categories(self, names: Iterable[str]) -> Mask:
        """Which visible rows are in any of the categories."""
        mask = np.zeros_like(self.visible)
        for name in self.category_rows.keys() & names:
            mask[self.category_rows[name]] = True
        return mask

    def category(self, name: str, *, quoting: bool = True) -> CategoryResult:
        """Describe a category, by a model's summaries from inside the scope, or else by quoting."""
        stored = [
            summary
            for summary in self.index.summaries.values()
            if summary.name == name
            and self._scope.admits(summary.scope)
            and self._may_show(summary.written, "summary", summary.id)
        ]
        stored.sort(key=lambda summary: summary.written.said_at)
        summary = clip("\n".join(map(self._up_to_date, reversed(stored))), 2 * SUMMARY_TOKENS)
        if quoting and not summary:
            return self.cached(("category", name), lambda: _category(name, self._quotes(name)))
        return _category(name, summary)

    def facts_since(self, written: Written | None, by: str, key: str) -> list[Item]:
        """Return the visible facts of a "summary" or "resource" that came after its text.

        A text is deleted with any of its facts, so those that it covers are the first to arrive.
        """
        facts, covered = self.index.facts.find(by, key), written.fact_count if written else 0
        if len(facts) <= covered:
            return []
        later = sorted(facts.values(), key=lambda fact: (fact.arrival, fact.id))[covered:]
        return [fact for fact in later if self.visible[self.index.rows[fact.id]]]

    def _up_to_date(self, summary: Summary) -> str:
        """Follow a model's summary with the facts that it does not cover yet, latest first."""
        rows = self.rows_of(f.id for f in self.facts_since(summary.written, "summary", summary.id))
        quotes = (self._quote(row, _SUMMARY_ITEM_TOKENS) for row in reversed(rows))
        return "\n".join([summary.written.text, *islice(quotes, _SUMMARY_CANDIDATES)])

    def _may_show(self, written: Written, by: str, key: str) -> bool:
        """A model's text cannot be narrowed, so quotes stand in wherever it might say too much."""
        if self._filter or (self._expiry.retention and self.index.is_partial):
            return False
        if self._expiry.has_passed(written.expires_at):
            return False
        if self.expired and not self.expired.isdisjoint(self.index.facts.find(by, key)):
            return False
        return self._as_of is None or written.said_at <= self._as_of

    def _quotes(self, name: str) -> str:
        """Summarise a category by its most typical lasting statements, or else any items."""
        rows, fits = (column.values for column in self.index.members[name])
        shown = self.visible[rows]
        current = shown & ~self.outdated[rows]
        # Small talk and replies fit below zero, and are quoted only for want of anything else.
        among = next((mask for mask in (current & (fits > 0), current) if mask.any()), shown)
        typical = rows[best(fits, among, _SUMMARY_CANDIDATES)].tolist()
        quotes: dict[str, None] = {}
        # A message without stored features is slow to read, so no more are read than are quoted.
        has_lasting = any(map(self._is_lasting, typical))
        for row in filter(self._is_lasting, typical) if has_lasting else typical:
            quotes[self._quote(row, _SUMMARY_ITEM_TOKENS, lasting_part=True)] = None
            if len(quotes) == _SUMMARY_ITEMS:
                break
        return "\n".join(quotes)

    def _is_lasting(self, row: int) -> bool:
        if (item := self.corpus.item(row)).memory_type != "message":
            return True
        stored = features.stored_as_lasting(item)
        return self.index.statements.of(row).main.lasting >= LASTING if stored is None else stored

    def _caption_row(self, resource_id: str) -> int | None:
        """Choose a resource's first lasting statement, or else its first that is not filler."""
        thread = (row for _, _, row in self.corpus.thread(resource_id) if self.visible[row])
        opening = list(islice(thread, _CAPTION_CANDIDATES))
        by_user = (row for row in opening if self.corpus.item(row).role != "assistant")
        with_substance = (row for row in by_user if not self.index.statements.of(row).is_filler)
        return next(chain(filter(self._is_lasting, opening), with_substance, opening), None)

    def resource(self, row: int) -> ResourceResult:
        """Describe the resource of the item in `row`, with an excerpt around that item."""
        corpus, item = self.corpus, self.corpus.item(row)
        resource = self.index.records.get(item.resource_id)
        if not isinstance(resource, Resource):  # Another process is forgetting it.
            resource = Resource(id=item.resource_id, scope=item.scope, modality="conversation")
        centre = next(iter(self.rows_of(item.sources)), row)
        around = [corpus.before.values[centre], centre, corpus.after.values[centre]]
        if resource.caption and self._may_show(resource.caption, "resource", resource.id):
            caption = resource.caption.text
        else:
            first = self.cached(("caption", resource.id), partial(self._caption_row, resource.id))
            caption = self._quote(
                row if first is None else first, CAPTION_TOKENS, lasting_part=True
            )
        return ResourceResult(
            id=resource.id,
            modality=resource.modality,
            conversation_id=resource.conversation_id,
            url=resource.url,
            caption=caption,
            excerpt="\n".join(
                self._quote(other, _EXCERPT_ITEM_TOKENS)
                for other in around
                if other >= 0 and self.visible[other]
            ),
            said_at=item.said_at.isoformat(),
            scope=dict(item.scope),
        )

    def _quote(self, row: int, tokens: int, *, lasting_part: bool = False) -> str:
        item = self.corpus.item(row)
        is_cut = lasting_part and count_tokens(item.text) > tokens
        text = self.index.statements.of(row).lasting_quote if is_cut else item.text
        text = " ".join(clip(text, tokens).split()) + " (outdated)" * bool(self.outdated[row])
        return f"{item.speaker}: {text}" if item.memory_type == "message" else text


def _category(name: str, summary: str) -> CategoryResult:
    return CategoryResult(id=digest("category", name), name=name, summary=summary)
