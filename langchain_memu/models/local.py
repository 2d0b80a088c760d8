"""Embeddings from an ONNX model on this machine."""

import os
from copy import copy
from functools import lru_cache
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray

from langchain_memu.domain.errors import ConfigError, ModelError
from langchain_memu.models.model_files import (
    DEFAULT_MODEL,
    MULTILINGUAL_MODEL,
    TOKENIZER,
    find_files,
)
from langchain_memu.models.model_settings import (
    EmbeddingSettings,
    Pooling,
    check_window,
    read_settings,
)
from langchain_memu.models.onnx_model import Ids, OnnxModel, loading

_POOLED_OUTPUT = "sentence_embedding"
_TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")


class _Fallback(str):
    """A default that gives way to the model's files, as the same word passed in does not."""


_MEAN = cast(Pooling, _Fallback("mean"))


class LocalEmbeddings(Embeddings):
    """A sentence embedder run with ONNX Runtime. It needs no key, and no network once cached.

    The model's own files decide its pooling, prefixes and window. A keyword overrides them.

    Args:
        model: `"multilingual"`, a Hugging Face repository, which is downloaded on first use, or a
            folder. It must hold `tokenizer.json`, and `onnx/model.onnx` or `model.onnx`.
        pooling: How token vectors become one vector: `"mean"`, `"cls"`, `"max"` or `"last"`.
        query_prefix: Text to put before each query.
        document_prefix: Text to put before each document.
        window: How many tokens the model reads at once.

    Example:
        MemoryService(embeddings=LocalEmbeddings("./models/all-MiniLM-L6-v2"))
    """

    # An instance that release 0.1 pickled has neither, and read no files.
    _given: tuple[tuple[str, Any], ...] = ()
    _reads_files = False

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        pooling: Pooling = _MEAN,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
        window: int | None = None,
    ) -> None:
        if pooling not in get_args(Pooling):
            raise ConfigError(f'Unknown pooling {pooling!r}. Use "mean", "cls", "max" or "last".')
        if not all(isinstance(prefix, str | None) for prefix in (query_prefix, document_prefix)):
            raise ConfigError('A prefix must be text, as in query_prefix="query: ".')
        check_window(window)
        is_alias = model == "multilingual" and not Path(model, TOKENIZER).exists()
        self.model = MULTILINGUAL_MODEL if is_alias else os.fspath(model)
        self.pooling = pooling
        given = {"query_prefix": query_prefix, "document_prefix": document_prefix, "window": window}
        self._given = tuple((key, value) for key, value in given.items() if value is not None)
        # The default's files allow 512 tokens, but it was trained on 256.
        self._reads_files = self.model != DEFAULT_MODEL

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        """Return a unit vector for each text. A long text gets the mean of its windows."""
        encoder = self._encoder()
        return encoder.embed(texts, encoder.settings.document_prefix)

    def embed_query(self, text: str) -> list[float]:
        """Return a unit vector for a query."""
        settings = (encoder := self._encoder()).settings
        if settings.query_prefix == settings.document_prefix:
            return self.embed_documents([text])[0]  # Which a subclass may have overridden.
        return encoder.embed([text], settings.query_prefix)[0]

    def _encoder(self) -> "_Encoder":
        pooling = () if isinstance(self.pooling, _Fallback) else (("pooling", self.pooling),)
        with loading(self.model):
            return _encoder(self.model, self._given + pooling, self._reads_files)


def ignoring_files(embeddings: LocalEmbeddings) -> LocalEmbeddings:
    """Return a copy with mean pooling, no prefix and 256 tokens, but for its own keywords."""
    plain = copy(embeddings)
    plain._reads_files = False  # noqa: SLF001
    return plain


class _Encoder:
    def __init__(self, model: OnnxModel, given: dict[str, Any], reads_files: bool) -> None:
        self._model = model
        by_token = [name for name in _TOKEN_OUTPUTS if name in model.outputs]
        by_token += [name for name, axes in model.outputs.items() if axes in (0, 3)]
        pools = _POOLED_OUTPUT in model.outputs
        self.settings = (
            read_settings(model.files, given, graph_pools=pools)
            if reads_files
            else EmbeddingSettings(**given)
        )
        if self.settings.pooling and not by_token:
            raise self._not_an_embedder()
        self._output = by_token[0] if self.settings.pooling else _POOLED_OUTPUT

    def embed(self, texts: list[str], prefix: str) -> list[list[float]]:
        windows = [(n, ids) for n, text in enumerate(texts) for ids in self._windows(text, prefix)]
        pooled: list[list[NDArray[np.float32]]] = [[] for _ in texts]
        for place, output in self._model.run(self._output, [ids for _, ids in windows]):
            n, ids = windows[place]
            pooled[n].append(self._pool(output, len(ids)))
        means = (np.mean(vectors, axis=0) for vectors in pooled)
        return [(vector / (np.linalg.norm(vector) or 1)).tolist() for vector in means]

    def _windows(self, text: str, prefix: str) -> list[Ids]:
        model, settings = self._model, self.settings
        if settings.lowercase:
            text, prefix = text.lower(), prefix.lower()
        # A prefix's last space belongs to the token after it, so the two are read together.
        ids, lead = model.ids(prefix + text), model.ids(prefix.rstrip()) if prefix else []
        lead, body = ids[: len(lead)], ids[len(lead) :]
        step = settings.window - len(model.opening) - len(lead) - len(model.closing)
        if step < 1:
            raise ConfigError(f"The prefix fills the window of {settings.window}. Shorten it.")
        return [
            [*model.opening, *lead, *body[at : at + step], *model.closing] or model.ids(".")
            for at in range(0, len(body) or 1, step)
        ]

    def _pool(self, output: NDArray[np.float32], tokens: int) -> Any:
        if (pooling := self.settings.pooling) is None:
            return output
        if output.ndim != 2:
            raise self._not_an_embedder()
        if pooling in ("cls", "last"):
            return output[0 if pooling == "cls" else tokens - 1]
        return output[:tokens].mean(axis=0) if pooling == "mean" else output[:tokens].max(axis=0)

    def _not_an_embedder(self) -> ModelError:
        return ModelError(
            f"{self._model.files.graph} gives no vector for each token. Name an embedder, and "
            f"leave out pooling= for one whose only output is {_POOLED_OUTPUT}."
        )


@lru_cache(maxsize=2)
def _encoder(model: str, given: tuple[tuple[str, Any], ...], reads_files: bool) -> _Encoder:
    return _Encoder(
        OnnxModel(find_files(model, with_settings=reads_files)), dict(given), reads_files
    )
