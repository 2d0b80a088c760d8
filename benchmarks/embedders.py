"""The default embedder, with ways to take its cost out of a measurement."""

import sqlite3
import threading
from pathlib import Path
from typing import Literal

import numpy as np
from langchain_core.embeddings import Embeddings

from langchain_memu import LocalEmbeddings

Mode = Literal["live", "recorded", "composed"]
VECTORS = "vectors.sqlite"


class Recorded(Embeddings):
    """Gives every contender the same vectors.

    "live" runs the model. "recorded" runs it once for each text and keeps the vector in `file`.
    "composed" sums the recorded vectors of a text's lines, so a large store needs few model runs.
    """

    def __init__(self, file: Path, mode: Mode) -> None:
        self.mode = mode
        self._writing = threading.Lock()
        self._model = LocalEmbeddings()
        file.parent.mkdir(parents=True, exist_ok=True)
        self._file = sqlite3.connect(file, check_same_thread=False, timeout=60)
        self._file.execute("create table if not exists vectors (text primary key, vector)")
        self._known = dict(self._file.execute("select text, vector from vectors"))

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        if self.mode == "live":
            return self._model.embed_documents(texts)
        split = [text.splitlines() if self.mode == "composed" else [text] for text in texts]
        self.record([line for lines in split for line in lines])
        sums = [sum(np.frombuffer(self._known[line], "f") for line in lines) for lines in split]
        return [(vector / np.linalg.norm(vector)).tolist() for vector in sums]

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]

    def record(self, texts: list[str]) -> None:
        """Run the model on those of the texts that it has not seen."""
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            vectors = [np.array(v, "f").tobytes() for v in self._model.embed_documents(new)]
            rows = dict(zip(new, vectors, strict=True))
            self._known |= rows
            with self._writing, self._file:
                self._file.executemany("insert or ignore into vectors values (?, ?)", rows.items())
