"""What has to go with an item when it is forgotten or its text changes."""

from collections.abc import Iterable
from dataclasses import replace

from langchain_memu.domain.records import Item, Record, Resource
from langchain_memu.domain.scope import Filter, Scope
from langchain_memu.store import Index, Revised, Store, Stored, summary_id


class DerivedRecords:
    """The facts, summaries and captions that were made from some items."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._summaries: dict[str, Record] = {}
        self.facts: dict[str, Item] = {}
        self.uncaptioned: dict[str, Resource] = {}
        self._to_read_again: set[str] = set()

    @classmethod
    def of_changing(cls, index: Index, items: Iterable[Item]) -> "DerivedRecords":
        """Collect everything derived from `items`. The caller holds the index's lock."""
        derived, items = cls(index), list(items)
        for item in items:
            derived.facts |= index.facts.find("source", item.id)
            derived.facts |= index.facts.find("context", item.id)
        # A message whose fact only borrowed words from one of `items` still has something to say.
        sources = {source for fact in derived.facts.values() for source in fact.sources}
        derived._to_read_again = {
            source
            for source in sources.difference(item.id for item in items)
            if not any(fact.corrected for fact in index.facts.find("source", source).values())
        }
        derived.add_summaries_of(
            [*derived.facts.values(), *(i for i in items if not i.is_verbatim)]
        )
        return derived

    def add_summaries_of(self, facts: Iterable[Item]) -> None:
        """Add the summaries and captions made from `facts`, or from those they conflict with."""
        index, facts = self._index, list(facts)
        for key in _summaries_touched(index, facts):
            if key in index.summaries:
                self._summaries[key] = index.summaries[key]
        for fact in _with_rivals(index, facts):
            resource = index.records.get(fact.resource_id)
            if isinstance(resource, Resource) and resource.caption:
                self.uncaptioned[resource.id] = replace(resource, caption=None)

    def put(self, store: Store) -> list[Stored]:
        """Return the resources without their captions, and the messages that are unread again."""
        unread = store.revised({item_id: {"extracted": False} for item_id in self._to_read_again})
        return [*map(Revised, self.uncaptioned.values()), *unread]

    @property
    def delete(self) -> list[Record]:
        """The summaries and then the facts, so that a stopped run can find the rest again."""
        return [*self._summaries.values(), *self.facts.values()]


def remove_late_arrivals(store: Store, scope: Scope, items: Iterable[Item]) -> None:
    """Remove what was derived from those of `items` that are gone. Hold the owner's write lock.

    No lock spans processes, so one may derive a fact from a message while another forgets it. Both
    call this after their write, and the later of the two then sees what the other did.
    """
    if not store.is_remote or not (by_id := {item.id: item for item in items}):
        return
    present = {record.id for record, _ in store.get(by_id, Filter())}
    if gone := [item for item in by_id.values() if item.id not in present]:
        owner = Filter.exactly({store.owner_field: scope[store.owner_field]})
        index = store.index(owner, fact=True)
        with index.lock:
            derived = DerivedRecords.of_changing(index, gone)
        store.commit(derived.put(store), derived.delete)


def _summaries_touched(index: Index, facts: Iterable[Item]) -> dict[str, str]:
    """Return the id and category of each summary that `facts` or their rivals feed."""
    facts = _with_rivals(index, facts)
    return {summary_id(fact.scope, name): name for fact in facts for name in fact.categories}


def _with_rivals(index: Index, facts: Iterable[Item]) -> list[Item]:
    facts = list(facts)
    claims = {claim for f in facts for claim in (*f.conflicts, *index.facts.rivals(f.claim))}
    return facts + [
        rival for claim in claims for rival in index.facts.find("claim", claim).values()
    ]
