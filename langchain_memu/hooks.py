"""Wrapping a user's ranker, judge and reranker, which take dicts or documents, as typed hooks."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from langchain_core.documents import BaseDocumentCompressor

from langchain_memu.dicts import as_document, layers_dict, record_dict
from langchain_memu.domain.errors import ConfigError, ModelError
from langchain_memu.domain.redaction import Redact, Redactor
from langchain_memu.domain.results import ItemResult, Layers
from langchain_memu.models.failures import describe, is_refusal
from langchain_memu.models.local_reranker import LocalReranker
from langchain_memu.runtime import Hook, ItemRanker, RerankerError, SufficiencyJudge

Ranker = Callable[[str, list[dict[str, Any]]], Iterable[Mapping[str, Any] | str]]
Judge = Callable[[str, dict[str, Any]], bool | str | None]


def ranker_hook(ranker: Ranker) -> ItemRanker:
    """Wrap a ranker. It gets copies and only its ids are read, so it cannot change an item."""

    def call(query: str, items: Sequence[ItemResult]) -> list[str]:
        ranked = ranker(query, deepcopy([record_dict(item) for item in items]))
        if isinstance(ranked, Iterable) and not isinstance(ranked, str | Mapping):
            ids: list[Any] = [one.get("id") if isinstance(one, Mapping) else one for one in ranked]
            if all(isinstance(one, str) for one in ids):
                return ids
        raise ConfigError("ranker must return a list of the items that it was given, or their ids.")

    return Hook(_plain_function("ranker", ranker), call)


def judge_hook(judge: Judge) -> SufficiencyJudge:
    """Wrap a judge, which returns whether the context is enough, a follow-up query or `None`."""

    def call(query: str, layers: Layers) -> bool | str | None:
        decision: object = judge(query, deepcopy(layers_dict(layers)))
        if isinstance(decision, np.bool_):
            return bool(decision)
        if isinstance(decision, bool | str | None):
            return decision
        raise ConfigError(
            "judge must return True, False, a follow-up query or None, "
            f"not {type(decision).__name__}."
        )

    return Hook(_plain_function("judge", judge), call)


def redactor(redact: Redact | None) -> Redactor:
    """Wrap a `redact` function, or the lack of one."""
    if redact is not None:
        _plain_function("redact", redact)
    return Redactor(redact)


def reranker_hook(reranker: BaseDocumentCompressor) -> ItemRanker:
    """Wrap a LangChain document compressor."""
    if not isinstance(reranker, BaseDocumentCompressor):
        raise ConfigError(
            f"reranker must be a BaseDocumentCompressor, not {type(reranker).__name__}."
        )

    def call(query: str, items: Sequence[ItemResult]) -> list[str]:
        documents = [as_document(item, "item") for item in items]
        try:
            kept = list(reranker.compress_documents(documents, query))
        except Exception as error:  # noqa: BLE001
            # Not chained: a server's reply may quote the key.
            problem = describe(error, reranker)
            # The hub answers 401 for a misspelt name, and a local model has no key to check.
            if is_refusal(error) and not isinstance(reranker, LocalReranker):
                raise ModelError(
                    f"The reranker refused its credentials ({problem}). Check the API key."
                ) from None
            raise RerankerError(problem) from None
        # Compressors build new documents, and keep some of the metadata, the id and the text.
        ids = {key: d.id for d in documents for key in (d.id, d.page_content)}
        found = (
            ids.get(d.id) or ids.get(d.metadata.get("id")) or ids.get(d.page_content) for d in kept
        )
        return [item_id for item_id in found if item_id]

    return Hook(reranker, call)


def _plain_function(name: str, hook: object) -> object:
    if not callable(hook) or inspect.iscoroutinefunction(hook):
        raise ConfigError(f"{name} must be a plain function. In async calls it runs in a thread.")
    return hook
