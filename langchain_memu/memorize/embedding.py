"""Giving items their vectors, categories and features, while other writers go on."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from langchain_memu.domain.pacing import paced
from langchain_memu.domain.records import Item
from langchain_memu.domain.scope import Scope
from langchain_memu.domain.times import local_day
from langchain_memu.memorize.categories import Categorizer
from langchain_memu.models.embedder import Vectors
from langchain_memu.ranking import features
from langchain_memu.runtime import Runtime
from langchain_memu.store import Stored

T = TypeVar("T")


class Embedding:
    """Embeds and places items. It keeps the vectors, for a write that is planned again."""

    def __init__(self, runtime: Runtime, *, progress: bool = False) -> None:
        self._runtime, self._progress = runtime, progress
        self._vectors: dict[str, Vectors] = {}
        self._features: dict[tuple[str, str], str] = {}

    def add(self, items: Collection[Item]) -> None:
        """Embed and read the texts that are new. This may be slow, so hold no lock."""
        if texts := [t for t in dict.fromkeys(map(_text, items)) if t not in self._vectors]:
            store, categories = self._runtime.store, self._runtime.memorize_config.categories
            self._categorizer = Categorizer(categories, store.embedder)
            vectors = store.embedder.documents(texts, progress=self._progress)
            store.sign()
            self._vectors.update(zip(texts, vectors, strict=True))
        for item in paced(items):
            day = local_day(item.said_at, self._runtime.zone).toordinal()
            self._features[item.id, item.text] = features.encode(item, day)

    def has(self, items: Iterable[Item]) -> bool:
        """Tell whether all the items' texts have been added."""
        return all(_text(item) in self._vectors for item in items)

    def stored(self, items: Iterable[Item]) -> list[Stored]:
        """Return added items with their vectors. Categories that an item already names are kept."""
        return list(map(self._stored, paced(items)))

    def _stored(self, item: Item) -> Stored:
        vectors, read = self._vectors[_text(item)], self._features.get((item.id, item.text), "")
        categories = self._categorizer.place(item, vectors)
        return Stored(replace(item, categories=categories, features=read), vectors)


def _text(item: Item) -> str:
    return item.searchable_texts()[0]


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
