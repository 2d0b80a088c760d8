"""When items expire: at their own `expires_at`, or else at the end of the retention period."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from langchain_memu.domain.records import Item

NEVER = datetime(9998, 1, 1, tzinfo=UTC)
"""The last time that can be stored."""


@dataclass(frozen=True)
class Expiry:
    """The present, and the service's retention period. `as_of` changes neither."""

    now: datetime
    retention: timedelta | None = None

    def deadline(self, said_at: datetime, expires_at: datetime | None) -> datetime | None:
        """Return when something expires, or `None` if it never does."""
        if expires_at or self.retention is None:
            return expires_at
        # A client may date its message in the future.
        return min(said_at, self.now, NEVER - self.retention) + self.retention

    def earliest(self, items: Iterable[Item]) -> datetime | None:
        """Return the deadline of what is derived from some items."""
        deadlines = (self.deadline(item.said_at, item.expires_at) for item in items)
        return min(filter(None, deadlines), default=None)

    def has_passed(self, deadline: datetime | None) -> bool:
        """Tell whether what has this deadline has expired."""
        return deadline is not None and deadline <= self.now

    def has_expired(self, item: Item) -> bool:
        """Tell whether an item's own time is up."""
        return self.has_passed(self.earliest([item]))
