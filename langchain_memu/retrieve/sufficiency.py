"""The stages that decide whether what was recalled so far is enough."""

from typing import Annotated

from pydantic import BaseModel, Field

from langchain_memu.domain.text import clip
from langchain_memu.models.chat import ModelCall
from langchain_memu.retrieve.context import format_context
from langchain_memu.retrieve.hooks import by_own_judge
from langchain_memu.retrieve.stage import Outcome, Run
from langchain_memu.runtime import Steps

CONFIDENT = 0.5
"""The confidence from which the best item is taken to match the query."""

_QUERY_TOKENS = 300
_FOLLOW_UP_TOKENS = 250


class Verdict(BaseModel):
    """The model's reply."""

    sufficient: bool
    next_step_query: Annotated[str, Field(max_length=1000)] | None = None


def category_sufficiency(run: Run) -> Steps[Outcome]:
    """Stop if a model finds that the summaries answer the query."""
    config, state = run.request.config, run.state
    may_stop = config.category.stop_early and state["categories"] and not state["items"]
    if config.sufficiency_check and may_stop and (verdict := (yield from _judge(run))):
        return _outcome(verdict)
    return "not judged", {"enough": False}


def item_sufficiency(run: Run) -> Steps[Outcome]:
    """Stop if the items answer the query, by a model's judgement or else by confidence."""
    config, state = run.request.config, run.state
    if not (config.sufficiency_check and config.item.enabled and state["items"]):
        return "not judged", {"enough": False}
    if verdict := (yield from _judge(run)):
        return _outcome(verdict)
    confidence = state["found"]["confidence"] if state["found"] else 0.0
    decision, update = _outcome(Verdict(sufficient=confidence >= CONFIDENT))
    return f"{decision} (confidence {confidence:.2f})", update


def _judge(run: Run) -> Steps[Verdict | None]:
    if (own := by_own_judge(run)) is not None:
        follow_up = clip(own, _FOLLOW_UP_TOKENS) if isinstance(own, str) else None
        return Verdict(sufficient=own is True, next_step_query=follow_up)
    if run.runtime.chat is None:
        return None
    data = {
        "query": clip(run.state["rewritten_query"], _QUERY_TOKENS),
        "searches_made": [clip(query, _QUERY_TOKENS) for query in run.state["searched"]],
        "context": format_context(run.state, run.request.config.llm_budget_tokens),
    }
    ask = ModelCall("sufficiency", run.runtime.prompts.sufficiency, data, Verdict)
    return (yield from run.usage.ask(ask, "Retrieval went on without its judgement."))


def _outcome(verdict: Verdict) -> Outcome:
    if verdict.sufficient:
        return "enough", {"enough": True, "next_step_query": None}
    follow_up = (verdict.next_step_query or "").strip() or None
    return "not enough", {"enough": False, "next_step_query": follow_up}
