"""Letting a LangChain document compressor reorder the best items."""

from langchain_core.documents import BaseDocumentCompressor

from langchain_memu.domain.errors import ConfigError, ModelError
from langchain_memu.models.failures import describe, is_refusal
from langchain_memu.retrieve.context import as_document
from langchain_memu.retrieve.stage import Run
from langchain_memu.store.index.view import Result

# Reciprocal rank fusion's constant. Small, because there are only dozens of candidates.
_SMOOTHING = 5


def check_reranker(reranker: object) -> BaseDocumentCompressor | None:
    """Raise `ConfigError` unless `reranker` is a document compressor or `None`."""
    if reranker is None or isinstance(reranker, BaseDocumentCompressor):
        return reranker
    raise ConfigError(f"reranker must be a BaseDocumentCompressor, not {type(reranker).__name__}.")


def reranked(run: Run, items: list[Result]) -> list[Result]:
    """Return the top items in the reranker's order, or in a blend of that and ours.

    At full weight, what the reranker leaves out is dropped. The scores that the items came with
    are dealt out again in the new order, so that they keep their scale.
    """
    config = run.request.config.item
    if (order := _order(run, items)) is None:
        return items[: config.top_k]
    weight = config.rerank_weight
    fused = [(1 - weight) / (_SMOOTHING + place) for place in range(len(items))]
    for place, number in enumerate(order):
        fused[number] += weight / (_SMOOTHING + place)
    chosen = sorted((n for n, value in enumerate(fused) if value), key=lambda n: -fused[n])
    return [
        rescored(items[number], slot["score"])
        for number, slot in zip(chosen[: config.top_k], items, strict=False)
    ]


def _order(run: Run, items: list[Result]) -> list[int] | None:
    if not items or (reranker := run.runtime.reranker) is None:
        return None
    documents = [as_document(item, "item") for item in items]
    try:
        kept = list(reranker.compress_documents(documents, run.query))
    except Exception as error:  # noqa: BLE001
        problem = describe(error, reranker)
        if is_refusal(error):
            raise ModelError(f"The reranker refused its credentials ({problem}).") from None
        run.usage.warnings.append(f"The reranker failed ({problem}), so it was not applied.")
        return None
    # Compressors build new documents, and keep some of the metadata, the id and the text.
    numbers = {key: n for n, d in enumerate(documents) for key in (d.id, d.page_content)}
    keys = (d.id if d.id in numbers else d.metadata.get("id") for d in kept)
    found = (
        numbers.get(key, numbers.get(d.page_content)) for key, d in zip(keys, kept, strict=True)
    )
    return list(dict.fromkeys(number for number in found if number is not None))


def rescored(item: Result, score: float) -> Result:
    """Give an item another score, keeping the sum of its signals equal to it."""
    if "signals" in item:
        change = item["signals"].get("reranker", 0) + score - item["score"]
        item = item | {"signals": item["signals"] | {"reranker": change}}
    return item | {"score": score}
