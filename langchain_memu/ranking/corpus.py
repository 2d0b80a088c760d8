"""Items as columns that grow in place, so that one write never rebuilds them."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, tzinfo
from functools import partial

import numpy as np

from langchain_memu.domain.records import Item
from langchain_memu.domain.times import local_day
from langchain_memu.ranking import features
from langchain_memu.ranking.columns import Column, LazyColumn, LazyField, Mask, Scores
from langchain_memu.ranking.cues import DETAILS, Traits, split_questions, traits
from langchain_memu.ranking.postings import Postings
from langchain_memu.ranking.speakers import label
from langchain_memu.ranking.terms import terms

_ROW_BYTES = 300
_METADATA_KEY_BYTES = 40
_LINES_OF_A_SPEAKER = 5
_DATES = np.dtype([("first", "p", 2), ("latest", "p", 2), ("is_anniversary", "?")], align=True)


class Corpus:
    """What ranking needs to know of each item. A removed item leaves an unused row behind.

    Dates and details that were not stored with an item wait for a query that needs them.
    """

    def __init__(self) -> None:
        self._items: list[Item | None] = []
        self.alive = Column("?")
        self.said_at = Column("d")
        self.length = Column("f")
        self.before = Column("p")
        self.after = Column("p")
        """The rows of the neighbouring messages or passages, or -1."""
        self.position = Column("p")
        self.conversation_day = Column("p")
        """A number for each day of each resource, so that an endless chat still has parts."""
        self.novelty = Column("f")
        """The share of the row's terms that were not last used in the same conversation day."""
        self.day = Column("p")
        # Methods of this object would form a cycle, which keeps an evicted index in memory.
        self._dates = LazyColumn(_DATES, partial(_read_dates, self._items, self.day))
        self.mentioned = LazyField(self._dates, "first")
        """The first and last day that the item speaks of, or zeros."""
        self.latest = LazyField(self._dates, "latest")
        """The same for the last to end of the periods that it speaks of."""
        self.is_anniversary = LazyField(self._dates, "is_anniversary")
        """Whether that is a day that comes round every year."""
        self.traits = Column("f", len(Traits._fields))
        self.details = {
            name: LazyColumn("f", partial(_has_detail, self._items, name)) for name in DETAILS
        }
        """For each of `DETAILS`, 1 if the item gives one."""
        self.speaker = Column("p")
        """The speaker's number in `speakers`, or -1 if they have no name."""
        self.speakers: dict[str, int] = {}
        """Names that came with a message, and those that only label one, as "Ana:" does."""
        self.wording = Column("q")
        """The same for rows that have the same terms."""
        self.vectors: Column | None = None
        self.first_vector = Column("p")
        """Where the row's vectors start. Long text has one for each window."""
        self.windows = Column("f")
        """How many vectors the row has."""
        self.postings = Postings()
        self._threads: dict[str, list[tuple[int, str, int]]] = {}
        self._given_names: set[str] = set()
        self._conversation_days: dict[tuple[str, int], int] = {}
        self._bytes = 0
        self._zone: tzinfo = UTC

    def __len__(self) -> int:
        return len(self._items)

    @property
    def nbytes(self) -> int:
        """An estimate of the memory held."""
        vectors = self.vectors.nbytes if self.vectors else 0
        return self._bytes + vectors + self.postings.nbytes

    def item(self, row: int) -> Item:
        """Return the item in a live row."""
        item = self._items[row]
        assert item is not None
        return item

    def thread(self, resource_id: str) -> list[tuple[int, str, int]]:
        """Return the position, id and row of each verbatim item of a resource, in order."""
        return self._threads.get(resource_id, [])

    def speakers_among(self, rows: Mask) -> list[str]:
        """Return who speaks in `rows`. A label must recur, since "Note:" looks like one."""
        if not self.speakers:
            return []
        lines = np.bincount(self.speaker.values[rows] + 1, minlength=len(self.speakers) + 1)
        return [
            name
            for name, count in zip(self.speakers, lines[1:].tolist(), strict=True)
            if count >= (1 if name in self._given_names else _LINES_OF_A_SPEAKER)
        ]

    def add(self, item: Item, vectors: Scores | None) -> int:
        """Append an item and return its row. Without vectors it can be listed but not ranked."""
        return self.extend([item], [vectors])[0]

    def extend(self, items: Sequence[Item], vectors: Sequence[Scores | None]) -> range:
        """`add` several items, and return their rows."""
        rows = range(len(self), len(self) + len(items))
        self._items += items
        self.alive.extend([True] * len(items))
        self.said_at.extend([item.said_at.timestamp() for item in items])
        self.before.extend([-1] * len(items))
        self.after.extend([-1] * len(items))
        for row, item in zip(rows, items, strict=True):
            self._link(item, row)
            self._bytes += _ROW_BYTES + item.text.__sizeof__() + len(item.features)
            for value in item.metadata.values():
                self._bytes += _METADATA_KEY_BYTES + value.__sizeof__()
        if embedded := [one for one in vectors if one is not None]:
            self._add_vectors(embedded)
            self._add_features([i for i, v in zip(items, vectors, strict=True) if v is not None])
        return rows

    def replace(self, row: int, item: Item) -> None:
        """Swap in an item that differs in nothing that ranking reads."""
        self._items[row] = item

    def remove(self, row: int) -> None:
        """Mark a row as removed, and link its two neighbours."""
        item = self.item(row)
        self._items[row] = None
        self.alive.values[row] = False
        if item.is_verbatim:
            thread = self.thread(item.resource_id)
            del thread[bisect_left(thread, (item.position, item.id, row))]
            self._join(self.before.values[row], self.after.values[row])

    def count_days_in(self, zone: tzinfo) -> None:
        """Date the rows that are stamped in UTC by `zone`, now and from now on.

        It is not fixed at the start, because services in different zones can share a store.
        """
        if zone != self._zone:
            self._zone = zone
            for row, (item, day) in enumerate(zip(self._items, self.day.values, strict=False)):
                if item and (local := local_day(item.said_at, zone).toordinal()) != day:
                    self.day.values[row] = local
                    self._dates.invalidate(row)

    def _add_vectors(self, vectors: list[Scores]) -> None:
        self.vectors = self.vectors or Column("f", vectors[0].shape[1])
        windows = np.array([len(one) for one in vectors])
        self.first_vector.extend(len(self.vectors.values) + windows.cumsum() - windows)
        self.windows.extend(windows)
        self.vectors.extend(np.concatenate(vectors))

    def _add_features(self, items: list[Item]) -> None:
        days = self._conversation_days
        self.conversation_day.extend(
            [days.setdefault((i.resource_id, i.said_at.toordinal()), len(days)) for i in items]
        )
        local_days = [local_day(item.said_at, self._zone).toordinal() for item in items]
        self.day.extend(local_days)
        self.position.extend([item.position for item in items])
        self.speaker.extend([self._speaker_number(item) for item in items])
        is_undated = list(map(features.stored_as_undated, items, local_days))
        self._dates.extend(np.zeros(len(items), _DATES), is_undated)
        details, are_stored = features.stored_details(items)
        for column, given in zip(self.details.values(), details.T, strict=True):
            column.extend(given, are_stored)
        self._index_texts(items)

    def _speaker_number(self, item: Item) -> int:
        if item.name:
            self._given_names.add(item.name)
        name = item.name or (label(item.text) if item.memory_type == "message" else None)
        return self.speakers.setdefault(name, len(self.speakers)) if name else -1

    def _index_texts(self, items: list[Item]) -> None:
        stated, asked = zip(*(split_questions(item.text) for item in items), strict=True)
        added = self.postings.extend(
            list(map(terms, stated)),
            [terms(text) if text else [] for text in asked],
            self.conversation_day.values,
        )
        self.wording.extend(added.wording)
        self.length.extend(added.length)
        # A fact repeats its source's words in the third person, and must not lose by that.
        self.novelty.extend(np.where([item.is_verbatim for item in items], added.novelty, 1))
        self.traits.extend(list(map(_traits, items, stated, asked)))

    def _link(self, item: Item, row: int) -> None:
        thread = self._threads.setdefault(item.resource_id, [])
        if item.is_verbatim:
            place = bisect_left(thread, entry := (item.position, item.id, row))
            self._join(thread[place - 1][2] if place else -1, row)
            self._join(row, thread[place][2] if place < len(thread) else -1)
            thread.insert(place, entry)

    def _join(self, first: int, second: int) -> None:
        if first >= 0:
            self.after.values[first] = second
        if second >= 0:
            self.before.values[second] = first


def _traits(item: Item, stated: str, asked: str) -> Traits:
    own = traits(stated, asked, by_assistant=item.role == "assistant")
    return own if item.is_verbatim else own._replace(about_self=1)


def _has_detail(items: list[Item | None], name: str, row: int) -> bool:
    return (item := items[row]) is not None and DETAILS[name](item.text)


def _read_dates(items: list[Item | None], day: Column, row: int) -> features.Dates:
    item = items[row]
    return features.NO_DATES if item is None else features.dates(item, int(day.values[row]))
