"""Turning a model's decisions into the claims and conflicts that are stored on new facts."""

from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import BaseModel

from langchain_memu.domain.records import Item
from langchain_memu.memorize.pins import inherits_pin
from langchain_memu.models.parsing import Label, Labels
from langchain_memu.store import Facts, chronological_key

_INHERITED = 8


class Decision(BaseModel):
    """How one new fact relates to others."""

    id: Label
    same_as: Label | None = None
    conflicts_with: Labels = []


class Labelled(NamedTuple):
    """The facts that the model compares, by the ids that it is shown."""

    known: dict[str, Item]
    new: dict[str, Item]


def linked(known: Facts, labels: Labelled, decisions: dict[str, Decision]) -> list[Item]:
    """Give each new fact its claim, pin and conflicts. Ids that were not shown are ignored."""
    batch, facts, new = Facts(), labels.known | labels.new, labels.new
    for label in new:
        fact, decision = facts[label], decisions.get(label, Decision(id=label))
        same = None if decision.same_as in decision.conflicts_with else decision.same_as
        duplicate = known.duplicate_of(fact) or batch.duplicate_of(fact)
        claim = (duplicate or facts.get(same or label, fact)).claim
        facts[label] = replace(fact, claim=claim, pinned=inherits_pin(known, claim))
        batch.add(facts[label])
    for label in new:
        fact, named = facts[label], decisions[label].conflicts_with if label in decisions else []
        claims = {facts[other].claim for other in named if other in facts} - {fact.claim}
        claims |= _predecessors(fact, claims, (known, batch))
        facts[label] = replace(fact, conflicts=tuple(sorted(claims - {fact.claim})))
        batch.add(facts[label])
    return [facts[label] for label in new]


def _predecessors(fact: Item, claims: set[str], indexes: tuple[Facts, ...]) -> set[str]:
    """Return, of the claims that `claims` superseded, those nearest in time to `fact`.

    A model is shown only current facts. These further conflicts put a late arrival in its place
    in the chain, and keep the chain whole when a fact in the middle is forgotten.
    """

    def times(claim: str) -> list[tuple[Any, ...]]:
        return [
            chronological_key(mention)
            for facts in indexes
            for mention in facts.find("claim", claim).values()
        ]

    found: dict[str, tuple[Any, ...]] = {}
    waiting = list(claims)
    while waiting:
        latest = max(times(claim := waiting.pop()), default=None)
        for rival in {rival for facts in indexes for rival in facts.rivals(claim)} - found.keys():
            if earlier := [time for time in times(rival) if latest and time < latest]:
                found[rival] = max(earlier)
                waiting.append(rival)
    chain = sorted(found, key=found.__getitem__)
    place = sum(time < chronological_key(fact) for time in found.values())
    return set(chain[max(place - _INHERITED, 0) : place + 1])
