"""When items expire: at their own `expires_at`, or else at the end of the retention period."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TypedDict

from langchain_memu.domain.records import Item

NEVER = datetime(9998, 1, 1, tzinfo=UTC)
"""The last time that can be stored."""


class Lifetime(TypedDict):
    """The fields of an item that decide when it expires."""

    expires_at: datetime | None
    retained_since: datetime | None


def lifetime_of(item: Item) -> Lifetime:
    """Return an item's lifetime as it is stored."""
    return Lifetime(expires_at=item.expires_at, retained_since=item.retained_since)


def retention_start(item: Item) -> datetime | None:
    """Return when an item's retention period began, or `None` if its own deadline overrides it."""
    return item.retained_since or (None if item.expires_at else item.said_at)


@dataclass(frozen=True)
class Expiry:
    """The present, and the service's retention period. `as_of` changes neither."""

    now: datetime
    retention: timedelta | None = None

    def lifetime(self, said_at: datetime, expires_at: datetime | None) -> Lifetime:
        """Return the lifetime of a new item. It holds in a service with no retention period too."""
        if expires_at or self.retention is None:
            return Lifetime(expires_at=expires_at, retained_since=None)
        since = min(said_at, self.now)  # A client may date its message in the future.
        return Lifetime(expires_at=self._end(since), retained_since=since)

    def renewed(self, old: Item, said_at: datetime, expires_at: datetime | None) -> Lifetime:
        """Return the lifetime of an item that is stored again. Only `expires_at` can shorten it."""
        new = self.lifetime(said_at, expires_at)
        if expires_at or (new["expires_at"] or NEVER) >= (self.deadline(old) or NEVER):
            return new
        return lifetime_of(old)

    def inherited(self, items: Sequence[Item]) -> Lifetime:
        """Return the lifetime of what is derived from some items, which ends with the first."""
        deadline = min(filter(None, map(self.deadline, items)), default=None)
        since = min(filter(None, map(retention_start, items)), default=None)
        return Lifetime(expires_at=deadline, retained_since=deadline and since)

    def deadline(self, item: Item) -> datetime | None:
        """Return when an item expires, or `None` if it never does."""
        ends = (item.expires_at, self._end(retention_start(item)))
        return min(filter(None, ends), default=None)

    def has_passed(self, deadline: datetime | None) -> bool:
        """Tell whether what has this deadline has expired."""
        return deadline is not None and deadline <= self.now

    def has_expired(self, item: Item) -> bool:
        """Tell whether an item's own time is up."""
        return self.has_passed(self.deadline(item))

    def _end(self, since: datetime | None) -> datetime | None:
        if since is None or self.retention is None:
            return None
        return min(since, NEVER - self.retention) + self.retention
