"""Embeddings from an ONNX model on this machine."""

import json
import os
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray

from langchain_memu.domain.errors import ConfigError, ModelError

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_WINDOW_TOKENS = 256
# Small batches of like length waste least on padding, and stay in the processor's cache.
_BATCH_TOKENS = 1024
_loading = threading.Lock()


class LocalEmbeddings(Embeddings):
    """A sentence embedder run with ONNX Runtime. It needs no key, and no network once cached.

    Args:
        model: A Hugging Face repository with `tokenizer.json` and `onnx/model.onnx`, which is
            downloaded on first use, or a folder that holds those files.
        pooling: How token vectors become one vector. The model's card says which.

    Example:
        MemoryService(embeddings=LocalEmbeddings("./models/all-MiniLM-L6-v2"))
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        pooling: Literal["mean", "cls"] = "mean",
    ) -> None:
        if pooling not in ("mean", "cls"):
            raise ConfigError(f'Unknown pooling {pooling!r}. Use "mean" or "cls".')
        self.model = os.fspath(model)
        self.pooling = pooling

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        """Return a unit vector for each text. A long text gets the mean of its windows."""
        pooled = [
            np.mean([w.mean(axis=0) if self.pooling == "mean" else w[0] for w in windows], axis=0)
            for windows in self._encoder().token_vectors(texts)
        ]
        return [(vector / np.linalg.norm(vector)).tolist() for vector in pooled]

    def embed_query(self, text: str) -> list[float]:
        """Return a unit vector for a query."""
        return self.embed_documents([text])[0]

    def _encoder(self) -> "_Encoder":
        with _loading:
            return _load(self.model)


class _Encoder:
    def __init__(self, tokenizer_file: Path, model_file: Path) -> None:
        # ONNX Runtime reports to its makers unless told not to, and reads this on import.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        # Editing the description, and compiling where offered, works before and after tokenizers 1.
        described = json.loads(tokenizer_file.read_bytes()) | {"truncation": None, "padding": None}
        tokenizer: Any = Tokenizer.from_str(json.dumps(described))
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        options = onnxruntime.SessionOptions()
        # Threads that spin while they wait take the processor from Chroma, ranking and each other.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            str(model_file), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [given.name for given in self._session.get_inputs()]

    def token_vectors(self, texts: list[str]) -> list[list[NDArray[np.float32]]]:
        """For each text, the token vectors of each of its windows."""
        windows = [(n, window) for n, text in enumerate(texts) for window in self._windows(text)]
        windows.sort(key=lambda numbered: -len(numbered[1]))
        found: list[list[NDArray[np.float32]]] = [[] for _ in texts]
        start = 0
        while start < len(windows):
            batch = windows[start : start + _BATCH_TOKENS // len(windows[start][1])]
            for (n, window), vectors in zip(batch, self._run([w for _, w in batch]), strict=True):
                found[n].append(vectors[: len(window)])
            start += len(batch)
        return found

    def _windows(self, text: str) -> list[list[int]]:
        first, *body, last = self._tokenizer.encode(text).ids
        step = _WINDOW_TOKENS - 2
        return [[first, *body[at : at + step], last] for at in range(0, len(body) or 1, step)]

    def _run(self, batch: list[list[int]]) -> Any:
        ids = np.zeros((len(batch), len(batch[0])), np.int64)
        mask = np.zeros_like(ids)
        for row, window in enumerate(batch):
            ids[row, : len(window)], mask[row, : len(window)] = window, 1
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        return self._session.run(None, {name: feeds[name] for name in self._inputs})[0]


@lru_cache(maxsize=2)
def _load(model: str) -> _Encoder:
    folder = Path(model).expanduser()
    if not folder.is_dir():
        return _Encoder(_from_hub(model, "tokenizer.json"), _from_hub(model, "onnx/model.onnx"))
    graphs = [path for path in (folder / "onnx/model.onnx", folder / "model.onnx") if path.exists()]
    if not graphs or not (folder / "tokenizer.json").exists():
        raise ModelError(f"{folder} must hold tokenizer.json, and model.onnx or onnx/model.onnx.")
    return _Encoder(folder / "tokenizer.json", graphs[0])


def _from_hub(repository: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(repository, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))
    except Exception as error:
        raise ModelError(
            f"Could not get {name} of {repository!r}, which is not a folder, from huggingface.co "
            f"({type(error).__name__}). Check the name and the network, or download the model "
            'elsewhere and pass its folder as embeddings="path/to/folder".'
        ) from error
