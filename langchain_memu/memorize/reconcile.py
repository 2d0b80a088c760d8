"""Relating new facts to known ones, and storing them. A model only links; it deletes nothing."""

from dataclasses import replace
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from langchain_memu.domain.records import Item
from langchain_memu.domain.scope import Filter, across_sessions
from langchain_memu.domain.text import clip
from langchain_memu.forget.derived import DerivedRecords
from langchain_memu.graphs import Steps, Update, UsageTracker
from langchain_memu.memorize.extract import RETRY
from langchain_memu.memorize.pins import inherits_pin
from langchain_memu.memorize.state import FACT_TOKENS, Piece, State
from langchain_memu.models.chat import ModelCall
from langchain_memu.models.parsing import Label, Labels
from langchain_memu.ranking import signals
from langchain_memu.ranking.signals import best
from langchain_memu.runtime import Runtime
from langchain_memu.store import Facts, Index, Stored, chronological_key, viewing

_FEWEST_SHOWN = 30
_SHOWN_PER_FACT = 4
_MOST_SHOWN = 120
_ATTEMPTS = 3
_INHERITED = 8


class Decision(BaseModel):
    """How one new fact relates to others."""

    id: Label
    same_as: Label | None = None
    conflicts_with: Labels = []


class Decisions(BaseModel):
    """The model's reply."""

    decisions: list[Decision]


class _Labelled(NamedTuple):
    """The facts that the model compares, by the ids that it is shown."""

    known: dict[str, Item]
    new: dict[str, Item]


def reconcile_facts(runtime: Runtime, state: State) -> Steps[Update]:
    """Store the window's facts, and mark its messages as read, in one write."""
    done, facts, usage = state["done"], state["facts"], UsageTracker()
    failure = {"done": done + 1, "failed": [*state["failed"], done], "warnings": usage.warnings}
    if facts is None:
        return failure
    new = {f"n{n}": fact for n, (fact, _) in enumerate(facts, 1) if isinstance(fact, Item)}
    index, known = _related(runtime, state, facts)
    # No lock is held while the model thinks, so another writer may add a fact that it should see.
    for attempts_left in reversed(range(_ATTEMPTS)):
        labels = _Labelled({f"k{n}": fact for n, fact in enumerate(known, 1)}, new)
        decisions = yield from _decide(runtime, usage, index, labels)
        if decisions is None:
            return failure
        with runtime.store.writing(state["scope"]):
            shown = {fact.id for fact in known}
            index, known = _related(runtime, state, facts)
            if not attempts_left or shown.issuperset(fact.id for fact in known):
                written = _commit(runtime, state, index, labels, decisions)
                break
    return {"done": done + 1, "written": written, "facts": None}


def _related(runtime: Runtime, state: State, facts: list[Stored]) -> tuple[Index, list[Item]]:
    """Return an index, and the current facts of the same user and agent nearest the new ones."""
    if not facts:
        return Index(), []
    store, group = runtime.store, across_sessions(state["scope"])
    scope = Filter.exactly(group)
    vectors = np.array([vectors[0] for _, vectors in facts if vectors is not None])
    index = store.cached_index(scope) or store.index_near(vectors, scope, fact=True)
    count = min(max(_FEWEST_SHOWN, _SHOWN_PER_FACT * len(facts)), _MOST_SHOWN)
    with viewing(index, scope) as view:
        # The scope also admits other agents' facts, if it names no agent.
        among = view.visible & index.is_fact.values
        among &= np.array([across_sessions(s) == group for s in index.scopes], bool)[
            index.scope_of.values
        ]
        if not among.any():
            return index, []
        nearest = [best(signals.cosines(view.corpus, v), among, count).tolist() for v in vectors]
        rows = dict.fromkeys(row for rank in zip_longest(*nearest) for row in rank)
        return index, [view.corpus.item(row) for row in islice(rows, count)]


def _decide(
    runtime: Runtime, usage: UsageTracker, index: Index, labels: _Labelled
) -> Steps[dict[str, Decision] | None]:
    with index.lock:
        all_repeat = all(map(index.facts.duplicate_of, labels.new.values()))
    if all_repeat or len(labels.known) + len(labels.new) == 1:
        return {}
    data = {"known": _for_prompt(labels.known), "new": _for_prompt(labels.new)}
    reply = yield from usage.ask(
        ModelCall("reconcile", runtime.prompts.reconcile, data, Decisions), RETRY
    )
    return None if reply is None else {decision.id: decision for decision in reply.decisions}


def _for_prompt(facts: dict[str, Item]) -> list[dict[str, Any]]:
    return [
        {"id": label, "speaker": fact.speaker, "text": clip(fact.text, FACT_TOKENS)}
        | ({"date": fact.happened_at.isoformat()} if fact.happened_at else {})
        for label, fact in facts.items()
    ]


def _linked(known: Facts, labels: _Labelled, decisions: dict[str, Decision]) -> list[Item]:
    """Give each new fact its claim, pin and conflicts. Ids that were not shown are ignored."""
    batch, facts, new = Facts(), labels.known | labels.new, labels.new
    for label in new:
        fact, decision = facts[label], decisions.get(label, Decision(id=label))
        same = None if decision.same_as in decision.conflicts_with else decision.same_as
        duplicate = known.duplicate_of(fact) or batch.duplicate_of(fact)
        claim = (duplicate or facts.get(same or label, fact)).claim
        facts[label] = replace(fact, claim=claim, pinned=inherits_pin(known, claim))
        batch.add(facts[label])
    for arrival, label in enumerate(new, known.last_arrival + 1):
        fact, named = facts[label], decisions[label].conflicts_with if label in decisions else []
        claims = {facts[other].claim for other in named if other in facts} - {fact.claim}
        claims |= _predecessors(replace(fact, arrival=arrival), claims, (known, batch))
        facts[label] = replace(
            fact, conflicts=tuple(sorted(claims - {fact.claim})), arrival=arrival
        )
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


def _commit(
    runtime: Runtime,
    state: State,
    index: Index,
    labels: _Labelled,
    decisions: dict[str, Decision],
) -> list[str]:
    store, window = runtime.store, state["windows"][state["done"]]
    unchanged = _unchanged(runtime, window)
    unread = {item.id for item in unchanged.values() if not item.extracted}
    vectors = {fact.id: vectors for fact, vectors in state["facts"] or ()}
    with index.lock:
        facts = _linked(index.facts, labels, decisions)
        facts = [f for f in facts if f.id not in index.records and unread.issuperset(f.sources)]
        facts = [fact for fact in facts if unchanged.keys() >= set(fact.context)]
        derived = DerivedRecords(index)
        derived.add_summaries_of(f for f in facts if f.conflicts or index.facts.rivals(f.claim))
    incomplete = {piece.item.id for number in state["failed"] for piece in state["windows"][number]}
    read = {piece.item.id for piece in window if piece.is_last} & unread - incomplete
    put = [Stored(fact, vectors[fact.id]) for fact in facts]
    store.commit(
        put + store.revised({i: {"extracted": True} for i in read}) + derived.put, derived.delete
    )
    return [fact.id for fact in facts]


def _unchanged(runtime: Runtime, window: list[Piece]) -> dict[str, Item]:
    """Return, as they are now, the items shown that nobody has edited or forgotten meanwhile."""
    shown = {item.id: item.text for piece in window for item in (piece.item, piece.before) if item}
    return {
        item.id: item
        for item, _ in runtime.store.get(shown, Filter())
        if isinstance(item, Item) and item.text == shown[item.id]
    }
