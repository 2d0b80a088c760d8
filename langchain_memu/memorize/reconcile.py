"""Relating new facts to known ones, and storing them. A model only links; it deletes nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
from pydantic import BaseModel

from langchain_memu.domain.records import Item
from langchain_memu.domain.scope import Filter, across_sessions
from langchain_memu.domain.text import clip
from langchain_memu.forget.derived import DerivedRecords, remove_late_arrivals
from langchain_memu.graphs import Steps, Update, UsageTracker
from langchain_memu.memorize.extract import RETRY, window_done
from langchain_memu.memorize.links import Decision, Labelled, linked
from langchain_memu.memorize.state import Reading, State, Window
from langchain_memu.memorize.unread import can_rebuild
from langchain_memu.models.budget import first_within, tokens_of
from langchain_memu.models.chat import ModelCall
from langchain_memu.ranking import signals
from langchain_memu.ranking.signals import best
from langchain_memu.runtime import Runtime
from langchain_memu.store import Facts, Index, Stored

_FEWEST_SHOWN = 30
_SHOWN_PER_FACT = 4
_ATTEMPTS = 3
# Shares of a prompt's room.
_NEW_SHARE, _ONE_FACT_SHARE = 0.45, 0.1


class Decisions(BaseModel):
    """The model's reply."""

    decisions: list[Decision]


@dataclass(frozen=True)
class _Batch:
    """As many of a window's facts as one prompt compares."""

    window: Window
    reading: Reading
    facts: list[Stored]
    finishes: set[str]
    """The messages that are fully read once these facts are stored."""
    fresh: set[str]
    """The facts that this run has written so far."""

    def outgoing(self, index: Index) -> dict[str, Item]:
        """Return the facts that an earlier reading of the window's messages gave."""
        items = (piece.item for piece in self.window.pieces if self.window.again)
        return {
            fact.id: fact
            for item in items
            if can_rebuild(index, item) and item.id not in self.reading.doubted
            for fact in index.facts.find("source", item.id).values()
            if fact.sources[-1] == item.id and fact.id not in self.fresh
        }

    def leaving(self, index: Index) -> set[str]:
        """Return the ids of those that go. A pinned one yields only to its own words."""
        renewed = {fact.id for fact, _ in self.facts}
        return {i for i, fact in self.outgoing(index).items() if i in renewed or not fact.pinned}

    def staying(self, index: Index) -> Facts:
        """Return the facts that the new ones will stand beside."""
        return index.facts.without(ids) if (ids := self.leaving(index)) else index.facts


def reconcile_facts(runtime: Runtime, state: State) -> Steps[Update]:
    """Store the window's facts. The write of the last of them marks its messages as read."""
    reading, usage = state["reading"], UsageTracker()
    assert reading is not None
    written: list[str] = []
    is_read = reading.is_whole
    for batch in _batches(runtime, state, reading):
        stored = yield from _store(runtime, usage, replace(batch, fresh=batch.fresh.union(written)))
        if stored is None:
            is_read = False
            break
        written += stored
    update = window_done(state, is_read=is_read, is_down=not (is_read or written))
    return update | {"written": written, "new_facts": written, "warnings": usage.warnings}


def _batches(runtime: Runtime, state: State, reading: Reading) -> Iterator[_Batch]:
    windows, room, left = state["windows"], _room(runtime), reading.facts
    window, fresh = windows[state["done"]], set(state["new_facts"])
    incomplete = {piece.item.id for number in state["failed"] for piece in windows[number].pieces}
    read = {p.item.id for p in window.pieces if p.is_last and reading.is_whole} - incomplete

    def shown(stored: Stored) -> dict[str, Any]:
        assert isinstance(stored.record, Item)
        return _entry("n999", stored.record, room)

    while True:
        facts = first_within(int(_NEW_SHARE * room), left, shown) or left[:1]
        left = left[len(facts) :]
        yield _Batch(window, reading, facts, set() if left else read, fresh)
        if not left:
            return


def _store(runtime: Runtime, usage: UsageTracker, batch: _Batch) -> Steps[list[str] | None]:
    """Return the ids of the facts written, or `None` if the model failed."""
    new = {f"n{n}": fact for n, (fact, _) in enumerate(batch.facts, 1) if isinstance(fact, Item)}
    index, known = _related(runtime, batch, new)
    # No lock is held while the model thinks, so another writer may add a fact that it should see.
    attempts_left = _ATTEMPTS
    while True:
        labels = Labelled({f"k{n}": fact for n, fact in enumerate(known, 1)}, new)
        with index.lock:
            all_repeat = all(map(batch.staying(index).duplicate_of, new.values()))
        is_plain = all_repeat or len(known) + len(new) == 1
        decisions = {} if is_plain else (yield from _decide(runtime, usage, labels))
        if decisions is None:
            return None
        attempts_left -= 1
        with runtime.store.writing(batch.window.group):
            shown = {fact.id for fact in known}
            index, known = _related(runtime, batch, new)
            if not attempts_left or shown.issuperset(fact.id for fact in known):
                return _commit(runtime, batch, labels, decisions)


def _related(runtime: Runtime, batch: _Batch, new: dict[str, Item]) -> tuple[Index, list[Item]]:
    """Return an index, and the current facts of the same user and agent nearest the new ones."""
    if not new:
        return Index(), []
    store, group, room = runtime.store, batch.window.group, _room(runtime)
    scope = Filter.exactly(group)
    vectors = np.array([vectors[0] for _, vectors in batch.facts if vectors is not None])
    index = store.cached_index(scope) or store.index_near(vectors, scope, fact=True)
    count = max(_FEWEST_SHOWN, _SHOWN_PER_FACT * len(new))
    with index.lock:
        staying = batch.staying(index)
        unwanted = staying.timeline(scope, None).hidden | batch.leaving(index)
        # The scope also admits other agents' facts, if it names no agent.
        in_group = np.array([across_sessions(one) == group for one in index.scopes], bool)
        among = index.corpus.alive.values & index.is_fact.values & in_group[index.scope_of.values]
        among[[index.rows[fact_id] for fact_id in unwanted]] = False
        if not among.any():
            return index, []
        nearest = [best(signals.cosines(index.corpus, v), among, count).tolist() for v in vectors]
        rows = list(dict.fromkeys(row for rank in zip_longest(*nearest) for row in rank))[:count]
        facts = [index.corpus.item(row) for row in rows]
    left = room - tokens_of({"known": [], "new": _for_prompt(new, room)})
    return index, first_within(left, facts, lambda fact: _entry("k999", fact, room))


def _room(runtime: Runtime) -> int:
    return runtime.room_for_data(runtime.prompts.reconcile, Decisions)


def _decide(
    runtime: Runtime, usage: UsageTracker, labels: Labelled
) -> Steps[dict[str, Decision] | None]:
    room = _room(runtime)
    data = {"known": _for_prompt(labels.known, room), "new": _for_prompt(labels.new, room)}
    reply = yield from usage.ask(
        ModelCall("reconcile", runtime.prompts.reconcile, data, Decisions), RETRY
    )
    return None if reply is None else {decision.id: decision for decision in reply.decisions}


def _for_prompt(facts: dict[str, Item], room: int) -> list[dict[str, Any]]:
    return [_entry(label, fact, room) for label, fact in facts.items()]


def _entry(label: str, fact: Item, room: int) -> dict[str, Any]:
    entry = {
        "id": label,
        "speaker": fact.speaker,
        "text": clip(fact.text, int(_ONE_FACT_SHARE * room)),
        "said_on": fact.said_locally.date().isoformat(),
    }
    first, last = fact.happened_at, fact.happened_until
    if first is None:
        return entry
    end = " onwards" if last is None else f" to {last}" * (last != first)
    return entry | {"date": f"{first}{end}"}


def _commit(
    runtime: Runtime, batch: _Batch, labels: Labelled, decisions: dict[str, Decision]
) -> list[str]:
    store, again = runtime.store, batch.window.again
    unchanged = _unchanged(runtime, batch.reading.shown)
    changed = {item.id for item in batch.reading.shown} - unchanged.keys()
    vectors = {fact.id: vectors for fact, vectors in batch.facts}
    index = (
        store.index(Filter.exactly(batch.window.group), fact=True) if vectors or again else Index()
    )
    with index.lock:
        open_to_reading = {
            item.id
            for item in unchanged.values()
            if not item.extracted or (again and can_rebuild(index, item))
        }
        read, outgoing = batch.finishes & open_to_reading, batch.outgoing(index)
        facts = [
            replace(fact, pinned=True) if fact.id in outgoing and outgoing[fact.id].pinned else fact
            for fact in linked(batch.staying(index), _placed(index.facts, labels), decisions)
            if (fact.id in outgoing or fact.id not in index.records)
            and open_to_reading.issuperset(fact.sources)
            and changed.isdisjoint(fact.context)
        ]
        dropped = [
            fact
            for fact in outgoing.values()
            if fact.sources[-1] in read and fact.id not in vectors and not fact.pinned
        ]
        derived = DerivedRecords(index)
        derived.add_summaries_of(f for f in facts if f.conflicts or index.facts.rivals(f.claim))
        derived.add_summaries_of(outgoing.values())
    marked = store.revised({i: {"extracted": True} for i in read if not unchanged[i].extracted})
    put = [Stored(fact, vectors[fact.id]) for fact in facts]
    store.commit(put + marked + derived.put(store), derived.delete + list(dropped))
    remove_late_arrivals(store, batch.window.group, unchanged.values() if facts else ())
    return [fact.id for fact in facts]


def _placed(stored: Facts, labels: Labelled) -> Labelled:
    """Number the new facts. One that is read late, or again, takes its message's place."""

    def placed(fact: Item, arrival: int) -> Item:
        later = (
            other.order
            for other in stored.find("resource", fact.resource_id).values()
            if other.said_at == fact.said_at and other.position >= fact.position
        )
        return replace(fact, arrival=arrival, place=min(later, default=None))

    numbered = enumerate(labels.new.items(), stored.last_arrival + 1)
    return labels._replace(new={label: placed(fact, n) for n, (label, fact) in numbered})


def _unchanged(runtime: Runtime, shown: list[Item]) -> dict[str, Item]:
    """Return, as they are now, the items shown that nobody has edited or forgotten meanwhile."""
    texts = {item.id: item.text for item in shown}
    return {
        item.id: item
        for item, _ in runtime.store.get(texts, Filter())
        if isinstance(item, Item) and item.text == texts[item.id]
    }
