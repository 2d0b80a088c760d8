"""The facade's dicts: made from typed results here, and read back where users pass them in."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

from langchain_core.documents import Document

from langchain_memu.domain.errors import InputError, shown
from langchain_memu.domain.results import (
    CategoryResult,
    ItemResult,
    Layers,
    MemorizeResult,
    ResourceResult,
    Result,
    RetrieveResult,
)
from langchain_memu.retrieve.block import format_block, plain_line

Dict = dict[str, Any]

_ONLY_IF_SET = (
    "item_count",
    "score",
    "signals",
    "reason",
    "superseded_at",
    "pinned",
    "kind",
    "quote",
    "position",
    "expires_at",
    "shared",
)
_LAYER_NAMES = ("categories", "items", "resources")
_RECORD_LISTS = ("profile", *_LAYER_NAMES)
_KIND_BY_KEY: dict[str, type[Result]] = {"name": CategoryResult, "excerpt": ResourceResult}
_USAGE = 'format_context takes the dict from retrieve, or {"items": [...]}'


class DisplayableDict(dict[str, Any]):
    """A dict that a notebook shows as tables. Its copies and pickles are ordinary dicts."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())

    def _repr_html_(self) -> str | None:
        from langchain_memu.display import show_layers

        try:
            return show_layers(self).markup
        except InputError:  # Its owner has changed its shape, so it shows as any dict does.
            return None


def record_dict(result: Result) -> Dict:
    """Return a category, an item or a resource as a dict."""
    values = vars(result).copy()
    values.pop("subject", None)
    if restored := values.pop("restores", None):
        values["restores"] = [record_dict(fact) for fact in restored]
    for name in _ONLY_IF_SET:
        if (value := values.pop(name, None)) is not None:
            values[name] = value
    return values


def version_dict(version: ItemResult) -> Dict:
    """Return one entry of a fact's history."""
    return record_dict(version) | {"superseded_at": version.superseded_at}


def layers_dict(layers: Layers) -> dict[str, list[Dict]]:
    """Return each layer's records under its name."""
    return {name: [record_dict(r) for r in getattr(layers, name)] for name in _LAYER_NAMES}


def context_dict(result: RetrieveResult, keys: Iterable[str]) -> Dict:
    """Return some keys of what `retrieve` returns."""
    values = {key: getattr(result, key) for key in keys}
    return {
        key: [record_dict(record) for record in value] if key in _RECORD_LISTS else value
        for key, value in values.items()
    }


def memorized_dict(result: MemorizeResult) -> Dict:
    """Return what `memorize` returns, but for its warnings."""
    return {
        "resource": result.resource and record_dict(result.resource),
        "items": [record_dict(item) for item in result.items],
        "categories": [record_dict(category) for category in result.categories],
    }


def as_document(result: Result, layer: str) -> Document:
    """Return a category or an item as a LangChain document."""
    metadata = {"layer": layer} | record_dict(result)
    del metadata["summary"]
    return Document(plain_line(result), id=result.id, metadata=metadata)


def parse_record(record: Mapping[str, Any]) -> Any:
    """Read a record back. Users pass any layer as `items`, so its keys say what it is."""
    try:
        kind = next((kind for key, kind in _KIND_BY_KEY.items() if key in record), ItemResult)
        return kind(**{f.name: record[f.name] for f in fields(kind) if f.name in record})
    except TypeError as error:
        raise InputError(f"{_USAGE}: {error}.") from None


def format_context(context: Mapping[str, Any], max_tokens: int | None = None) -> str:
    """Return the result of `retrieve` as text for a prompt, or `""` if it holds nothing.

    Stored text is quoted, one record a line, and cannot close the `<memory>` block. Topics and
    sources leave out what the items already say. With `max_tokens`, the best items are kept first,
    then topics, then sources. A token is taken to be four ASCII characters or one other character.

    Example:
        context = service.retrieve_sync("What should I cook?", where={"user_id": "u1"})
        prompt = f"{format_context(context, max_tokens=500)}\\n\\nWhat should I cook?"
    """
    if not isinstance(context, Mapping):
        raise InputError(f"{_USAGE}.")
    if max_tokens is not None and (not isinstance(max_tokens, int) or max_tokens < 0):
        raise InputError(
            f"max_tokens must be a whole number from 0, or None, not {shown(max_tokens)}."
        )
    if not context.get("needs_retrieval", True):
        pinned = [
            item
            for item in context.get("items") or ()
            if isinstance(item, Mapping) and item.get("pinned")
        ]
        context = {"profile": context.get("profile"), "items": pinned}
    layers = {name: [parse_record(r) for r in context.get(name) or ()] for name in _RECORD_LISTS}
    return format_block(Layers(**layers), max_tokens)
