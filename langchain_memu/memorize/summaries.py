"""Having the model bring category summaries and captions up to date, in one call a resource."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import BaseModel, Field

from langchain_memu.memorize.derived import summaries_touched
from langchain_memu.memorize.state import State
from langchain_memu.models.chat import Ask
from langchain_memu.models.parsing import Label
from langchain_memu.records import Item, Record, Resource, Summary, Written
from langchain_memu.runtime import Meter, Runtime, Steps, Update
from langchain_memu.scope import Filter, across_sessions
from langchain_memu.store.rows import Stored
from langchain_memu.store.view import CAPTION_TOKENS, SUMMARY_TOKENS, View, viewing
from langchain_memu.text import clip, count_tokens

_PROMPT_TOKENS = 6000
_FALLBACK = "Quotes stand in for them; repeat the call to have them written."


class CategorySummary(BaseModel):
    """One category in the model's reply."""

    name: Label
    summary: Annotated[str, Field(max_length=4000)]


class Summaries(BaseModel):
    """The model's reply."""

    categories: list[CategorySummary]
    caption: Annotated[str, Field(max_length=4000)] | None = None


@dataclass(frozen=True)
class _Job:
    """One text to write: from the one before and the new facts, or afresh from the latest."""

    id: str
    stored: Record | None
    so_far: Written | None
    facts: list[Item]
    fact_count: int

    def shown(self) -> dict[str, Any]:
        facts = [f"{fact.text} ({fact.happened_at or fact.said_at.date()})" for fact in self.facts]
        return {"summary_so_far": self.so_far.text if self.so_far else "", "facts": facts}

    def written(self, text: str, tokens: int) -> Written:
        times = [part.said_at for part in (*self.facts, self.so_far) if part]
        return Written(
            text=clip(text.strip(), tokens), said_at=max(times), fact_count=self.fact_count
        )


def update_summaries(runtime: Runtime, state: State) -> Steps[Update]:
    """Update what is behind among the summaries and captions that the call's facts feed."""
    meter, scope = Meter(), Filter.exactly(across_sessions(state["scope"]))
    read = [*state["item_ids"], *(piece.item.id for w in state["windows"] for piece in w)]
    index = runtime.store.index(scope, fact=True)
    by_resource: dict[str, dict[str, Item]] = {}
    with index.lock:
        for fact in (f for item_id in read for f in index.facts.find("source", item_id).values()):
            by_resource.setdefault(fact.resource_id, {})[fact.id] = fact
    for number, (resource_id, facts) in enumerate(by_resource.items()):
        index = runtime.store.index(scope, fact=True) if number else index
        with viewing(index, scope) as view:
            names = summaries_touched(index, facts.values())
            budget, new = _PROMPT_TOKENS // (len(names) + 1), set(state["written"])
            jobs = {name: _job(view, "summary", key, new, budget) for key, name in names.items()}
            caption = _job(view, "resource", resource_id, new, budget)
        behind = {name: job for name, job in sorted(jobs.items()) if job}
        if (behind or caption) and not (yield from _write(runtime, state, meter, behind, caption)):
            break
    return {"warnings": meter.warnings}


def _job(view: View, by: str, key: str, new: set[str], budget: int) -> _Job | None:
    stored, every = view.index.records.get(key), view.index.facts.find(by, key)
    so_far = getattr(stored, "written" if by == "summary" else "caption", None)
    if so_far and so_far.fact_count == len(every):
        return None
    added = every.keys() & new
    if so_far and so_far.fact_count + len(added) != len(every):
        so_far = None
    facts: list[Item] = []
    for fact in reversed(every.values()):
        budget -= count_tokens(fact.text) + 5
        if (so_far and fact.id not in added) or (facts and budget < 0):
            break
        if view.visible[view.index.rows[fact.id]]:
            facts.insert(0, fact)
    return _Job(key, stored, so_far, facts, len(every)) if facts or so_far else None


def _write(
    runtime: Runtime, state: State, meter: Meter, jobs: dict[str, _Job], caption: _Job | None
) -> Steps[bool]:
    """Ask for the texts and store them. False if the model failed."""
    asked = {name: job for name, job in jobs.items() if job.facts}
    data: dict[str, Any] = {"categories": [{"name": n} | job.shown() for n, job in asked.items()]}
    data |= {"conversation": caption.shown()} if caption and caption.facts else {}
    reply: Summaries | None = Summaries(categories=[])
    if asked or "conversation" in data:
        ask = Ask("summarize", runtime.prompts.summarize, data, Summaries)
        reply = yield from meter.ask(ask, _FALLBACK)
    if reply is None:
        return False
    texts = {category.name: category.summary for category in reply.categories}
    done: list[tuple[_Job, Record]] = []
    for name, job in jobs.items():
        # A job with no facts only repeated what the text already says.
        if text := (
            texts.get(name, "") if job.facts or not job.so_far else job.so_far.text
        ).strip():
            scopes = [f.scope for f in job.facts] + (
                [job.stored.scope] if job.so_far and job.stored else []
            )
            common = {k: v for k, v in scopes[0].items() if all(s.get(k) == v for s in scopes)}
            written = job.written(text, SUMMARY_TOKENS)
            done.append((job, Summary(id=job.id, scope=common, name=name, written=written)))
    if caption and isinstance(caption.stored, Resource):
        text = (reply.caption or "") if caption.facts or not caption.so_far else caption.so_far.text
        if text.strip():
            written = caption.written(text, CAPTION_TOKENS)
            done.append((caption, replace(caption.stored, caption=written)))
    if len(done) < len(jobs) + bool(caption):
        meter.warnings.append(f"The model left out some summaries. {_FALLBACK}")
    with runtime.store.writing(state["scope"]):
        runtime.store.commit(
            [Stored(record) for job, record in done if _still_holds(runtime, state, job)]
        )
    return True


def _still_holds(runtime: Runtime, state: State, job: _Job) -> bool:
    """Tell that nothing which the text was written from changed while the model wrote it."""
    scope = Filter.exactly(across_sessions(state["scope"]))
    with viewing(runtime.store.index(scope, fact=True), scope) as view:
        index = view.index
        return index.records.get(job.id) == job.stored and all(
            index.item(fact.id) == fact and view.visible[index.rows[fact.id]] for fact in job.facts
        )
