"""Ranking by the chat model, on a prompt whose size does not depend on the store's."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from langchain_memu.domain.text import clip
from langchain_memu.graphs import Steps, UsageTracker
from langchain_memu.models.budget import first_within, room_for_data, tokens_of
from langchain_memu.models.chat import ModelCall
from langchain_memu.models.parsing import Label, asked_up_to
from langchain_memu.retrieve.block import plain_line
from langchain_memu.retrieve.search import R
from langchain_memu.retrieve.state import Retrieval
from langchain_memu.runtime import Runtime

_SMALLEST_CANDIDATE_TOKENS = 10
_FEWEST_CANDIDATES = 16
_QUERY_TOKENS = 500
_REASON_TOKENS = 75
_FALLBACK = "They were ranked by vectors and keywords."


class Choice(BaseModel):
    """One candidate that the model chose."""

    id: Label
    reason: Annotated[str, Field(json_schema_extra=asked_up_to(200))] | None = None


def _as_choice(value: Any) -> Any:
    return value if isinstance(value, dict) else {"id": value}


class Ranking(BaseModel):
    """The model's reply."""

    results: list[Annotated[Choice, BeforeValidator(_as_choice)]]


def candidate_count(run: Retrieval) -> int:
    """Return the most candidates that could fit the budget."""
    return run.config.llm_budget_tokens // _SMALLEST_CANDIDATE_TOKENS


def rank_with_model(
    runtime: Runtime,
    run: Retrieval,
    usage: UsageTracker,
    layer: str,
    candidates: list[R],
    top_k: int,
) -> Steps[list[R] | None]:
    """Return the candidates that the model chose, or `None` if its reply cannot be used."""
    room = room_for_data(run.config.llm_budget_tokens, runtime.prompts.rank, Ranking)
    query = clip(run.search.query, min(_QUERY_TOKENS, room // 5))
    data = {"query": query, "layer": layer, "top_k": top_k, "candidates": []}
    data["candidates"] = shown = _numbered_within(
        room - tokens_of(data), [plain_line(candidate) for candidate in candidates]
    )
    call = ModelCall("rank", runtime.prompts.rank, data, Ranking)
    if (ranking := (yield from usage.ask(call, _FALLBACK))) is None:
        return None
    offered = {entry["id"]: candidate for entry, candidate in zip(shown, candidates, strict=False)}
    reasons = {choice.id: choice.reason or "" for choice in ranking.results if choice.id in offered}
    if ranking.results and not reasons:
        usage.warnings.append(f"The model ranked only {layer} that do not exist. {_FALLBACK}")
        return None
    return [
        replace(offered[number].with_score(1 - place / top_k), reason=clip(reason, _REASON_TOKENS))
        for place, (number, reason) in enumerate(list(reasons.items())[:top_k])
    ]


def _numbered_within(budget: int, lines: list[str]) -> list[dict[str, str]]:
    """Number the lines, and keep them all if they fit, else as many shortened ones as do."""
    for longest in (budget, budget // _FEWEST_CANDIDATES):
        numbered = ({"id": str(n), "text": clip(line, longest)} for n, line in enumerate(lines, 1))
        shown = first_within(budget, numbered, lambda entry: entry)
        if len(shown) == len(lines):
            break
    return shown
