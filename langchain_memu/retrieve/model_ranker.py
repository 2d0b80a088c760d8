"""Ranking by the chat model, on a prompt whose size does not depend on the store's."""

import json
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from langchain_memu.domain.text import clip, count_tokens
from langchain_memu.graphs import Steps, UsageTracker
from langchain_memu.models.chat import ModelCall
from langchain_memu.models.parsing import Label, asked_up_to
from langchain_memu.retrieve.block import plain_line
from langchain_memu.retrieve.state import R, Retrieval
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
    shown = _numbered_within(run.config.llm_budget_tokens, [plain_line(c) for c in candidates])
    data = {
        "query": clip(run.search.query, _QUERY_TOKENS),
        "layer": layer,
        "top_k": top_k,
        "candidates": shown,
    }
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
        shown, left = [], budget
        for number, line in enumerate(lines, 1):
            entry = {"id": str(number), "text": clip(line, longest)}
            left -= count_tokens(json.dumps(entry, ensure_ascii=False)) + 1
            if left < 0:
                break
            shown.append(entry)
        if len(shown) == len(lines):
            break
    return shown
