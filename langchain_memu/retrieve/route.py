"""The first node: is memory needed, and what should be searched for?"""

from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, Field

from langchain_memu.domain.requests import RetrieveRequest
from langchain_memu.domain.text import clip
from langchain_memu.graphs import Steps, UsageTracker
from langchain_memu.models.budget import first_within, room_for_data, tokens_of
from langchain_memu.models.chat import ModelCall
from langchain_memu.ranking.small_talk import is_pleasantry
from langchain_memu.retrieve.follow_ups import leans_on, standalone
from langchain_memu.retrieve.state import Outcome, Retrieval
from langchain_memu.runtime import Runtime

_TURN_TOKENS = 300


class Routing(BaseModel):
    """The model's reply."""

    needs_retrieval: bool
    rewritten_query: Annotated[str, Field(max_length=1000)] | None = None
    kind: Annotated[str, Field(max_length=20)] | None = None


def route_intention(runtime: Runtime, run: Retrieval, usage: UsageTracker) -> Steps[Outcome]:
    """Decide whether to search, for which standalone query, and by which method."""
    request, config = run.request, run.config
    # The redact hook may have left nothing to search for.
    needed, query, reasoning = bool(request.query.strip()), request.query, False
    if needed and config.route_intention:
        query = standalone(request.recent, request.query)
        asks_model = request.options.always_routes or leans_on(request.recent, request.query)
        if (
            runtime.chat
            and asks_model
            and (routing := (yield from _ask_model(runtime, request, usage)))
        ):
            needed, reasoning = routing.needs_retrieval, routing.kind == "reasoning"
            query = (routing.rewritten_query or "").strip() or query
        else:
            needed = not is_pleasantry(request.query)
    if not needed:
        return "no memory needed", replace(run, needs_retrieval=False)
    method = config.method if runtime.chat else "rag"
    if method == "auto":
        method = "llm" if reasoning else "rag"
    return f"retrieve by {method}", replace(run.with_round(runtime, query), method=method)


def _ask_model(
    runtime: Runtime, request: RetrieveRequest, usage: UsageTracker
) -> Steps[Routing | None]:
    budget = request.options.config.llm_budget_tokens
    room = room_for_data(budget, runtime.prompts.route, Routing)
    last = clip(request.query, min(3 * _TURN_TOKENS, room // 3))
    tokens = min(_TURN_TOKENS, room // 6)
    turns = ({"role": t.role, "text": clip(t.text, tokens)} for t in reversed(request.recent))
    left = room - tokens_of({"earlier_turns": [], "last_turn": last})
    data = {"earlier_turns": first_within(left, turns, lambda t: t)[::-1], "last_turn": last}
    call = ModelCall("route", runtime.prompts.route, data, Routing)
    return (yield from usage.ask(call, "The query was routed by rule."))
