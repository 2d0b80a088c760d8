"""The nodes that recall a layer. Each selects its own records from the round's one search."""

from collections.abc import Callable
from dataclasses import replace

from langchain_memu.graphs import Steps, UsageTracker
from langchain_memu.retrieve.model_ranker import candidate_count, rank_with_model
from langchain_memu.retrieve.rerank import apply_ranker, apply_reranker
from langchain_memu.retrieve.state import Outcome, R, Retrieval
from langchain_memu.retrieve.sufficiency import CONFIDENT
from langchain_memu.runtime import Runtime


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
    has_hook = runtime.reranker or runtime.ranker
    count = max(config.top_k, config.rerank_top_k) if has_hook else config.top_k
    found, how = run.search.items(count), "rag"
    is_unsure = run.method == "hybrid" and run.search.confidence < CONFIDENT
    if found and (run.method == "llm" or is_unsure):
        topics = [category.name for category in run.merge_rounds().categories]
        candidates = run.search.items(candidate_count(run), also_from=topics)
        ranked = yield from rank_with_model(runtime, run, usage, "items", candidates, config.top_k)
        found, how = (found, how) if ranked is None else (ranked, "llm")
    if runtime.reranker and how == "rag":
        found = apply_reranker(runtime.reranker, run, usage, found)
        how = "rag and reranker"
    if runtime.ranker:
        found, how = apply_ranker(runtime.ranker, run, usage, found), f"{how} and own ranker"
    found = found[: config.top_k]
    return f"{len(found)} by {how}", replace(run.with_found(items=found), searched_items=True)


def resource_recall(runtime: Runtime, run: Retrieval, usage: UsageTracker) -> Steps[Outcome]:
    """Select the sources that match the query."""
    if not (config := run.config.resource).enabled:
        return "disabled", run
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
