"""Storing facts that another system extracted: one atomic write, with no chat model."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from langchain_memu.domain.expiry import Expiry
from langchain_memu.domain.messages import Message
from langchain_memu.domain.records import Edit, Item, Resource
from langchain_memu.domain.requests import MemorizeRequest, RememberRequest, Source
from langchain_memu.domain.scope import Filter, across_sessions
from langchain_memu.domain.text import digest
from langchain_memu.forget.derived import DerivedRecords
from langchain_memu.forget.expired import remove_expired
from langchain_memu.graphs import Update
from langchain_memu.memorize.embedding import write_embedded
from langchain_memu.memorize.placement import without_duplicates
from langchain_memu.memorize.remember import as_mention, stated_fact
from langchain_memu.memorize.state import State
from langchain_memu.memorize.verbatim import not_stored
from langchain_memu.runtime import Runtime
from langchain_memu.store import Facts, Index, Revised, Stored


@dataclass
class _Plan:
    """How the store has to change to hold some facts."""

    request: MemorizeRequest
    expiry: Expiry
    known: Facts
    """The stored facts and the planned ones, so that two alike become mentions of one claim."""
    present: list[Item] = field(default_factory=list)
    fresh: dict[str, Item] = field(default_factory=dict)
    replaced: dict[str, Item] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)

    def add(self, index: Index, source: Source, memory: Message) -> None:
        fact = self._as_fact(source, memory)
        old = index.item(fact.id)
        if old is None and fact.id in index.forgotten(fact.resource_id):
            self.skipped["forgotten"] += 1
        elif old and (old.digest == fact.digest or old.said_at > fact.said_at):
            self.present.append(old)
        elif self.expiry.has_passed(memory.expires_at):
            self.skipped["lapsed"] += 1
        elif self.expiry.has_passed(fact.expires_at):
            self.skipped["expired"] += 1
        elif fact.id not in self.fresh:
            fact = self._rewritten(old, fact) if old else as_mention(self.known, fact)
            self.known.add(fact)
            self.fresh[fact.id] = fact
            self.present.append(fact)

    def _as_fact(self, source: Source, memory: Message) -> Item:
        scope, at = self.request.scope, memory.created_at or self.request.at
        # A memory's own date can end its life sooner, but is no exemption from retention.
        deadline = self.request.expires_at
        latest = self.expiry.lifetime(at, deadline)["expires_at"]
        if memory.expires_at and (latest is None or memory.expires_at < latest):
            deadline = memory.expires_at
        stated = RememberRequest(
            scope,
            memory.text,
            "profile" if memory.role == "user" else "knowledge",
            pinned=False,
            at=at,
            metadata=dict(memory.metadata),
            expires_at=deadline,
        )
        fact_id = digest("imported", scope, source.conversation_id, memory.id or memory.digest)
        fact = stated_fact(self.known, stated, fact_id, self.expiry)
        return replace(fact, role=memory.role, name=memory.name, digest=memory.digest)

    def _rewritten(self, old: Item, fact: Item) -> Item:
        """Return a memory's new text as a claim of its own, with the old text in its history."""
        self.replaced[old.id] = old
        self.known.remove(old)
        edit_id = digest("edit", old.id, fact.text, old.edits[-1].id if old.edits else None)
        edit = Edit(id=edit_id, text=old.text, replaced_at=fact.said_at)
        claim = digest("claim", old.id, fact.text)
        return replace(fact, claim=claim, pinned=old.pinned, edits=(*old.edits, edit))


def store_facts(runtime: Runtime, state: State) -> Update:
    """Store the facts that are new, and apply the changes that a later export has."""
    request = state["request"]
    store, scope, (source,) = runtime.store, request.scope, request.sources
    memories = without_duplicates(source.messages)

    def prepare() -> tuple[list[Item], Callable[[list[Stored]], _Plan]]:
        index = store.index(Filter.exactly(across_sessions(scope)), fact=True)
        with index.lock:
            plan = _Plan(request, runtime.expiry(), index.facts.without(()))
            for memory in memories:
                plan.add(index, source, memory)

        def write(facts: list[Stored]) -> _Plan:
            with index.lock:
                derived = DerivedRecords(index)
                written = [one.record for one in facts if isinstance(one.record, Item)]
                derived.add_summaries_of([*written, *plan.replaced.values()])
            put = [Revised(*one) if one.record.id in plan.replaced else one for one in facts]
            put += [
                Stored(Resource(id=f.resource_id, scope=scope, modality="conversation", url=url))
                for f in written
                if f.id not in plan.replaced
            ]
            store.commit(put + derived.put(store), derived.delete)
            return plan

        return list(plan.fresh.values()), write

    url = source.url
    remove_expired(runtime, Filter.exactly(scope))
    plan = write_embedded(runtime, scope, prepare, progress=request.progress)
    skipped = not_stored("memories", plan.skipped["expired"], plan.skipped["forgotten"])
    if lapsed := plan.skipped["lapsed"]:
        skipped.append(f"{lapsed} of the memories were past their expiration_date and not stored.")
    return {
        "resource_ids": [fact.resource_id for fact in plan.present],
        "item_ids": [fact.id for fact in plan.present],
        "written": list(plan.fresh),
        "warnings": [*request.warnings, *skipped],
    }
