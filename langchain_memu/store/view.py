"""What one scope sees of an index. Everything that callers receive is read through here."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np

from langchain_memu.ranking.corpus import Mask, Rows
from langchain_memu.ranking.selection import best
from langchain_memu.records import Item, Resource
from langchain_memu.scope import Filter
from langchain_memu.store.index import Index
from langchain_memu.text import clip, digest

Result = dict[str, Any]

_SUMMARY_ITEMS = 4
_SUMMARY_ITEM_TOKENS = 50
_CAPTION_TOKENS = 40
_EXCERPT_ITEM_TOKENS = 100


@contextmanager
def viewing(index: Index, scope: Filter, as_of: datetime | None = None) -> Iterator["View"]:
    """Hold `index` still and show what `scope` may see of it."""
    with index.lock:
        yield View(index, scope, as_of)


class View:
    """The items in a scope, and the summaries, captions and excerpts made from those alone."""

    def __init__(self, index: Index, scope: Filter, as_of: datetime | None) -> None:
        self.index = index
        self.corpus = index.corpus
        self._scope = scope
        self._as_of = as_of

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
        return visible

    def speakers(self) -> list[str]:
        """Return the names of those who speak here."""
        heard = np.bincount(
            self.corpus.speaker.values[self.visible] + 1, minlength=len(self.corpus.speakers) + 1
        )
        return [name for name, number in self.corpus.speakers.items() if heard[number + 1]]

    def item(self, row: int) -> Result:
        """Describe the item in `row`."""
        item = self.corpus.item(row)
        return {
            "id": item.id,
            "memory_type": item.memory_type,
            "summary": item.text,
            "speaker": item.speaker,
            "said_at": item.said_at.isoformat(),
            "happened_at": item.happened_at.isoformat() if item.happened_at else None,
            "message_ids": list(item.message_ids),
            "resource_id": item.resource_id,
            "categories": list(item.categories),
            "scope": dict(item.scope),
        }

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

    def category(self, name: str) -> Result:
        """Describe a category. Its summary quotes the few items that stand for it best."""
        rows, fits = (column.values for column in self.index.members[name])
        chosen = rows[best(fits, self.visible[rows], 3 * _SUMMARY_ITEMS)]
        items = [self.corpus.item(row) for row in chosen]
        quotes = list(dict.fromkeys(_quote(item, _SUMMARY_ITEM_TOKENS) for item in items))
        return {
            "id": digest("category", name),
            "name": name,
            "summary": "\n".join(quotes[:_SUMMARY_ITEMS]),
        }

    def resource(self, row: int) -> Result:
        """Describe the resource of the item in `row`, with an excerpt around that item."""
        corpus, item = self.corpus, self.corpus.item(row)
        resource = self.index.records.get(item.resource_id)
        thread = corpus.thread(item.resource_id)
        first = next((other for _, _, other in thread if self.visible[other]), row)
        around = [corpus.before.values[row], row, corpus.after.values[row]]
        said = [corpus.item(other) for other in around if other >= 0 and self.visible[other]]
        known = resource if isinstance(resource, Resource) else None
        return {
            "id": item.resource_id,
            "modality": known.modality if known else "conversation",
            "conversation_id": known.conversation_id if known else None,
            "url": known.url if known else None,
            "caption": _quote(corpus.item(first), _CAPTION_TOKENS),
            "excerpt": "\n".join(_quote(line, _EXCERPT_ITEM_TOKENS) for line in said),
            "said_at": item.said_at.isoformat(),
            "scope": dict(item.scope),
        }


def _quote(item: Item, tokens: int) -> str:
    text = " ".join(clip(item.text, tokens).split())
    return f"{item.speaker}: {text}" if item.memory_type == "message" else text
