"""What a fact takes over from the items that it was made from."""

from collections.abc import Callable
from typing import Any

from langchain_memu.domain.expiry import Expiry
from langchain_memu.domain.metadata import combined
from langchain_memu.domain.records import Item


def inherited(fact: Item, find: Callable[[str], Item | None], expiry: Expiry) -> dict[str, Any]:
    """Return a fact's `metadata`, which is its sources', and its `expires_at`."""
    sources, context = (list(filter(None, map(find, ids))) for ids in (fact.sources, fact.context))
    return {
        "metadata": combined(source.metadata for source in sources),
        "expires_at": expiry.earliest([*sources, *context]),
    }
