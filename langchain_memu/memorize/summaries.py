"""Having the model bring category summaries and captions up to date, every so many facts."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import BaseModel, Field

from langchain_memu.domain.expiry import Expiry
from langchain_memu.domain.records import Item, Record, Resource, Summary, Written
from langchain_memu.domain.scope import Filter, Scope, across_sessions
from langchain_memu.domain.text import clip
from langchain_memu.forget.derived import remove_late_arrivals
from langchain_memu.graphs import Steps, Update, UsageTracker
from langchain_memu.memorize.state import State
from langchain_memu.models.budget import first_within, tokens_of
from langchain_memu.models.chat import ModelCall
from langchain_memu.models.parsing import Label, asked_up_to
from langchain_memu.runtime import Runtime
from langchain_memu.store import (
    CAPTION_TOKENS,
    SUMMARY_TOKENS,
    Revised,
    Stored,
    View,
    summary_id,
)

# A new memory is summarised at these numbers of facts, and from then on at each multiple of _EVERY.
_FIRST_WRITINGS = (1, 2, 3, 8)
_EVERY = 16
_MESSAGES_IN_A_TURN = 6
# Shares of a prompt's room.
_ONE_JOB_SHARE, _ONE_FACT_SHARE = 0.5, 0.1
_FALLBACK = "Quotes stand in for them; repeat the call to have them written."


class CategorySummary(BaseModel):
    """One category in the model's reply."""

    name: Label
    summary: Annotated[str, Field(json_schema_extra=asked_up_to(4 * SUMMARY_TOKENS))]


class Summaries(BaseModel):
    """The model's reply."""

    categories: list[CategorySummary]
    caption: Annotated[str, Field(json_schema_extra=asked_up_to(4 * CAPTION_TOKENS))] | None = None


@dataclass(frozen=True)
class _Job:
    """A summary or caption to write: its old text plus new facts, or the latest facts alone."""

    id: str
    category: str | None
    """`None` for a resource's caption."""
    stored: Record | None
    so_far: Written | None
    facts: list[Item]
    made_from: list[Item]
    """Every fact that the new text stands for."""
    shown: dict[str, Any]

    def record(self, reply: Summaries, expiry: Expiry) -> Record | None:
        """Return what to store, or `None` if the model left this text out."""
        texts = {category.name: category.summary for category in reply.categories}
        text = reply.caption if self.category is None else texts.get(self.category)
        if self.so_far and not self.facts:  # The new facts only repeat what it already says.
            text = self.so_far.text
        if not (text and text.strip()):
            return None
        written = Written(
            text=clip(text.strip(), CAPTION_TOKENS if self.category is None else SUMMARY_TOKENS),
            said_at=max(part.said_at for part in (*self.facts, self.so_far) if part),
            fact_count=len(self.made_from),
            expires_at=expiry.inherited(self.made_from)["expires_at"],
        )
        if self.category is None:
            return (
                replace(self.stored, caption=written) if isinstance(self.stored, Resource) else None
            )
        first, *others = [fact.scope for fact in self.facts] + (
            [self.stored.scope] if self.so_far and self.stored else []
        )
        common = {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}
        return Summary(id=self.id, scope=common, name=self.category, written=written)

    def is_still_valid(self, view: View) -> bool:
        """Tell that nothing which the text was written from changed while the model wrote it."""
        index = view.index
        return index.records.get(self.id) == self.stored and all(
            index.item(fact.id) in (fact, replace(fact, pinned=not fact.pinned))
            and view.visible[index.rows[fact.id]]
            for fact in self.facts
        )


def update_summaries(runtime: Runtime, state: State) -> Steps[Update]:
    """Rewrite the summaries and the call's captions: after a turn, only every so many facts.

    Until then reads quote the facts that a summary lacks. A document, an import, an edit and the
    repeat of a call that failed do not wait.
    """
    usage, group = UsageTracker(), across_sessions(state["scope"])
    new, is_turn = len(state["new_facts"]), _is_turn(state)
    if is_turn and not new:
        return {}
    index = runtime.store.index(Filter.exactly(group), fact=True)
    with index.lock:
        total = len(index.facts.of_group(group))
        has_facts = any(index.facts.find("source", item_id) for item_id in state["item_ids"])
    counts = range(total - new + 1, total + 1)
    is_due = any(count in _FIRST_WRITINGS or count % _EVERY == 0 for count in counts)
    if is_due or (has_facts and not is_turn):
        yield from _write(runtime, usage, group, state["resource_ids"])
    return {"warnings": usage.warnings}


def _is_turn(state: State) -> bool:
    if not 0 < len(state["written"]) - len(state["new_facts"]) <= _MESSAGES_IN_A_TURN:
        return False
    return all(source.modality == "conversation" for source in state["request"].sources)


def update_all_summaries(runtime: Runtime, state: State) -> Steps[Update]:
    """Rewrite every summary and caption in a consolidated scope that lacks some of its facts."""
    usage, scope = UsageTracker(), state["consolidation"].scope
    index = runtime.store.index(scope, fact=True)
    by_group: dict[tuple[tuple[str, str], ...], dict[str, None]] = {}
    with index.lock:
        for fact in index.facts:
            if scope.admits(fact.scope):
                group = tuple(across_sessions(fact.scope).items())
                resources = by_group.setdefault(group, {})
                resources |= {} if fact.remembered else {fact.resource_id: None}
    for group, resources in by_group.items():
        yield from _write(runtime, usage, dict(group), list(resources))
    return {"warnings": usage.warnings}


def _write(
    runtime: Runtime, usage: UsageTracker, group: Scope, resource_ids: list[str]
) -> Steps[None]:
    """Ask for the texts that are behind. A call takes one caption, and the summaries that fit."""
    store, scope = runtime.store, Filter.exactly(group)
    room = runtime.room_for_data(runtime.prompts.summarize, Summaries)
    with runtime.viewing(scope, store.index(scope, fact=True)) as view:
        names = sorted({name for f in view.index.facts.of_group(group) for name in f.categories})
        summaries = [job for n in names if (job := _job(view, summary_id(group, n), n, room))]
        captions = [job for one in resource_ids if (job := _job(view, one, None, room))]
    while waiting := captions[:1] + summaries:
        jobs = first_within(room, waiting, lambda job: [job.category, job.shown]) or waiting[:1]
        captions, summaries = captions[1:], waiting[len(jobs) :]
        if (reply := (yield from _ask(runtime, usage, jobs))) is None:
            return
        done = [(job, record) for job in jobs if (record := job.record(reply, runtime.expiry()))]
        if len(done) < len(jobs):
            usage.warnings.append(f"The model left out some summaries. {_FALLBACK}")
        with store.writing(group):
            with runtime.viewing(scope, store.index(scope, fact=True)) as view:
                valid = [(job, record) for job, record in done if job.is_still_valid(view)]
            store.commit([(Revised if job.stored else Stored)(record) for job, record in valid])
            remove_late_arrivals(store, group, (f for job, _ in valid for f in job.made_from))


def _job(view: View, key: str, category: str | None, room: int) -> _Job | None:
    """Plan one text, unless it is up to date."""
    stored, by = view.index.records.get(key), "resource" if category is None else "summary"
    every = list(view.index.facts.find(by, key).values())
    so_far = stored.written if isinstance(stored, Summary) else None
    so_far = stored.caption if isinstance(stored, Resource) else so_far
    if so_far and so_far.fact_count == len(every):
        return None

    def line(fact: Item) -> str:
        day = fact.happened_at or fact.said_locally.date()
        return f"{clip(fact.text, int(_ONE_FACT_SHARE * room))} ({day})"

    old = clip(so_far.text, room // 4) if so_far else ""
    latest_first = reversed(view.facts_since(so_far, by, key))
    facts = first_within(int(_ONE_JOB_SHARE * room) - tokens_of(old), latest_first, line)[::-1]
    shown = {"summary_so_far": old, "facts": [line(fact) for fact in facts]}
    return _Job(key, category, stored, so_far, facts, every, shown) if facts or so_far else None


def _ask(runtime: Runtime, usage: UsageTracker, jobs: list[_Job]) -> Steps[Summaries | None]:
    shown = {job.category: job.shown for job in jobs if job.facts}
    if not shown:
        return Summaries(categories=[])
    data: dict[str, Any] = {"conversation": shown.pop(None)} if None in shown else {}
    data["categories"] = [{"name": name} | job for name, job in shown.items()]
    ask = ModelCall("summarize", runtime.prompts.summarize, data, Summaries)
    return (yield from usage.ask(ask, _FALLBACK))
