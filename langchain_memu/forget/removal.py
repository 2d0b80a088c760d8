"""The one commit that removes some items and leaves the rest of a user's memory whole."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from langchain_memu.domain.records import Forgotten, Item, Mark, Record, Resource
from langchain_memu.domain.scope import mask
from langchain_memu.domain.text import digest
from langchain_memu.forget.derived import DerivedRecords
from langchain_memu.store import Index, Store, Stored


class Removal(NamedTuple):
    """What to write and what to delete."""

    put: list[Stored]
    delete: list[Record]

    @property
    def items(self) -> list[Item]:
        """The items that go."""
        return [record for record in self.delete if isinstance(record, Item)]


def removal_of(
    store: Store,
    index: Index,
    items: Sequence[Item],
    named: Sequence[Record] = (),
    *,
    expired: bool = False,
) -> Removal:
    """Plan to remove items with all derived from them, and any `named` resources that are empty."""
    # A remembered fact is all that its resource holds.
    holders = (index.records.get(item.resource_id) for item in items if item.remembered)
    derived = DerivedRecords.of_changing(index, items)
    said = (item for item in items if item.is_verbatim)
    markers, emptied = _settle_resources(index, [*named, *filter(None, holders)], said)
    # An imported fact, which alone has a digest, would come back with the next export.
    markers += [_forgotten_record([item]) for item in items if item.remembered and item.digest]
    put = [Stored(replace(marker, expired=expired)) for marker in markers]
    delete = {record.id: record for record in (*derived.delete, *items, *emptied)}
    kept = [stored for stored in derived.put(store) if stored.record.id not in delete]
    return Removal(put + kept, list(delete.values()))


def _settle_resources(
    index: Index, named: Sequence[Record], said: Iterable[Item]
) -> tuple[list[Forgotten], list[Record]]:
    """Return the records that keep `said` from coming back, and those that it leaves empty."""
    by_resource: dict[str, list[Item]] = {r.id: [] for r in named if isinstance(r, Resource)}
    for item in said:
        by_resource.setdefault(item.resource_id, []).append(item)
    markers: list[Forgotten] = []
    emptied: list[Record] = []
    for resource_id, items in by_resource.items():
        resource = index.records.get(resource_id)
        if isinstance(resource, Resource) and len(items) == len(index.corpus.thread(resource_id)):
            emptied.append(resource)
            if resource.conversation_id is None:
                # No thread will send it again, so storing it again would be meant.
                emptied += index.forgotten_records(resource_id)
                continue
        markers += [_forgotten_record(items)] if items else []
    return markers, emptied


def _forgotten_record(items: list[Item]) -> Forgotten:
    marks = tuple(sorted(Mark(item.position, item.id, item.digest) for item in items))
    return Forgotten(
        id=digest("forgotten", marks),
        scope={field: mask(value) for field, value in items[0].scope.items()},
        resource_id=items[0].resource_id,
        marks=marks,
    )
