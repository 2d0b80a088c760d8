"""Running a tokenizer and an ONNX graph, for the local embedder and the local reranker."""

import json
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langchain_memu.domain.errors import MemuError, ModelError
from langchain_memu.models.model_files import TOKENIZER, ModelFiles

Ids = list[int]

# Small batches of like length waste least on padding, and stay in the processor's cache.
_BATCH_TOKENS = 1024
_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
_loading = threading.Lock()


@contextmanager
def loading(model: str) -> Iterator[None]:
    """Let one thread at a time load a model, and name the model if its files are bad."""
    try:
        with _loading:
            yield
    except MemuError:
        raise
    except Exception as error:
        raise ModelError(
            f"Could not load the model {model!r} ({type(error).__name__}: {error}). Check that "
            "its files are whole, with any model.onnx_data beside the graph."
        ) from error


class OnnxModel:
    """A graph and its tokenizer, which cuts a pair of texts to `pair_tokens` if that is given."""

    def __init__(self, files: ModelFiles, pair_tokens: int | None = None) -> None:
        # ONNX Runtime reports to its makers unless told not to, and reads this on import.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        self.files = files
        # Editing the description, and compiling where offered, works before and after tokenizers 1.
        cut = {"max_length": pair_tokens, "strategy": "LongestFirst", "stride": 0}
        truncation = cut | {"direction": "Right"} if pair_tokens else None
        described = files.read(TOKENIZER) | {"truncation": truncation, "padding": None}
        tokenizer: Any = Tokenizer.from_str(json.dumps(described))
        self._is_compiled = hasattr(tokenizer, "compile")
        self._tokenizer = tokenizer.compile() if self._is_compiled else tokenizer
        options = onnxruntime.SessionOptions()
        # Threads that spin while they wait take the processor from Chroma, ranking and each other.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            str(files.graph), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = {
            given.name: np.int32 if given.type == "tensor(int32)" else np.int64
            for given in self._session.get_inputs()
        }
        if unknown := [name for name in self._inputs if name not in _INPUTS]:
            raise ModelError(
                f"{files.graph} needs the input {unknown[0]}, and only {', '.join(_INPUTS)} can "
                "be given. Choose another model, or export it without that input."
            )
        self.outputs: dict[str, int] = {o.name: len(o.shape) for o in self._session.get_outputs()}
        """The number of axes of each output, or 0 if the graph does not say."""
        marked, bare = self._tokenizer.encode("a").ids, self.ids("a")
        start = next(n for n in range(len(marked)) if marked[n : n + len(bare)] == bare)
        self.opening: Ids = marked[:start]
        """The special tokens before a text. `closing` has those after it."""
        self.closing: Ids = marked[start + len(bare) :]

    def ids(self, text: str) -> Ids:
        """Return a text's tokens, without special ones around them."""
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def pair(self, first: str, second: str) -> tuple[Ids, Ids]:
        """Return the tokens of two texts together, and the segment that each is in."""
        encode = self._tokenizer.encode
        encoded = encode((first, second)) if self._is_compiled else encode(first, second)
        return encoded.ids, encoded.type_ids

    def run(
        self, output: str, rows: Sequence[Ids], segments: Sequence[Ids] | None = None
    ) -> Iterator[tuple[int, NDArray[np.float32]]]:
        """Yield each row's number with its output, longest first. The output may be padded."""
        order = sorted(range(len(rows)), key=lambda n: -len(rows[n]))
        start = 0
        while start < len(order):
            width = len(rows[order[start]])
            batch = order[start : start + max(_BATCH_TOKENS // width, 1)]
            if "attention_mask" not in self._inputs:  # Then padding would be read as text.
                batch = [n for n in batch if len(rows[n]) == width]
            feeds = {name: np.zeros((len(batch), width), np.int64) for name in _INPUTS}
            feeds["position_ids"][:] = np.arange(width)
            for place, n in enumerate(batch):
                used = place, slice(len(rows[n]))
                feeds["input_ids"][used], feeds["attention_mask"][used] = rows[n], 1
                feeds["token_type_ids"][used] = segments[n] if segments else 0
            given = {name: feeds[name].astype(kind) for name, kind in self._inputs.items()}
            found = np.asarray(self._session.run([output], given)[0], np.float32)
            yield from zip(batch, found, strict=True)
            start += len(batch)
