"""`export` and `restore`. Both stream, so a store of any size takes little memory."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from langchain_core.utils.iter import batch_iterate
from tqdm.auto import tqdm

from langchain_memu.backup.files import File, rereadable, write_all
from langchain_memu.backup.lines import Header, read_lines, write_lines
from langchain_memu.domain.errors import InputError
from langchain_memu.domain.records import Entry, Record
from langchain_memu.domain.scope import Filter
from langchain_memu.forget.expired import has_expired, pending_removals
from langchain_memu.runtime import Runtime
from langchain_memu.store import Stored, embedded

_ID = re.compile("[0-9a-f]{32}")
# Each record may be in a partition of its own, and each partition adds a row to the batch.
_RECORDS_A_WRITE = 100


def export(runtime: Runtime, file: File, where: object, *, progress: bool) -> int:
    """Write a scope's records, and return how many there were."""
    scope, store = runtime.scopes.for_reading(where), runtime.store
    forgotten = store.scan_forgotten(scope) if scope.allowed else ()
    records, count = (
        _unexpired(runtime, scope, chain(store.scan(scope, vectors=True), forgotten)),
        0,
    )

    def counted() -> Iterator[Stored]:
        nonlocal count
        for stored in tqdm(records, "Exporting", disable=not progress, delay=0.5):
            count += 1
            yield stored

    header = Header(runtime.scopes.owner, *store.embedder_fingerprint())
    write_all(file, write_lines(header, counted()))
    return count


def _unexpired(runtime: Runtime, scope: Filter, records: Iterable[Stored]) -> Iterator[Stored]:
    """Yield the records as they would be after `purge`."""
    expiry = runtime.expiry()
    removals = list(pending_removals(runtime.store, scope, expiry))
    gone = {record.id for removal in removals for record in removal.delete}
    put = {stored.record.id: stored for removal in removals for stored in removal.put}
    for stored in records:
        if stored.record.id not in gone and not has_expired(stored.record, expiry):
            yield put.pop(stored.record.id, stored)
    masked = scope.masked()
    yield from (
        s for s in put.values() if s.record.kind == "forgotten" and masked.admits(s.record.scope)
    )


def restore(runtime: Runtime, file: File, *, progress: bool) -> int:
    """Check a whole export, then write its records over any with their ids. Returns how many."""
    store, name = runtime.store, getattr(file, "name", file) if hasattr(file, "read") else file
    with rereadable(file) as lines:
        count, header = 0, None
        for place, header, (record, _) in read_lines(lines(), name):
            _check_fits(runtime, place, header, record)
            count += 1
        keeps_vectors = header is not None and store.accepts_vectors(header.probe)
        records = (stored for _, _, stored in read_lines(lines(), name))
        shown = tqdm(records, "Restoring", count, disable=not progress, delay=0.5)
        for batch in batch_iterate(_RECORDS_A_WRITE, shown):
            bare = [record for record, _ in batch]
            store.overwrite(batch if keeps_vectors else embedded(store.embedder, bare))
    return count


def _check_fits(runtime: Runtime, place: str, header: Header, record: Record) -> None:
    scopes = runtime.scopes
    if header.owner_field != scopes.owner or record.scope.keys() - scopes.fields:
        raise InputError(
            f"{place} has the scope fields {', '.join(record.scope)}, owned by "
            f"{header.owner_field}. Declare them with UserConfig(model=...) before restoring."
        )
    if not _ID.fullmatch(record.id) or not (
        scopes.owner in record.scope or isinstance(record, Entry)
    ):
        raise InputError(f"{place} is damaged (it has no valid id or owner). Use an intact export.")
