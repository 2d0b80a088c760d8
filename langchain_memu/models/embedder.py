"""Calling an embedding model: long text is split, and vectors are checked and normalised."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from langchain_core.embeddings import Embeddings
from langchain_core.utils.iter import batch_iterate
from numpy.typing import NDArray
from tqdm.auto import tqdm

from langchain_memu.domain.errors import ConfigError, MemuError, ModelError
from langchain_memu.domain.text import WINDOW_TOKENS, clip, windows
from langchain_memu.models.calibration import Calibration, LanguageCheck
from langchain_memu.models.failures import (
    describe,
    is_content_refusal,
    is_refusal,
    may_be_too_large,
)
from langchain_memu.models.local import LocalEmbeddings

Vectors = NDArray[np.float32]

_QUERY_TOKENS = 512
_BATCH = 256


class Embedder:
    """Wraps any LangChain `Embeddings`, or the name or folder of a local model.

    `profile_batch_size` is the `embed_batch_size` of the profile that built it, if one did.
    """

    def __init__(self, embeddings: object, profile_batch_size: int | None = None) -> None:
        if isinstance(embeddings, str | os.PathLike):
            embeddings = LocalEmbeddings(embeddings)
        if not all(hasattr(embeddings, name) for name in ("embed_documents", "embed_query")):
            raise ConfigError(
                f"embeddings cannot be {type(embeddings).__name__}. Pass a LangChain Embeddings, "
                "or the name or folder of an ONNX model."
            )
        self.embeddings: Embeddings = embeddings  # type: ignore[assignment]
        labels = (getattr(embeddings, key, None) for key in ("model", "model_name", "size"))
        label = next((label for label in labels if isinstance(label, str | int)), "")
        self.name = f"{type(embeddings).__name__}({label})"
        self._language = LanguageCheck(str(label))
        self._profile_batch_size = profile_batch_size
        self._size: int | None = None
        self._fixed: dict[tuple[str, ...], Vectors] = {}

    @cached_property
    def calibration(self) -> Calibration:
        """What this model's cosines mean."""
        return Calibration.of(self.fixed)

    def is_same_as(self, other: "Embedder") -> bool:
        """Tell, without running either, whether two embedders surely give the same vectors."""
        ours, theirs = self.embeddings, other.embeddings
        both_local = type(ours) is type(theirs) is LocalEmbeddings
        return ours is theirs or (both_local and vars(ours) == vars(theirs))

    def documents(self, texts: Sequence[str], *, progress: bool = False) -> list[Vectors]:
        """Return a matrix for each text, a row for each window, so that all of it can be found."""
        self._language.check(texts)
        return self._by_window(texts, progress=progress)

    def _by_window(self, texts: Sequence[str], *, progress: bool = False) -> list[Vectors]:
        split = [windows(text, WINDOW_TOKENS) or [" "] for text in texts]
        pieces = [piece for text in split for piece in text]
        parts = []
        with tqdm(total=len(pieces), desc="Embedding", disable=not progress, delay=0.5) as bar:
            for batch in batch_iterate(_BATCH, pieces):
                parts.append(self._checked(self.embeddings.embed_documents, batch))
                bar.update(len(batch))
        matrix = np.concatenate(parts) if parts else np.empty((0, 0), np.float32)
        return [
            matrix[start:end] for start, end in pairwise(accumulate(map(len, split), initial=0))
        ]

    def query(self, text: str) -> Vectors:
        """Embed the start of a query. Keyword search sees all of it."""
        self._language.check([text])
        embed = self.embeddings.embed_query
        vector: Vectors = self._checked(lambda one: [embed(*one)], [clip(text, _QUERY_TOKENS)])[0]
        return vector

    def fixed(self, texts: tuple[str, ...]) -> Vectors:
        """Embed constant texts, such as category descriptions, and cache the vectors."""
        if texts not in self._fixed:
            self._fixed[texts] = np.array([vectors[0] for vectors in self._by_window(texts)])
        return self._fixed[texts]

    def _checked(self, embed: Callable[[list[str]], object], texts: list[str]) -> Vectors:
        try:
            vectors = np.array(embed(texts), np.float64)
        except MemuError:
            raise
        except Exception as error:  # noqa: BLE001
            # Not chained: a server's reply may quote the key.
            raise ModelError(
                f"The embedder {self.name} failed: {describe(error, self.embeddings)}. "
                f"{self._advice(error, len(texts))}, then repeat the call."
            ) from None
        size = self._size or (vectors.shape[-1] if vectors.ndim else 0)
        if vectors.shape != (len(texts), size) or not size or not np.isfinite(vectors).all():
            raise ModelError(
                f"The embedder {self.name} must return {len(texts)} vectors of {size or 'some'} "
                f"finite numbers, but gave shape {vectors.shape} or a NaN. Nothing was stored."
            )
        self._size = size
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.asarray(vectors / np.where(lengths > 0, lengths, 1), np.float32)

    def _advice(self, error: Exception, texts: int) -> str:
        if is_refusal(error):
            return "It refused its credentials. Check the API key"
        if is_content_refusal(error):
            return "Its provider refused the content. Leave that text out"
        sent = min(texts, self._profile_batch_size or texts)
        if sent == 1 or not may_be_too_large(error):
            return "Check its settings"
        if self._profile_batch_size:
            return f"If the server takes fewer than {sent} texts a request, lower embed_batch_size"
        return (
            "If the server limits the texts in a request, lower the embedder's own batch size "
            '(often chunk_size), or use an "embedding" profile with embed_batch_size'
        )
