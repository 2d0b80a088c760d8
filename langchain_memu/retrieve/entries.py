"""A user's entries in the LangGraph store, as items that can be recalled."""

from langchain_memu.domain.expiry import NEVER
from langchain_memu.domain.records import Entry, Item
from langchain_memu.domain.scope import Filter
from langchain_memu.store import Index, Store, Stored


def index_of_entries(store: Store, scope: Filter) -> Index:
    """Index the entries that have an owner in the scope and can be searched. It is not cached."""
    index = Index()
    found = store.scan(scope, vectors=True, kind="entry")
    index.apply(
        Stored(_as_item(entry), vectors)
        for entry, vectors in found
        if isinstance(entry, Entry) and entry.scope and vectors is not None
        if _content(entry) is not None  # The redact hook may have dropped it.
    )
    return index


def _content(entry: Entry) -> object:
    # LangMem's tools save {"content": text}, and its managers {"content": {"content": text}}.
    content: object = entry.value
    while isinstance(content, dict) and "content" in content:
        content = content["content"]
    return content


def _as_item(entry: Entry) -> Item:
    content = _content(entry)
    return Item(
        id=entry.id,
        scope=entry.scope,
        memory_type="passage",
        text=content if isinstance(content, str) and content.strip() else "\n".join(entry.texts),
        said_at=entry.updated_at,
        resource_id=entry.id,
        position=0,
        categories={},
        expires_at=entry.expires_at or NEVER,  # The retention period is for items.
    )
