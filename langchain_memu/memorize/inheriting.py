"""What a fact takes over from the items that it was made from."""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_memu.domain.expiry import Expiry
from langchain_memu.domain.filters import Typed
from langchain_memu.domain.metadata import Metadata, Value
from langchain_memu.domain.records import Item


def inherited(fact: Item, find: Callable[[str], Item | None], expiry: Expiry) -> dict[str, Any]:
    """Return a fact's lifetime, the metadata that its sources agree on, and any other values."""
    sources, context = (list(filter(None, map(find, ids))) for ids in (fact.sources, fact.context))
    metadata: Metadata = {
        key: values[0] for key, values in _values_by_key(sources).items() if len(values) == 1
    }
    others = _values_by_key([*sources, *context])
    return {
        "metadata": metadata,
        "other_metadata": {key: values for key, values in others.items() if len(values) > 1},
        **expiry.inherited([*sources, *context]),
    }


def _values_by_key(items: Sequence[Item]) -> dict[str, list[Value]]:
    """Return the distinct values of each key, with `None` for an item that lacks it."""

    def values(key: str) -> list[Value]:
        found = (v for i in items for v in i.other_metadata.get(key) or [i.metadata.get(key)])
        return [typed.value for typed in dict.fromkeys(map(Typed.of, found))]

    return {key: values(key) for item in items for key in (*item.metadata, *item.other_metadata)}
