"""Having the model bring category summaries and captions up to date, in one call a resource."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import BaseModel, Field

from langchain_memu.domain.records import Item, Record, Resource, Summary, Written
from langchain_memu.domain.scope import Filter, across_sessions
from langchain_memu.domain.text import clip, count_tokens
from langchain_memu.forget.derived import summaries_touched
from langchain_memu.graphs import Steps, Update, UsageTracker
from langchain_memu.memorize.state import FACT_TOKENS, State
from langchain_memu.models.chat import ModelCall
from langchain_memu.models.parsing import Label, asked_up_to
from langchain_memu.runtime import Runtime
from langchain_memu.store import CAPTION_TOKENS, SUMMARY_TOKENS, Stored, View, viewing

_PROMPT_TOKENS = 6000
_DATE_TOKENS = 5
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
    fact_count: int

    def shown(self) -> dict[str, Any]:
        facts = [
            f"{clip(fact.text, FACT_TOKENS)} ({fact.happened_at or fact.said_at.date()})"
            for fact in self.facts
        ]
        return {"summary_so_far": self.so_far.text if self.so_far else "", "facts": facts}

    def record(self, reply: Summaries) -> Record | None:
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
            fact_count=self.fact_count,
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
    """Rewrite the summaries and captions that do not yet cover the call's facts."""
    usage, store = UsageTracker(), runtime.store
    scope, new = Filter.exactly(across_sessions(state["scope"])), set(state["written"])
    read = [*state["item_ids"], *(piece.item.id for w in state["windows"] for piece in w)]
    by_resource: dict[str, list[Item]] = {}
    with viewing(store.index(scope, fact=True), scope) as view:
        for item_id in dict.fromkeys(read):
            for fact in view.index.facts.find("source", item_id).values():
                by_resource.setdefault(fact.resource_id, []).append(fact)
    for resource_id, facts in by_resource.items():
        with viewing(store.index(scope, fact=True), scope) as view:
            wanted = {**summaries_touched(view.index, facts), resource_id: None}
            budget = _PROMPT_TOKENS // len(wanted)
            jobs = [job for key in wanted if (job := _job(view, key, wanted[key], new, budget))]
        if (reply := (yield from _ask(runtime, usage, jobs))) is None:
            break
        done = [(job, record) for job in jobs if (record := job.record(reply))]
        if len(done) < len(jobs):
            usage.warnings.append(f"The model left out some summaries. {_FALLBACK}")
        with store.writing(state["scope"]):
            with viewing(store.index(scope, fact=True), scope) as view:
                put = [Stored(record) for job, record in done if job.is_still_valid(view)]
            store.commit(put)
    return {"warnings": usage.warnings}


def _job(view: View, key: str, category: str | None, new: set[str], budget: int) -> _Job | None:
    """Plan one text, unless it is up to date."""
    stored = view.index.records.get(key)
    every = view.index.facts.find("resource" if category is None else "summary", key)
    so_far = stored.written if isinstance(stored, Summary) else None
    so_far = stored.caption if isinstance(stored, Resource) else so_far
    if so_far and so_far.fact_count == len(every):
        return None
    added = every.keys() & new
    if so_far and so_far.fact_count + len(added) != len(every):
        so_far = None  # It missed an earlier update.
    facts: list[Item] = []
    for fact in reversed(every.values()):
        if (so_far and fact.id not in added) or budget < 0:
            break
        if view.visible[view.index.rows[fact.id]]:
            budget -= min(count_tokens(fact.text), FACT_TOKENS) + _DATE_TOKENS
            facts.insert(0, fact)
    return _Job(key, category, stored, so_far, facts, len(every)) if facts or so_far else None


def _ask(runtime: Runtime, usage: UsageTracker, jobs: list[_Job]) -> Steps[Summaries | None]:
    shown = {job.category: job.shown() for job in jobs if job.facts}
    if not shown:
        return Summaries(categories=[])
    data: dict[str, Any] = {"conversation": shown.pop(None)} if None in shown else {}
    data["categories"] = [{"name": name} | job for name, job in shown.items()]
    ask = ModelCall("summarize", runtime.prompts.summarize, data, Summaries)
    return (yield from usage.ask(ask, _FALLBACK))
