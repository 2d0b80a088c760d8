"""The settings, models and store of one service, which every node is given."""

import logging
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta, tzinfo
from typing import Generic, Protocol, TypeVar

from pydantic import BaseModel

from langchain_memu.domain.config import MemorizeConfig, RetrieveConfig
from langchain_memu.domain.errors import StoreError
from langchain_memu.domain.expiry import Expiry
from langchain_memu.domain.filters import Condition
from langchain_memu.domain.redaction import Redactor
from langchain_memu.domain.results import ItemResult, Layers
from langchain_memu.domain.scope import Filter, ScopeRules
from langchain_memu.domain.times import parse_time
from langchain_memu.identity import Identity
from langchain_memu.models.budget import room_for_data
from langchain_memu.models.chat import Chat
from langchain_memu.models.prompts import Prompts
from langchain_memu.store import Index, Store, View

Found = TypeVar("Found")
Decision = TypeVar("Decision")


@dataclass(frozen=True)
class Hook(Generic[Found, Decision]):
    """A user's ranker, reranker or judge, and a typed way to call it with a query and results."""

    given: object
    call: Callable[[str, Found], Decision]


ItemRanker = Hook[Sequence[ItemResult], list[str]]
"""Returns the ids of the items to keep, best first."""
SufficiencyJudge = Hook[Layers, bool | str | None]


class RerankerError(Exception):
    """A reranker failed in a way that a retrieval can go on without."""


class PendingWrites(Protocol):
    """Writes that were accepted and are not yet in the store."""

    def wait(self) -> object:
        """Return when they are."""


def log_warnings(warnings: Iterable[str]) -> None:
    """Log the warnings of a call whose caller does not receive them."""
    for warning in warnings:
        logging.getLogger("langchain_memu").warning("%s", warning)


@dataclass(repr=False, eq=False)
class Runtime:
    """The parts of one service."""

    scopes: ScopeRules
    identity: Identity
    chat: Chat | None
    prompts: Prompts
    redactor: Redactor
    reranker: ItemRanker | None
    ranker: ItemRanker | None
    judge: SufficiencyJudge | None
    retrieve_config: RetrieveConfig
    memorize_config: MemorizeConfig
    clock: Callable[[], datetime]
    zone: tzinfo
    pending: weakref.WeakSet[PendingWrites] = field(default_factory=weakref.WeakSet, init=False)
    _store: Store | None = field(default=None, init=False)
    _release: Callable[[], object] = field(default_factory=lambda: lambda: None, init=False)

    @property
    def store(self) -> Store:
        """The store, unless the service was closed."""
        if self._store is None:
            raise StoreError("This MemoryService is closed. Create a new one.")
        return self._store

    @property
    def extracts(self) -> bool:
        """Whether `memorize` has a model add facts."""
        return self.chat is not None and self.memorize_config.extract is not False

    def room_for_data(self, instructions: str, reply_type: type[BaseModel]) -> int:
        """Return the tokens that a prompt has for its data, under the service's own budget."""
        return room_for_data(self.retrieve_config.llm_budget_tokens, instructions, reply_type)

    def set_store(self, store: Store | None) -> None:
        """Finish pending writes, take over a reference to `store`, and release the old one."""
        for writes in list(self.pending):
            writes.wait()
        release, self._store = self._release, store
        if store is not None:
            # A service that is dropped without `close` still frees its directory.
            self._release = finalizer = weakref.finalize(self, store.release)
            finalizer.atexit = False
        release()

    def now(self) -> datetime:
        """Return the clock's time, with an offset."""
        return parse_time(self.clock(), self.zone, "The clock's value")

    def expiry(self) -> Expiry:
        """Return what decides, at this moment, whether an item has expired."""
        days = self.memorize_config.retention_days
        return Expiry(self.now(), None if days is None else timedelta(days))

    @contextmanager
    def viewing(
        self,
        scope: Filter,
        index: Index | None = None,
        as_of: datetime | None = None,
        filter: Condition | None = None,
    ) -> Iterator[View]:
        """Lock an index, by default the scope's own, and show what the scope may see of it now."""
        index, expiry = index or self.store.index(scope), self.expiry()
        with index.lock:
            yield View(index, scope, expiry, as_of, filter)
