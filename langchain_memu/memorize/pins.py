"""Pins. Any mention of a fact may come to stand for it, so its mentions are pinned together."""

from typing import Any

from langchain_memu.domain.records import Item
from langchain_memu.domain.scope import Filter
from langchain_memu.store import Facts, Index


def pin_changes(
    index: Index, scope: Filter, item: Item, *, pinned: bool
) -> dict[str, dict[str, Any]]:
    """Return what `Store.revised` must change to pin or unpin an item throughout a scope."""
    mentions = [item] if item.is_verbatim else index.facts.find("claim", item.claim).values()
    return {
        m.id: {"pinned": pinned} for m in mentions if m.pinned != pinned and scope.admits(m.scope)
    }


def inherits_pin(known: Facts, claim: str) -> bool:
    """Tell whether a new mention of a claim starts out pinned."""
    return any(mention.pinned for mention in known.find("claim", claim).values())
