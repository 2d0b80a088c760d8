"""Giving items their vectors and categories, without making other writers wait for that."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from langchain_memu.domain.records import Item
from langchain_memu.domain.scope import Scope
from langchain_memu.memorize.categories import Categorizer
from langchain_memu.models.embedder import Vectors
from langchain_memu.runtime import Runtime
from langchain_memu.store import Stored

T = TypeVar("T")


class Embedding:
    """Embeds and places items. It keeps the vectors, for a write that is planned again."""

    def __init__(self, runtime: Runtime, *, progress: bool = False) -> None:
        self._runtime, self._progress = runtime, progress
        self._vectors: dict[str, Vectors] = {}

    def add(self, items: Iterable[Item]) -> None:
        """Embed the texts that are new. This may be slow, so hold no lock."""
        if texts := list(dict.fromkeys(i.text for i in items if i.text not in self._vectors)):
            store, categories = self._runtime.store, self._runtime.memorize_config.categories
            self._categorizer = Categorizer(categories, store.embedder)
            vectors = store.embedder.documents(texts, progress=self._progress)
            store.sign()
            self._vectors.update(zip(texts, vectors, strict=True))

    def has(self, items: Iterable[Item]) -> bool:
        """Tell whether all the items' texts have been added."""
        return all(item.text in self._vectors for item in items)

    def stored(self, items: Iterable[Item]) -> list[Stored]:
        """Return added items with their vectors. Categories that an item already names are kept."""
        pairs = ((item, self._vectors[item.text]) for item in items)
        return [Stored(replace(i, categories=self._categorizer.place(i, v)), v) for i, v in pairs]


def write_embedded(
    runtime: Runtime,
    scope: Scope,
    plan: Callable[[], tuple[Sequence[Item], Callable[[list[Stored]], T]]],
    *,
    progress: bool = False,
) -> T:
    """Plan and make a write under the owner's lock, which is let go while anything is embedded.

    `plan` returns the items that need vectors, and the function that writes them.
    """
    embedding = Embedding(runtime, progress=progress)
    while True:
        with runtime.store.writing(scope):
            items, write = plan()
            if embedding.has(items):
                return write(embedding.stored(items))
        embedding.add(items)
