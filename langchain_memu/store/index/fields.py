"""Which rows a filter admits, and which have expired."""

from collections.abc import Mapping
from datetime import datetime
from functools import reduce

import numpy as np

from langchain_memu.domain.expiry import Expiry, retention_start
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
        self._retained_since = Column("d")
        self._has_deadlines = False

    @property
    def nbytes(self) -> int:
        """An estimate of the memory held."""
        encoded = list(self._encoded.values())
        return sum(one.column.nbytes + _VALUE_BYTES * len(one.numbers) for one in encoded)

    def extend(self, items: list[Item]) -> None:
        """Take note of the rows that were added to the corpus."""
        self._expires_at.extend([_seconds(item.expires_at) for item in items])
        self._retained_since.extend([_seconds(retention_start(item)) for item in items])
        self._has_deadlines |= any(item.expires_at for item in items)

    def expired(self, expiry: Expiry) -> list[int]:
        """Return the rows for which `Expiry.has_expired` holds."""
        if not (self._has_deadlines or expiry.retention):
            return []
        is_over = self._expires_at.values <= expiry.now.timestamp()
        if expiry.retention:
            oldest = expiry.now.timestamp() - expiry.retention.total_seconds()
            is_over |= self._retained_since.values <= oldest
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
        if condition.field.startswith(METADATA):
            # A fact holds words of each item that it was made from, so each of them must pass.
            passed = (
                all(condition.holds_for((one,)) for one in values) for values in encoded.numbers
            )
        else:
            passed = (condition.holds_for(values) for values in encoded.numbers)
        return np.fromiter(passed, bool)[encoded.column.values]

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
            key = field.removeprefix(METADATA)
            return item.other_metadata.get(key) or [item.metadata.get(key)]
        if field == "category":
            return list(item.categories)
        if field == "conversation_id":
            resource = self._records.get(item.resource_id)
            return [resource.conversation_id] if isinstance(resource, Resource) else []
        return [item.speaker if field == "speaker" else item.memory_type]


def _seconds(moment: datetime | None) -> float:
    return moment.timestamp() if moment else np.inf
