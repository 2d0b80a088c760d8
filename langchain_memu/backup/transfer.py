"""`export` and `restore`. Both stream, so a store of any size takes little memory."""

import re
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
from tqdm.auto import tqdm

from langchain_memu.backup.files import File, rereadable, write_all
from langchain_memu.backup.lines import Header, read_lines, write_lines
from langchain_memu.domain.errors import InputError
from langchain_memu.domain.records import Entry, Forgotten, Record, searchable_texts
from langchain_memu.domain.scope import Filter
from langchain_memu.runtime import Runtime
from langchain_memu.store.chroma.rows import Stored
from langchain_memu.store.chroma.table import batches
from langchain_memu.store.partitions import memory_shelf
from langchain_memu.store.store import Store

_ID = re.compile("[0-9a-f]{32}")
# Each record may be on a shelf of its own, and each shelf adds a row to the batch.
_RECORDS_A_WRITE = 100


def export(runtime: Runtime, file: File, where: object, *, progress: bool) -> int:
    """Write a scope's records, and return how many there were."""
    scope, store = runtime.scopes.for_reading(where), runtime.store
    signature, count = store.signature, 0
    records = chain(
        store.scan(scope, vectors=True), store.forgotten(scope) if scope.allowed else ()
    )

    def counted() -> Iterator[Stored]:
        nonlocal count
        for stored in tqdm(records, "Exporting", disable=not progress, delay=0.5):
            count += 1
            yield stored

    header = Header(runtime.scopes.owner, signature.name, signature.probe)
    write_all(file, write_lines(header, counted()))
    return count


def restore(runtime: Runtime, file: File, *, progress: bool) -> int:
    """Check a whole export, then write its records over any with their ids. Returns how many."""
    store, name = runtime.store, getattr(file, "name", file) if hasattr(file, "read") else file
    with rereadable(file) as lines:
        count, header = 0, None
        for place, header, (record, _) in read_lines(lines(), name):
            _check_fits(runtime, place, header, record)
            count += 1
        keeps_vectors = header is not None and store.signature.gave(header.probe)
        records = (stored for _, _, stored in read_lines(lines(), name))
        shown = tqdm(records, "Restoring", count, disable=not progress, delay=0.5)
        for batch in batches(shown, _RECORDS_A_WRITE):
            _write(store, batch if keeps_vectors else _embedded_again(store, batch))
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


def _embedded_again(store: Store, batch: list[Stored]) -> list[Stored]:
    texts = [searchable_texts(record) for record, _ in batch]
    vectors = iter(store.embedder.documents([text for own in texts for text in own]))
    return [
        Stored(record, np.concatenate(list(islice(vectors, len(own)))) if own else None)
        for (record, _), own in zip(batch, texts, strict=True)
    ]


def _write(store: Store, batch: list[Stored]) -> None:
    latest = {stored.record.id: stored for stored in batch}
    shelf_of, owner_field = store.ledger.shelf_of, store.connection.owner_field
    # A note's scope is masked, so only its shelf tells whose it is.
    owners = [
        shelf_of(r) if isinstance(r, Forgotten) else memory_shelf(r.scope[owner_field])
        for r, _ in batch
        if owner_field in r.scope
    ]
    # Owners before their pairs' and entries' shelves, as in forget, or the two would deadlock.
    with store.cache.locked(owners):
        # A pair that was shared or withdrawn since the export has to leave the shelf it is on.
        moved = [
            old
            for old, _ in store.get(latest, Filter())
            if shelf_of(old) != shelf_of(latest[old.id].record)
        ]
        store.commit(list(latest.values()), moved)
