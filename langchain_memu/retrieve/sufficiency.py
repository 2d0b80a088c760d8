"""The nodes that decide whether what was recalled so far is enough."""

from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, Field

from langchain_memu.domain.text import clip, count_tokens
from langchain_memu.graphs import Steps, UsageTracker
from langchain_memu.models.budget import room_for_data, tokens_of
from langchain_memu.models.chat import ModelCall
from langchain_memu.retrieve.block import format_block
from langchain_memu.retrieve.state import Outcome, Retrieval
from langchain_memu.runtime import Runtime

CONFIDENT = 0.5
"""The confidence from which the best item is taken to match the query."""

_QUERY_TOKENS = 300
_FOLLOW_UP_TOKENS = 250


class Sufficiency(BaseModel):
    """The model's reply."""

    sufficient: bool
    next_step_query: Annotated[str, Field(max_length=1000)] | None = None


def category_sufficiency(runtime: Runtime, run: Retrieval, usage: UsageTracker) -> Steps[Outcome]:
    """Stop if a model or the user's judge finds that the summaries answer the query."""
    only_topics = any(r.categories for r in run.rounds) and not any(r.items for r in run.rounds)
    # Topics tell nothing of what a shared scope or the store's entries hold.
    only_topics &= not (run.request.options.shared or run.config.store_entries)
    may_stop = run.config.sufficiency_check and run.config.category.stop_early and only_topics
    if may_stop and (judged := (yield from _judge(runtime, run, usage))):
        return _outcome(run, judged)
    return "not judged", run


def item_sufficiency(runtime: Runtime, run: Retrieval, usage: UsageTracker) -> Steps[Outcome]:
    """Stop if the items answer the query, by a judgement or else by confidence."""
    if not (run.config.sufficiency_check and any(one.items for one in run.rounds)):
        return "not judged", run
    if judged := (yield from _judge(runtime, run, usage)):
        return _outcome(run, judged)
    confidence = run.search.confidence
    decision, after = _outcome(run, Sufficiency(sufficient=confidence >= CONFIDENT))
    return f"{decision} (confidence {confidence:.2f})", after


def _judge(runtime: Runtime, run: Retrieval, usage: UsageTracker) -> Steps[Sufficiency | None]:
    asks_model = runtime.chat is not None and run.request.options.model_judges
    if runtime.judge is None and not asks_model:
        return None
    found = run.merge_rounds()
    if runtime.judge and (own := runtime.judge.call(found.rewritten_query, found)) is not None:
        follow_up = clip(own, _FOLLOW_UP_TOKENS) if isinstance(own, str) else None
        return Sufficiency(sufficient=own is True, next_step_query=follow_up)
    if not asks_model:
        return None
    room = room_for_data(run.config.llm_budget_tokens, runtime.prompts.sufficiency, Sufficiency)
    tokens = min(_QUERY_TOKENS, room // (3 * (len(run.rounds) + 1)))
    data = {
        "query": clip(found.rewritten_query, tokens),
        "searches_made": [clip(one.search.query, tokens) for one in run.rounds],
    }
    left = room - tokens_of(data | {"context": ""})
    block = format_block(found, max(left, 0))
    escapes = tokens_of(block) - count_tokens(block)
    data["context"] = block if tokens_of(block) <= left else format_block(found, left - escapes)
    call = ModelCall("sufficiency", runtime.prompts.sufficiency, data, Sufficiency)
    return (yield from usage.ask(call, "Retrieval went on without its judgement."))


def _outcome(run: Retrieval, judged: Sufficiency) -> Outcome:
    if judged.sufficient:
        return "enough", replace(run, enough=True, next_step_query=None)
    follow_up = (judged.next_step_query or "").strip() or None
    return "not enough", replace(run, next_step_query=follow_up)
