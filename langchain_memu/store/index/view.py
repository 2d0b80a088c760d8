"""What one scope sees of an index. Everything that callers receive is read through here."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property

import numpy as np

from langchain_memu.domain.records import Item, Resource, Written
from langchain_memu.domain.results import CategoryResult, ItemResult, ResourceResult
from langchain_memu.domain.scope import Filter
from langchain_memu.domain.text import clip, digest
from langchain_memu.ranking.corpus import Mask, Rows
from langchain_memu.ranking.signals import best
from langchain_memu.store.index.index import Index

SUMMARY_TOKENS = 200
CAPTION_TOKENS = 50
_SUMMARY_ITEMS = 4
_SUMMARY_ITEM_TOKENS = 50
_EXCERPT_ITEM_TOKENS = 100


@contextmanager
def viewing(index: Index, scope: Filter, as_of: datetime | None = None) -> Iterator["View"]:
    """Lock `index`, and show what `scope` may see of it."""
    with index.lock:
        yield View(index, scope, as_of)


class View:
    """The items in a scope, and the summaries, captions and excerpts made from those alone."""

    def __init__(self, index: Index, scope: Filter, as_of: datetime | None) -> None:
        self.index = index
        self.corpus = index.corpus
        self._scope = scope
        self._as_of = as_of
        self._size = len(index.corpus), len(index.rows)
        self.timeline = index.facts.timeline(scope, as_of)

    @property
    def is_current(self) -> bool:
        """Whether no item was added, changed or removed since. An index never reuses a row."""
        return self._size == (len(self.corpus), len(self.index.rows))

    @cached_property
    def visible(self) -> Mask:
        """Which rows may be returned."""
        index = self.index
        visible: Mask = self.corpus.alive.values.copy()
        admitted = np.array([self._scope.admits(scope) for scope in index.scopes], bool)
        if not admitted.all():
            visible &= admitted[index.scope_of.values]
        if self._as_of is not None:
            visible &= self.corpus.said_at.values <= self._as_of.timestamp()
        visible[self.rows_of(self.timeline.hidden)] = False
        return visible

    @cached_property
    def outdated(self) -> Mask:
        """Which rows are messages that a superseded fact was taken from."""
        outdated = np.zeros(len(self.corpus), bool)
        outdated[self.rows_of(self.timeline.outdated)] = True
        return outdated

    def rows_of(self, ids: Iterable[str]) -> list[int]:
        """Return the rows of those of the items that the index has."""
        return [self.index.rows[item_id] for item_id in ids if item_id in self.index.rows]

    def mentions(self, row: int) -> list[Item]:
        """Return each time that the fact in `row` was said, or else just the item."""
        item = self.corpus.item(row)
        version = self.timeline.versions.get(item.id)
        return version.mentions if version else [item]

    def item(self, row: int) -> ItemResult:
        """Describe the item in `row`."""
        item, mentions = self.corpus.item(row), self.mentions(row)
        version = self.timeline.versions.get(item.id)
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
        )

    @cached_property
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

    def category(self, name: str) -> CategoryResult:
        """Describe a category, by a model's summaries if any is wholly inside the scope."""
        written = [
            summary.written
            for summary in self.index.summaries.values()
            if summary.name == name and self._scope.admits(summary.scope)
        ]
        texts = [w.text for w in sorted(written, key=lambda w: w.said_at) if self._is_known(w)]
        summary = clip("\n".join(reversed(texts)), 2 * SUMMARY_TOKENS) or self._quotes(name)
        return CategoryResult(id=digest("category", name), name=name, summary=summary)

    def _is_known(self, written: Written) -> bool:
        return self._as_of is None or written.said_at <= self._as_of

    def _quotes(self, name: str) -> str:
        """Summarise a category by quoting the few items that stand for it best."""
        rows, fits = (column.values for column in self.index.members[name])
        shown = self.visible[rows]
        current = shown & ~self.outdated[rows]
        # Small talk and replies fit below zero, and are quoted only for want of anything else.
        among = next((mask for mask in (current & (fits > 0), current) if mask.any()), shown)
        quotes: dict[str, None] = {}
        for row in rows[best(fits, among, 3 * _SUMMARY_ITEMS)]:
            quotes[self._quote(row, _SUMMARY_ITEM_TOKENS)] = None
            if len(quotes) == _SUMMARY_ITEMS:
                break
        return "\n".join(quotes)

    def resource(self, row: int) -> ResourceResult:
        """Describe the resource of the item in `row`, with an excerpt around that item."""
        corpus, item = self.corpus, self.corpus.item(row)
        resource = self.index.records.get(item.resource_id)
        if not isinstance(resource, Resource):  # Another process is forgetting it.
            resource = Resource(id=item.resource_id, scope=item.scope, modality="conversation")
        centre = next(iter(self.rows_of(item.sources)), row)
        around = [corpus.before.values[centre], centre, corpus.after.values[centre]]
        if resource.caption and self._is_known(resource.caption):
            caption = resource.caption.text
        else:
            thread = corpus.thread(resource.id)
            first = next((other for _, _, other in thread if self.visible[other]), row)
            caption = self._quote(first, CAPTION_TOKENS)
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

    def _quote(self, row: int, tokens: int) -> str:
        item = self.corpus.item(row)
        text = " ".join(clip(item.text, tokens).split()) + " (outdated)" * bool(self.outdated[row])
        return f"{item.speaker}: {text}" if item.memory_type == "message" else text
