"""The nodes that recall a layer. Each selects its own records from the round's one search."""

from collections.abc import Callable
from dataclasses import replace

from langchain_memu.domain import limits
from langchain_memu.graphs import Steps, UsageTracker
from langchain_memu.retrieve.model_ranker import candidate_count, rank_with_model
from langchain_memu.retrieve.profile import profile_within
from langchain_memu.retrieve.rerank import apply_ranker, apply_reranker
from langchain_memu.retrieve.search import R
from langchain_memu.retrieve.state import Outcome, Retrieval
from langchain_memu.retrieve.sufficiency import CONFIDENT
from langchain_memu.runtime import Runtime

_PROFILE_SHARE = 0.35
_USUAL_ITEM_TOKENS = 15


def profile_recall(runtime: Runtime, run: Retrieval, usage: UsageTracker) -> Outcome:
    """Select what every request should know of the user. It runs only with a token budget."""
    if len(run.request.scope.values(runtime.scopes.owner) or ()) != 1:
        return "not one user's memory", run
    tokens = int(_PROFILE_SHARE * (run.config.budget_tokens or 0))
    profile = profile_within(runtime, run.request, tokens)
    return f"{len(profile)} entries", replace(run, has_profile=True, profile=profile)


def category_recall(runtime: Runtime, run: Retrieval, usage: UsageTracker) -> Steps[Outcome]:
    """Select the topics that the query is about."""
    if not (config := run.config.category).enabled:
        return "disabled", run
    select = run.search.categories
    found, how = yield from _select(runtime, run, usage, "categories", select, config.top_k)
    return f"{len(found)} by {how}", run.with_found(categories=found)


def item_recall(runtime: Runtime, run: Retrieval, usage: UsageTracker) -> Steps[Outcome]:
    """Select the messages, passages and facts that match the query, and apply the user's hooks."""
    if not (config := run.config.item).enabled:
        return "disabled", run
    budget, top_k = run.config.budget_tokens, config.top_k
    if budget is not None and config.ranking == "relevance":
        found = run.search.items_within(budget)
    else:
        has_hook = runtime.reranker or runtime.ranker
        top_k = top_k if budget is None else min(budget // _USUAL_ITEM_TOKENS + 1, limits.TOP_K)
        found = run.search.items(max(top_k, config.rerank_top_k) if has_hook else top_k)
    how, top_k = "rag", top_k if budget is None else len(found)
    is_unsure = run.method == "hybrid" and run.search.confidence < CONFIDENT
    if found and (run.method == "llm" or is_unsure):
        topics = [category.name for category in run.merge_rounds().categories]
        candidates = run.search.items(candidate_count(run), also_from=topics)
        ranked = yield from rank_with_model(runtime, run, usage, "items", candidates, top_k)
        found, how = (found, how) if ranked is None else (ranked, "llm")
    if runtime.reranker and how == "rag":
        found = apply_reranker(runtime.reranker, run, usage, found, top_k)
        how = "rag and reranker"
    if runtime.ranker:
        found, how = apply_ranker(runtime.ranker, run, usage, found), f"{how} and own ranker"
    found = found[:top_k]
    return f"{len(found)} by {how}", replace(run.with_found(items=found), searched_items=True)


def resource_recall(runtime: Runtime, run: Retrieval, usage: UsageTracker) -> Steps[Outcome]:
    """Select the sources that match the query."""
    if not (config := run.config.resource).enabled:
        return "disabled", run
    if run.config.budget_tokens is not None and run.searched_items:
        return "the items fill the budget", run  # Excerpts would quote the same messages again.
    select = run.search.resources
    found, how = yield from _select(runtime, run, usage, "resources", select, config.top_k)
    return f"{len(found)} by {how}", run.with_found(resources=found)


def _select(
    runtime: Runtime,
    run: Retrieval,
    usage: UsageTracker,
    layer: str,
    best: Callable[[int], list[R]],
    top_k: int,
) -> Steps[tuple[list[R], str]]:
    """Return a layer's best records, and the method that chose them."""
    if run.method == "llm" and (candidates := best(candidate_count(run))):
        ranked = yield from rank_with_model(runtime, run, usage, layer, candidates, top_k)
        if ranked is not None:
            return ranked, "llm"
    return best(top_k), "rag"
