"""A LangGraph store on the service's Chroma."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    get_text_at_path,
    validate_op_namespace,
)

from langchain_memu.calls import in_thread
from langchain_memu.domain import limits
from langchain_memu.domain.errors import ConfigError, InputError, shown
from langchain_memu.domain.records import Entry, Labels
from langchain_memu.domain.scope import Filter
from langchain_memu.domain.text import digest
from langchain_memu.engine import engine_of
from langchain_memu.integrations.langgraph_store.matching import compile_filter, matches_condition
from langchain_memu.integrations.langgraph_store.owners import Namespace, Owners
from langchain_memu.integrations.langgraph_store.ttl import (
    deadline,
    parse_minutes,
    parse_ttl_config,
)
from langchain_memu.models.embedder import Vectors
from langchain_memu.service import MemoryService
from langchain_memu.store import Stored


class MemuStore(BaseStore):
    """A `BaseStore` with exact semantic search. Namespaces, not scopes, keep its users apart.

    Args:
        service: Whose Chroma and embedder to use.
        owner: Which label of a namespace is its user, or a function from a namespace to its user
            (an id, or a dict of scope fields) or `None`. With it, `forget` and `export` of a user
            include their entries, and a signed-in user cannot reach those of another.
        index: The paths in a value that search matches, or `False`. The default is all of it.
        ttl: LangGraph's `TTLConfig`: `default_ttl` in minutes, and `refresh_on_read`. An expired
            entry is never read, and `service.purge()` deletes it.

    Example:
        store = MemuStore(service, owner=1)
        store.put(("memories", "u1"), "diet", {"text": "Is vegan"})
        store.search(("memories", "u1"), query="food")
    """

    supports_ttl = True

    def __init__(
        self,
        service: MemoryService,
        *,
        owner: int | Callable[[Namespace], Any] | None = None,
        index: Sequence[str] | Literal[False] = ("$",),
        ttl: TTLConfig | None = None,
    ) -> None:
        self._runtime = engine_of(service).runtime
        self._owners, self._paths = Owners(self._runtime, owner), _paths(index, ConfigError)
        self.ttl_config = parse_ttl_config(ttl)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Run the reads, then the writes. If one operation is invalid, nothing is written."""
        ops = list(ops)
        granted, used = self._owners.granted(), list[Entry]()
        results = [self._read(op, granted, used) for op in ops]
        puts = {_id(op): op for op in ops if isinstance(op, PutOp)}
        self._write(puts)
        self._refresh([entry for entry in used if entry.ttl_minutes and entry.id not in puts])
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """`batch`, without blocking the event loop."""
        return await in_thread(self.batch, ops)

    def _read(self, op: Op, granted: list[Filter], used: list[Entry]) -> Result:
        """Answer a read, and add the entries whose time to live it refreshes to `used`."""
        validate_op_namespace(op)
        self._owners.check(op, granted)
        if isinstance(op, GetOp):
            entries = list(filter(self._is_live, self._existing([_id(op)]).values()))
            used += entries if op.refresh_ttl else ()
            return next((Item(**_fields(entry)) for entry in entries), None)
        if isinstance(op, SearchOp):
            found = self._search(op, granted)
            used += (entry for entry, _ in found if op.refresh_ttl)
            return [SearchItem(**_fields(entry), score=score) for entry, score in found]
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(op, granted)
        if not isinstance(op, PutOp):
            raise InputError(f"A store operation cannot be {type(op).__name__}. Use GetOp, say.")
        return None

    def _search(self, op: SearchOp, granted: list[Filter]) -> list[tuple[Entry, float | None]]:
        page, admits = limits.parse_page(op.limit, op.offset), compile_filter(op.filter)
        if op.query and not isinstance(op.query, str):
            raise InputError(f"query must be text, not {type(op.query).__name__}.")
        text = self._runtime.redactor.text(op.query)
        if op.query and not text:
            return []
        query = self._runtime.store.embedder.query(text) if text else None
        prefix = tuple(op.namespace_prefix)
        found = [
            (entry, None if query is None or vectors is None else float((vectors @ query).max()))
            for entry, vectors in self._candidates(granted, prefix, vectors=query is not None)
            if entry.namespace[: len(prefix)] == prefix and admits(entry.value)
        ]
        found.sort(key=lambda f: (f[1] is None, -(f[1] or 0), f[0].arrival, f[0].id))
        return found[page]

    def _namespaces(self, op: ListNamespacesOp, granted: list[Filter]) -> list[Namespace]:
        page, conditions = limits.parse_page(op.limit, op.offset), op.match_conditions or ()
        if not isinstance(op.max_depth, int | None):
            raise InputError(f"max_depth must be a whole number, not {shown(op.max_depth)}.")
        ends = {c.match_type: tuple(None if x == "*" else x for x in c.path) for c in conditions}
        entries = self._candidates(granted, ends.get("prefix", ()), ends.get("suffix", ()))
        names = {entry.namespace for entry, _ in entries}
        kept = {
            n[: op.max_depth] for n in names if all(matches_condition(n, c) for c in conditions)
        }
        return sorted(kept)[page]

    def _candidates(
        self, granted: list[Filter], start: Labels, end: Labels = (), *, vectors: bool = False
    ) -> Iterator[tuple[Entry, Vectors | None]]:
        """Yield at least the caller's entries whose namespace starts and ends with these labels."""
        # Chroma goes through every row that meets any one condition, so the kind is a last resort.
        metadata = Entry.pattern_metadata(start, end) or {"kind": "entry"}
        for entry, found in self._runtime.store.scan(Filter(), vectors=vectors, **metadata):
            if (
                isinstance(entry, Entry)
                and self._is_live(entry)
                and self._owners.shows(entry, granted)
            ):
                yield entry, found

    def _is_live(self, entry: Entry) -> bool:
        return entry.expires_at is None or not self._runtime.expiry().has_passed(entry.expires_at)

    def _refresh(self, entries: list[Entry]) -> None:
        """Restart the time to live of entries, which may have changed since they were read."""
        if not entries:
            return
        store = self._runtime.store
        with store.writing_records(entries):
            now, changes = self._runtime.now(), {}
            for entry in filter(self._is_live, self._existing({e.id for e in entries}).values()):
                if (expires_at := deadline(now, entry.ttl_minutes)) != entry.expires_at:
                    changes[entry.id] = {"expires_at": expires_at}
            store.commit(store.revised(changes))

    def _existing(self, ids: Iterable[str]) -> dict[str, Entry]:
        found = self._runtime.store.get(ids, Filter())
        return {record.id: record for record, _ in found if isinstance(record, Entry)}

    def _write(self, ops: dict[str, PutOp]) -> None:
        if not ops:
            return
        store, first = self._runtime.store, time.time_ns()
        entries = [self._entry(op, first + number) for number, op in enumerate(ops.values())]
        kept = [entry for entry in entries if ops[entry.id].value is not None]
        texts = [text for entry in kept for text in entry.texts]
        embedded = iter(store.embedder.documents(texts) if texts else ())
        if kept:
            store.sign()
        with store.writing_records(entries):
            existing, put = self._existing(ops), []
            for entry in kept:
                old = existing.pop(entry.id, entry)
                vectors = [next(embedded) for _ in entry.texts]
                if self._is_live(old):
                    entry = replace(entry, created_at=old.created_at, arrival=old.arrival)
                put.append(Stored(entry, np.concatenate(vectors) if vectors else None))
            store.commit(put, list(existing.values()))

    def _entry(self, op: PutOp, arrival: int) -> Entry:
        minutes = parse_minutes(op.ttl, "ttl", InputError)
        namespace, now = tuple(op.namespace), self._runtime.now()
        value = self._runtime.redactor.json(_as_json(op, {} if op.value is None else op.value))
        paths = self._paths if op.index is None else _paths(op.index, InputError)
        return Entry(
            id=_id(op),
            scope={} if op.value is None else self._owners.scope(namespace),
            namespace=namespace,
            key=str(op.key),
            value=value,
            created_at=now,
            updated_at=now,
            texts=tuple(text for path in paths for text in get_text_at_path(value, path)),
            arrival=arrival,
            ttl_minutes=minutes,
            expires_at=deadline(now, minutes),
        )


def _id(op: GetOp | PutOp) -> str:
    return digest("entry", op.namespace, limits.as_text(op.key, "a key"))


def _fields(entry: Entry) -> dict[str, Any]:
    return {name: getattr(entry, name) for name in Item.__slots__}


def _paths(index: object, error: type[Exception]) -> list[str]:
    paths = [] if index is False else index
    if not isinstance(paths, list | tuple) or not all(isinstance(path, str) for path in paths):
        raise error('index must be a list of paths, such as ["text"], or False.')
    return list(paths)


def _as_json(op: PutOp, value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(
            f'A value must be a dict, not {type(value).__name__}. Try {{"text": ...}}.'
        )
    limits.check_depth(value, "a value")
    try:
        whole = [op.namespace, str(op.key), dict(value)]
        copy: dict[str, Any] = json.loads(
            json.dumps(whole, ensure_ascii=False, allow_nan=False).encode()
        )[-1]
    except (TypeError, ValueError) as error:
        raise InputError(f"An entry must be JSON in valid Unicode ({error}). Convert it.") from None
    return copy
