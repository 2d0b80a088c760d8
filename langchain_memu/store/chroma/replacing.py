"""Replacing a server's collection with a copy, as a collection's vector size cannot change.

The copy is built under another name. The original is then renamed, the copy takes its name, and
only then is the original deleted. So after a kill at any point, one of the two is whole.
"""

from collections.abc import Callable
from contextlib import nullcontext, suppress

from chromadb.api import ServerAPI
from chromadb.api.models.Collection import Collection
from chromadb.errors import NotFoundError

from langchain_memu.domain.errors import StoreError
from langchain_memu.domain.text import digest
from langchain_memu.store.chroma.table import Table

_COPY = "{}.memu-copy"
_ORIGINAL = "{}.memu-original"
_REPLACES = "memu_replaces"


def table_of(collection: Collection, batch_size: int) -> Table:
    """Return a collection's rows, for a caller that already holds the connection."""
    return Table(lambda _: nullcontext(collection), batch_size)


def settle(api: ServerAPI, name: str) -> None:
    """Finish or undo a replacement that was interrupted."""
    current, original = find_collection(api, name), find_collection(api, _ORIGINAL.format(name))
    if original is not None:
        if current is not None and current.metadata.get(_REPLACES) == str(original.id):
            api.delete_collection(original.name)
        elif current is not None and current.count():
            raise StoreError(
                f"An interrupted reembed left the memories in the collection {original.name!r}, "
                f"and {name!r} has been written to since. Export the first and restore it into "
                f"the second, then delete {original.name!r}. Nothing was changed."
            )
        else:
            if current is not None:  # Opening a store that is not there makes an empty one.
                api.delete_collection(name)
            original.modify(name=name)
    with suppress(NotFoundError):
        api.delete_collection(_COPY.format(name))


def replace_collection(
    api: ServerAPI,
    original: Collection,
    batch_size: int,
    copy: Callable[[Collection, Collection], None],
) -> None:
    """Replace a collection with what `copy` writes, unless another process writes meanwhile."""
    name, rows = original.name, table_of(original, batch_size)
    before = _checksum(rows)
    metadata = original.metadata | {_REPLACES: str(original.id)}
    try:
        model = api.create_collection(_COPY.format(name), metadata=metadata)
        fresh = Collection(api, model, embedding_function=None)
        copy(original, fresh)
        if _checksum(rows) != before:
            raise StoreError(
                f"{name!r} was written to while it was being copied. Stop every process that "
                "uses it, then repeat the command. Nothing was changed."
            )
        original.modify(name=_ORIGINAL.format(name))
        fresh.modify(name=name)
    finally:
        settle(api, name)


def find_collection(api: ServerAPI, name: str) -> Collection | None:
    """Return a server's collection, if it has one of that name."""
    try:
        return Collection(api, api.get_collection(name), embedding_function=None)
    except NotFoundError:
        return None


def _checksum(table: Table) -> int:
    rows = (row for page in table.pages(None) for row in page)
    return sum(hash(digest(r.id, r.document, repr(sorted(r.metadata.items())))) for r in rows)
