"""Reranking with an ONNX cross-encoder on this machine."""

import os
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from langchain_core.callbacks import Callbacks
from langchain_core.documents import BaseDocumentCompressor, Document

from langchain_memu.domain.errors import ConfigError, ModelError, validating
from langchain_memu.models.model_files import DEFAULT_RERANKER, find_files
from langchain_memu.models.model_settings import check_window, read_window
from langchain_memu.models.onnx_model import OnnxModel, loading

ITEM_DEFAULTS = {"rerank_top_k": 20, "rerank_weight": 0.5}
"""A cross-encoder sees neither a message's neighbours nor today's date, so ours keeps a share."""


class LocalReranker(BaseDocumentCompressor):
    """A cross-encoder run with ONNX Runtime. It needs no key, and no network once cached.

    With it, a service blends the two orders of its best 20 items equally, unless
    `item.rerank_top_k` or `item.rerank_weight` is set.

    Args:
        model: A Hugging Face repository, which is downloaded on first use, or a folder. It must
            hold `tokenizer.json`, and `onnx/model.onnx` or `model.onnx`. The default is
            multilingual.
        top_n: How many documents to keep. By default, all.
        window: How many tokens of a query and a document are read. By default, the model's limit.

    Example:
        MemoryService(embeddings="multilingual", reranker=LocalReranker())
    """

    model: str = DEFAULT_RERANKER
    top_n: int | None = None
    window: int | None = None

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_RERANKER,
        *,
        top_n: int | None = None,
        window: int | None = None,
    ) -> None:
        check_window(window)
        if top_n is not None and (not isinstance(top_n, int) or top_n < 1):
            raise ConfigError("top_n must be a whole number, at least 1, or None to keep all.")
        name = os.fspath(model) if isinstance(model, os.PathLike) else model
        with validating(ConfigError, "Invalid LocalReranker"):
            super().__init__(**{"model": name, "top_n": top_n, "window": window})  # noqa: PIE804

    def compress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks | None = None
    ) -> Sequence[Document]:
        """Return copies of the documents, best first, each with a `relevance_score` of 0 to 1."""
        if not documents:
            return []
        with loading(self.model):
            model = _cross_encoder(self.model, self.window)
        rows, segments = zip(*(model.pair(query, d.page_content) for d in documents), strict=True)
        output = "logits" if "logits" in model.outputs else next(iter(model.outputs))
        logits = np.zeros(len(documents))
        for n, found in model.run(output, rows, segments):
            if found.ndim > 1 or found.size != 1 or not np.isfinite(found).all():
                raise ModelError(
                    f"{self.model} does not give one score for a query and a text. "
                    "Name a cross-encoder that was trained to rank."
                )
            logits[n] = found.item()
        scores = (
            (1 + np.tanh(logits / 2)) / 2
        ).tolist()  # The logistic function, with no overflow.
        return [
            documents[n].model_copy(
                update={"metadata": documents[n].metadata | {"relevance_score": scores[n]}}
            )
            for n in np.argsort(-logits, kind="stable")[: self.top_n].tolist()
        ]


@lru_cache(maxsize=2)
def _cross_encoder(model: str, window: int | None) -> OnnxModel:
    files = find_files(model)
    return OnnxModel(files, window or read_window(files))
