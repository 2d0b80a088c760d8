"""Moving a store to another embedder, by copying its records. The old embedder is not needed."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from langchain_core.utils.iter import batch_iterate
from tqdm.auto import tqdm

from langchain_memu.domain.config import StoreConfig
from langchain_memu.domain.records import Record
from langchain_memu.models.embedder import Embedder
from langchain_memu.store.chroma.connection import Connection
from langchain_memu.store.chroma.copying import overwrite_index_file
from langchain_memu.store.chroma.replacing import table_of
from langchain_memu.store.chroma.rows import Stored
from langchain_memu.store.chroma.signature import SENTENCE, EmbedderSignature
from langchain_memu.store.chroma.table import Table
from langchain_memu.store.commit.records import RecordStore
from langchain_memu.store.migration import migrate

if TYPE_CHECKING:
    from chromadb.api.models.Collection import Collection

Reviser = Callable[[Iterable[Record]], Callable[[Stored], Stored]]
"""Reads all the records, and returns what updates one of them for its new vectors."""

# Each record may be in a partition of its own, and each partition adds rows to a write.
_RECORDS_A_WRITE = 32


def embedded(embedder: Embedder, records: Sequence[Record]) -> list[Stored]:
    """Return the records with this embedder's vectors."""
    texts = [record.searchable_texts() for record in records]
    vectors = iter(embedder.documents([text for own in texts for text in own]))
    return [
        Stored(record, np.concatenate(list(islice(vectors, len(own)))) if own else None)
        for record, own in zip(records, texts, strict=True)
    ]


def reembed(config: StoreConfig, embedder: Embedder, reviser: Reviser) -> int:
    """Give every record new vectors, all at once or not at all. Returns how many there are."""
    count = 0

    def copy(source: "Collection", target: "Collection") -> None:
        nonlocal count
        tables = [table_of(collection, connection.batch_size) for collection in (source, target)]
        old, new = (
            RecordStore(table, connection.owner_field, is_shared=connection.is_remote)
            for table in tables
        )
        size = EmbedderSignature(tables[1], embedder).sign()
        revise = reviser(record for record, _ in old.scan(None))
        records = (record for record, _ in old.scan(None))
        total = sum(1 for _ in old.scan(None))
        with tqdm(records, "Embedding again", total, unit="record", delay=0.5) as shown:
            for batch in batch_iterate(_RECORDS_A_WRITE, shown):
                new.commit(list(map(revise, embedded(embedder, batch))), (), size)
                count += len(batch)
        if not connection.is_remote:
            overwrite_index_file(tables[1], size)

    embedder.documents([SENTENCE])  # A model that cannot load must leave an old store unmigrated.
    with closing(Connection(config, None, embedder)) as connection:
        migrate(connection, Table(connection.request, connection.batch_size))
        connection.replace(copy)
    return count
