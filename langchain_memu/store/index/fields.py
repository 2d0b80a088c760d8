"""Which rows a filter admits, and which have expired."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from langchain_memu.domain.expiry import Expiry
from langchain_memu.domain.filters import METADATA, Compared, Condition, Joined, Typed
from langchain_memu.domain.metadata import Value
from langchain_memu.domain.records import Item, Record, Resource
from langchain_memu.ranking.columns import Column, Mask
from langchain_memu.ranking.corpus import Corpus

_CACHED_FIELDS = 16
_VALUE_BYTES = 200


class _Encoded:
    """A field as a number for each row, so that a condition is tested once for each value."""

    def __init__(self) -> None:
        self.numbers: dict[tuple[Typed, ...], int] = {}
        self.column = Column("p")


class Fields:
    """What filters read of each row. A field is encoded when a filter first names it."""

    def __init__(self, corpus: Corpus, records: Mapping[str, Record]) -> None:
        self._corpus, self._records = corpus, records
        self._encoded: dict[str, _Encoded] = {}
        self._expires_at = Column("d")
        """Not a number for a row that has no deadline of its own."""
        self._has_deadlines = False

    @property
    def nbytes(self) -> int:
        """An estimate of the memory held."""
        encoded = list(self._encoded.values())
        return sum(one.column.nbytes + _VALUE_BYTES * len(one.numbers) for one in encoded)

    def extend(self, items: list[Item]) -> None:
        """Take note of the rows that were added to the corpus."""
        deadlines = [item.expires_at for item in items]
        self._expires_at.extend([at.timestamp() if at else np.nan for at in deadlines])
        self._has_deadlines |= any(deadlines)

    def expired(self, expiry: Expiry) -> list[int]:
        """Return the rows for which `Expiry.has_expired` holds."""
        if not (self._has_deadlines or expiry.retention):
            return []
        own = self._expires_at.values
        is_over = own <= expiry.now.timestamp()
        if expiry.retention:
            oldest = expiry.now.timestamp() - expiry.retention.total_seconds()
            is_over |= np.isnan(own) & (self._corpus.said_at.values <= oldest)
        rows: list[int] = np.flatnonzero(is_over & self._corpus.alive.values).tolist()
        return rows

    def matching(self, condition: Condition) -> Mask:
        """Return which rows meet a condition."""
        if isinstance(condition, Joined):
            join = np.logical_and if condition.needs_all else np.logical_or
            return reduce(join, map(self.matching, condition.conditions))
        if isinstance(condition, Compared) and condition.field == "said_at":
            in_period: Mask = condition.compare(self._corpus.said_at.values, condition.bound.value)
            return in_period
        encoded = self._up_to_date(condition.field)
        return np.fromiter(map(condition.holds_for, encoded.numbers), bool)[encoded.column.values]

    def _up_to_date(self, field: str) -> _Encoded:
        encoded = self._encoded[field] = self._encoded.pop(field, _Encoded())
        if len(self._encoded) > _CACHED_FIELDS:
            del self._encoded[next(iter(self._encoded))]
        corpus, numbers = self._corpus, encoded.numbers
        found = (
            self._values(corpus.item(row), field) if corpus.alive.values[row] else []
            for row in range(len(encoded.column.values), len(corpus))
        )
        typed = (tuple(map(Typed.of, values)) for values in found)
        encoded.column.extend([numbers.setdefault(values, len(numbers)) for values in typed])
        return encoded

    def _values(self, item: Item, field: str) -> list[Value]:
        if field.startswith(METADATA):
            return [item.metadata.get(field.removeprefix(METADATA))]
        if field == "category":
            return list(item.categories)
        if field == "conversation_id":
            resource = self._records.get(item.resource_id)
            return [resource.conversation_id] if isinstance(resource, Resource) else []
        return [item.speaker if field == "speaker" else item.memory_type]
