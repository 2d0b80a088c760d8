"""What has to go with an item when it is forgotten or its text changes."""

from collections.abc import Iterable
from dataclasses import replace

from langchain_memu.domain.records import Item, Record, Resource
from langchain_memu.store import Index, Stored, summary_id


class DerivedRecords:
    """The facts, summaries and captions that were made from some items."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._summaries: dict[str, Record] = {}
        self.facts: dict[str, Item] = {}
        self.uncaptioned: dict[str, Resource] = {}

    @classmethod
    def of_changing(cls, index: Index, items: Iterable[Item]) -> "DerivedRecords":
        """Collect everything derived from `items`. The caller holds the index's lock."""
        derived, items = cls(index), list(items)
        for item in items:
            derived.facts |= index.facts.find("source", item.id)
            derived.facts |= index.facts.find("context", item.id)
        derived.add_summaries_of(
            [*derived.facts.values(), *(i for i in items if not i.is_verbatim)]
        )
        return derived

    def add_summaries_of(self, facts: Iterable[Item]) -> None:
        """Add the summaries and captions made from `facts`, or from those they conflict with."""
        index, facts = self._index, list(facts)
        for key in summaries_touched(index, facts):
            if key in index.summaries:
                self._summaries[key] = index.summaries[key]
        for fact in _with_rivals(index, facts):
            resource = index.records.get(fact.resource_id)
            if isinstance(resource, Resource) and resource.caption:
                self.uncaptioned[resource.id] = replace(resource, caption=None)

    @property
    def put(self) -> list[Stored]:
        """The resources, without their captions."""
        return [Stored(resource) for resource in self.uncaptioned.values()]

    @property
    def delete(self) -> list[Record]:
        """The summaries and then the facts, so that a stopped run can find the rest again."""
        return [*self._summaries.values(), *self.facts.values()]


def summaries_touched(index: Index, facts: Iterable[Item]) -> dict[str, str]:
    """Return the id and category of each summary that `facts` or their rivals feed."""
    facts = _with_rivals(index, facts)
    return {summary_id(fact.scope, name): name for fact in facts for name in fact.categories}


def _with_rivals(index: Index, facts: Iterable[Item]) -> list[Item]:
    facts = list(facts)
    claims = {claim for f in facts for claim in (*f.conflicts, *index.facts.rivals(f.claim))}
    return facts + [
        rival for claim in claims for rival in index.facts.find("claim", claim).values()
    ]
