"""Items as columns that grow in place, so that one write never rebuilds them."""

from array import array
from bisect import bisect_left
from collections import Counter
from datetime import UTC, tzinfo

import numpy as np
from numpy.typing import NDArray

from langchain_memu.domain.records import Item
from langchain_memu.domain.times import local_day
from langchain_memu.ranking.cues import Traits, item_dates, split_questions, traits
from langchain_memu.ranking.speakers import label
from langchain_memu.ranking.terms import terms

Scores = NDArray[np.float32]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]

_ROW_BYTES = 300
_POSTING_BYTES = 9
_TERM_BYTES = 200
_LINES_OF_A_SPEAKER = 5


class Column:
    """A NumPy array that can be appended to in amortised constant time."""

    def __init__(self, dtype: str, width: int | None = None) -> None:
        self._buffer = np.empty((8,) if width is None else (8, width), dtype)
        self.values = self._buffer[:0]

    def append(self, value: object) -> None:
        """Add one row."""
        size = len(self.values)
        if size == len(self._buffer):
            self._buffer = np.empty((size + size // 4, *self._buffer.shape[1:]), self._buffer.dtype)
            self._buffer[:size] = self.values
        self._buffer[size] = value
        self.values = self._buffer[: size + 1]

    @property
    def nbytes(self) -> int:
        """The memory held."""
        return self._buffer.nbytes


class Corpus:
    """What ranking needs to know of each item. A removed item leaves an unused row behind."""

    def __init__(self) -> None:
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
        self.mentioned = Column("p", 2)
        """The first and last day that the item speaks of, or zeros."""
        self.latest = Column("p", 2)
        """The same for the last to end of the periods that it speaks of."""
        self.is_anniversary = Column("?")
        """Whether that is a day that comes round every year."""
        self.traits = Column("f", len(Traits._fields))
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
        self._items: list[Item | None] = []
        self._threads: dict[str, list[tuple[int, str, int]]] = {}
        self._given_names: set[str] = set()
        self._conversation_days: dict[tuple[str, int], int] = {}
        self._postings: dict[str, array[int]] = {}
        self._bytes = 0
        self._zone: tzinfo = UTC

    def __len__(self) -> int:
        return len(self._items)

    @property
    def nbytes(self) -> int:
        """An estimate of the memory held."""
        vectors = self.vectors.nbytes if self.vectors else 0
        return self._bytes + vectors + _TERM_BYTES * len(self._postings)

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

    def postings(self, term: str) -> tuple[Rows, Scores]:
        """Return the rows that have `term`, and how often: negative if only in questions."""
        pairs = np.array(self._postings.get(term, ()), np.intp).reshape(-1, 2)
        return pairs[:, 0], pairs[:, 1].astype(np.float32)

    def add(self, item: Item, vectors: Scores | None) -> int:
        """Append an item and return its row. Without vectors it can be listed but not ranked."""
        row = len(self._items)
        self._items.append(item)
        self.alive.append(True)
        self.said_at.append(item.said_at.timestamp())
        self._link(item, row)
        self._bytes += _ROW_BYTES + item.text.__sizeof__()
        if vectors is not None:
            self._add_features(item, row, vectors)
        return row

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
                if item and local_day(item.said_at, zone).toordinal() != day:
                    self._set_dates(item, row)

    def _set_dates(self, item: Item, row: int) -> None:
        said_on = local_day(item.said_at, self._zone)
        began = item.happened_at
        known = (began, item.happened_until or began) if began else None
        first, latest, self.is_anniversary.values[row] = item_dates(item.text, said_on, known)
        self.day.values[row] = said_on.toordinal()
        for column, period in ((self.mentioned, first), (self.latest, latest)):
            column.values[row] = [day.toordinal() for day in period] if period else 0

    def _add_features(self, item: Item, row: int, vectors: Scores) -> None:
        self.vectors = self.vectors or Column("f", vectors.shape[1])
        self.first_vector.append(len(self.vectors.values))
        self.windows.append(len(vectors))
        for vector in vectors:
            self.vectors.append(vector)
        key = (item.resource_id, item.said_at.toordinal())
        self.conversation_day.append(
            self._conversation_days.setdefault(key, len(self._conversation_days))
        )
        self.position.append(item.position)
        self.speaker.append(self._speaker_number(item))

        stated, asked = split_questions(item.text)
        self._index_terms(row, terms(stated), terms(asked))
        own = traits(stated, asked, by_assistant=item.role == "assistant")
        if not item.is_verbatim:
            # A fact repeats its source's words in the third person, and must not lose by that.
            own = own._replace(about_self=1)
            self.novelty.values[row] = 1
        self.traits.append(own)
        for column in (self.day, self.mentioned, self.latest, self.is_anniversary):
            column.append(0)
        self._set_dates(item, len(self.day.values) - 1)

    def _speaker_number(self, item: Item) -> int:
        if item.name:
            self._given_names.add(item.name)
        name = item.name or (label(item.text) if item.memory_type == "message" else None)
        return self.speakers.setdefault(name, len(self.speakers)) if name else -1

    def _index_terms(self, row: int, stated: list[str], asked: list[str]) -> None:
        counts, only_asked = Counter(stated + asked), set(asked).difference(stated)
        days, repeated = self.conversation_day.values.data, 0
        for term, count in counts.items():
            if (posting := self._postings.get(term)) is None:
                posting = self._postings[term] = array("i")
            else:
                repeated += days[posting[-2]] == days[row]
            posting.extend((row, -count if term in only_asked else count))
        self.wording.append(hash(frozenset(counts)))
        self.novelty.append((len(counts) - repeated) / max(len(counts), 1))
        self.length.append(counts.total())
        self._bytes += _POSTING_BYTES * len(counts)

    def _link(self, item: Item, row: int) -> None:
        thread = self._threads.setdefault(item.resource_id, [])
        self.before.append(-1)
        self.after.append(-1)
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
