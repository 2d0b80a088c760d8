"""Applying the order of a user's reranker or ranker to the best items."""

from collections.abc import Sequence

from langchain_memu.domain.results import ItemResult
from langchain_memu.graphs import UsageTracker
from langchain_memu.retrieve.state import Retrieval
from langchain_memu.runtime import ItemRanker, RerankerError

# Reciprocal rank fusion's constant. Small, because there are only dozens of candidates.
_SMOOTHING = 5


def apply_reranker(
    reranker: ItemRanker, run: Retrieval, usage: UsageTracker, items: list[ItemResult], top_k: int
) -> list[ItemResult]:
    """Return the top items in the reranker's order, or in a blend of that and ours.

    At full weight, what the reranker leaves out is dropped.
    """
    try:
        order = reranker.call(run.search.query, items) if items else []
    except RerankerError as error:
        usage.warnings.append(f"The reranker failed ({error}), so it was not applied.")
        return items[:top_k]
    weight = run.config.item.rerank_weight
    fused = {item.id: (1 - weight) / (_SMOOTHING + place) for place, item in enumerate(items)}
    for place, item_id in enumerate(dict.fromkeys(order)):
        fused[item_id] += weight / (_SMOOTHING + place)
    chosen = sorted(filter(fused.get, fused), key=lambda item_id: -fused[item_id])
    return _reordered(items, chosen[:top_k])


def apply_ranker(
    ranker: ItemRanker, run: Retrieval, usage: UsageTracker, items: list[ItemResult]
) -> list[ItemResult]:
    """Return the items that the user's ranker keeps, in its order."""
    order = list(dict.fromkeys(ranker.call(run.search.query, items))) if items else []
    kept = _reordered(items, order)
    if unknown := len(order) - len(kept):
        usage.warnings.append(f"The ranker named {unknown} unknown items, which were left out.")
    return kept


def _reordered(items: list[ItemResult], ids: Sequence[str]) -> list[ItemResult]:
    """Put items in a new order. Each takes the score of its new place, so scores keep scale."""
    by_id = {item.id: item for item in items}
    kept = [by_id[item_id] for item_id in ids if item_id in by_id]
    return [item.with_score(place.score or 0) for item, place in zip(kept, items, strict=False)]
