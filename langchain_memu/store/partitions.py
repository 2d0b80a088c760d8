"""Which records are indexed, locked and revised together."""

from langchain_memu.domain.records import Entry, Forgotten, Pair, Record
from langchain_memu.domain.scope import mask
from langchain_memu.domain.text import digest

SHARED_PAIRS = digest("shared pairs")
"""The shelf of the pairs that reviewers offered to every user of their agent."""


def memory_shelf(owner: str) -> str:
    """Return the shelf of one owner's items, resources and summaries."""
    return mask(owner)


def pair_shelf(owner: str) -> str:
    """Return the shelf of the pairs that one owner has not shared."""
    return digest("pairs", owner)


def shelf_of(record: Record, owner_field: str) -> str:
    """Return the shelf that a record is on."""
    if isinstance(record, Entry):
        return digest("entries", record.namespace[:1])
    owner = record.scope[owner_field]
    if isinstance(record, Pair):
        return SHARED_PAIRS if record.shared else pair_shelf(owner)
    return owner if isinstance(record, Forgotten) else memory_shelf(owner)
