"""Which embedder a store was written with.

A name cannot settle this: one model has many names, and two may share one. So the store keeps
the vector of a fixed sentence, and an embedder that reproduces it is the same embedder.
"""

import logging
import threading

from langchain_memu.domain.errors import ConfigError
from langchain_memu.models.embedder import Embedder, Vectors
from langchain_memu.models.local import LocalEmbeddings, ignoring_files
from langchain_memu.store.chroma.rows import CONTROL, Row
from langchain_memu.store.chroma.table import Table

ROW_ID = "embedder"
SENTENCE = "A quiet harbour keeps old letters, warm bread and seven blue lanterns."
# Hosted models do not repeat themselves to the last digit.
_LEAST_COSINE = 0.99
# Set in a store whose local model follows its own files. Release 0.1 did not read them.
_FOLLOWS_FILES = "follows_files"


class EmbedderSignature:
    """Guards a store against vectors from another model."""

    def __init__(self, table: Table, embedder: Embedder) -> None:
        self._table = table
        self._lock = threading.Lock()
        self._row = self._read()
        self.embedder = as_written(self._row, embedder)
        """The embedder to use with this store."""
        self._verified = False
        # With the same name, the check waits for first use, so that opening loads no model.
        if self._row and self._row.document != embedder.name:
            self.verify()

    @property
    def probe(self) -> Vectors | None:
        """The stored vector of the fixed sentence, or `None` if nothing was ever written."""
        self._row = self._row or self._read()
        return self._row.vector if self._row else None

    @property
    def name(self) -> str | None:
        """The name of the embedder that wrote the store."""
        return self._row.document if self.probe is not None and self._row else None

    @property
    def size(self) -> int:
        """The length of the store's vectors, or 0."""
        return 0 if (probe := self.probe) is None else len(probe)

    def matches(self, probe: Vectors | None) -> bool:
        """Tell whether `probe` came from the same embedder as this store's vectors."""
        return _agree(probe, _probe(self.embedder) if self.probe is None else self.probe)

    def verify(self) -> None:
        """Raise `ConfigError` unless the embedder is the one that the store was written with."""
        if not self._verified and self.size:
            _compare(self.name, self.probe, self.embedder)
            self._verified = True

    def sign(self) -> int:
        """Record the embedder in a store that has none yet, and return the size of its vectors."""
        with self._lock:
            if not self.size:
                vector = _probe(self.embedder)
                row = Row(
                    ROW_ID, {"kind": CONTROL, _FOLLOWS_FILES: True}, self.embedder.name, vector
                )
                self._table.write([row], len(vector))
                self._row, self._verified = row, True
            return self.size

    def check_same_model(self, other: Embedder) -> None:
        """Raise `ConfigError` unless `other` is the same model as the store's embedder."""
        other = as_written(self._row, other)
        if not self.embedder.is_same_as(other):
            _compare(self.embedder.name, _probe(self.embedder), other)

    def _read(self) -> Row | None:
        return self._table.get([ROW_ID], vectors=True).get(ROW_ID)


def as_written(row: Row | None, embedder: Embedder) -> Embedder:
    """Return the embedder, with a local model run as it was for the store that has this row."""
    model = embedder.embeddings
    if row is None or row.metadata.get(_FOLLOWS_FILES) or not isinstance(model, LocalEmbeddings):
        return embedder
    # Another class, such as sentence-transformers' own, did follow the files.
    was_local = row.document.partition("(")[0] in (LocalEmbeddings.__name__, type(model).__name__)
    return Embedder(ignoring_files(model)) if was_local else embedder


def check_samples(
    name: str, size: int, samples: list[tuple[str, Vectors]], embedder: Embedder
) -> None:
    """Raise `ConfigError` unless `embedder` wrote a store that has lost vectors.

    `samples` are texts with the vectors that are left. With none, the name and size must do.
    """
    if samples:
        vectors = embedder.documents([text for text, _ in samples])
        if not any(_agree(old, new[0]) for (_, old), new in zip(samples, vectors, strict=True)):
            raise _mismatch(name, embedder)
    elif name != embedder.name:
        raise ConfigError(
            f"This store uses the embedder {name}, and has no vector left to show that "
            f"{embedder.name} is the same model. Open it with the first, which rebuilds its index."
        )
    elif len(_probe(embedder)) != size:
        raise _mismatch(name, embedder)
    else:
        logging.getLogger("langchain_memu").warning(
            "No vector is left to check the embedder %s by. It has the name and size of the "
            "store's, and all text is embedded again with it.",
            name,
        )


def _probe(embedder: Embedder) -> Vectors:
    vector: Vectors = embedder.documents([SENTENCE])[0][0]
    return vector


def _agree(first: Vectors | None, second: Vectors) -> bool:
    if first is None or len(first) != len(second):
        return False
    # For unit vectors this is a cosine test. It also lets two zero vectors agree.
    return bool(((first - second) ** 2).sum() <= 2 - 2 * _LEAST_COSINE)


def _compare(name: str | None, vector: Vectors | None, embedder: Embedder) -> None:
    if not _agree(vector, _probe(embedder)):
        raise _mismatch(name, embedder)


def _mismatch(name: str | None, embedder: Embedder) -> ConfigError:
    # The probe cannot tell a changed model from a local one that now reads its own settings.
    as_before = (
        " If it runs a LocalEmbeddings that did not follow its files then, give that "
        'pooling="mean", query_prefix="", document_prefix="" and window=256.'
    )
    return ConfigError(
        f"This store uses the embedder {name}, and {embedder.name} gives other vectors. "
        "Open it with the first, as embeddings= or --embeddings. To change model, run "
        "`langchain-memu reembed --embeddings MODEL` with its --path or --url, or export() it with "
        "the first and restore() the file into a "
        "new store with the second." + as_before * (name == embedder.name)
    )
