"""The stages that recall a layer. They differ only in the layer that they name."""

from typing import Literal

from langchain_memu.domain.config import LayerConfig
from langchain_memu.retrieve.hooks import by_own_ranker
from langchain_memu.retrieve.model_ranker import candidate_count, rank_with_model
from langchain_memu.retrieve.rerank import reranked
from langchain_memu.retrieve.rounds import merged, should_go_on
from langchain_memu.retrieve.search import Sizes, search
from langchain_memu.retrieve.stage import Outcome, Run
from langchain_memu.retrieve.sufficiency import CONFIDENT
from langchain_memu.runtime import Steps

Layer = Literal["categories", "items", "resources"]


def category_recall(run: Run) -> Steps[Outcome]:
    """Find the topics that the query is about."""
    return (yield from _recall(run, "categories", run.request.config.category))


def item_recall(run: Run) -> Steps[Outcome]:
    """Find the messages, passages and facts that answer it."""
    return (yield from _recall(run, "items", run.request.config.item))


def resource_recall(run: Run) -> Steps[Outcome]:
    """Find the sources that bear on it, and decide whether another round follows."""
    decision, update = yield from _recall(run, "resources", run.request.config.resource)
    again = should_go_on(run, found_new=update.get("found_new", run.state["found_new"]))
    return decision, update | {"again": again}


def _recall(run: Run, layer: Layer, config: LayerConfig) -> Steps[Outcome]:
    if not config.enabled:
        return "disabled", {}
    state = run.state
    found = state["found"] or search(run, _sizes(run))
    results, how = found[layer], "rag"
    is_unsure = layer == "items" and found["confidence"] < CONFIDENT
    if results and (state["method"] == "llm" or (state["method"] == "hybrid" and is_unsure)):
        topics = [category["name"] for category in state["categories"]]
        candidates = search(run, Sizes(**{layer: candidate_count(run)}), topics)[layer]
        ranked = yield from rank_with_model(run, layer, candidates, config.top_k)
        if ranked is not None:
            results, how = ranked, "llm"
    if layer == "items" and how == "rag" and run.runtime.reranker:
        results, how = reranked(run, results), "rag and reranker"
    if layer == "items" and run.runtime.ranker:
        results, how = by_own_ranker(run, results)[: config.top_k], f"{how} and own ranker"
    together = merged(state[layer], results)
    return f"{len(results)} by {how}", {
        layer: together,
        "found": found,
        "found_new": state["found_new"] or len(together) > len(state[layer]),
    }


def _sizes(run: Run) -> Sizes:
    config = run.request.config
    layers = (config.category, config.item, config.resource)
    sizes = Sizes(*(layer.top_k if layer.enabled else 0 for layer in layers))
    if (run.runtime.reranker or run.runtime.ranker) and sizes.items:
        return sizes._replace(items=max(sizes.items, config.item.rerank_top_k))
    return sizes
