"""The facade's dicts: made from typed results here, and read back where users pass them in."""

import operator
from collections.abc import Mapping
from typing import Annotated, Any

from langchain_core.documents import Document
from pydantic import TypeAdapter
from typing_extensions import TypedDict

from langchain_memu.domain.errors import InputError, validating
from langchain_memu.domain.results import ItemResult, Layers, MemorizeResult, Result, RetrieveResult
from langchain_memu.retrieve.block import format_block, plain_line

Dict = dict[str, Any]

_ONLY_IF_SET = ("item_count", "score", "signals", "reason", "superseded_at")
_LAYER_NAMES = ("categories", "items", "resources")
_LAYERS = TypeAdapter(Layers)
_USAGE = 'format_context takes the dict from retrieve, or {"items": [...]}'


class Context(TypedDict):
    """What was recalled, best first."""

    needs_retrieval: bool
    original_query: str
    rewritten_query: str
    next_step_query: str | None
    categories: list[Dict]
    items: list[Dict]
    resources: list[Dict]
    trace: Annotated[list[Dict], operator.add]
    warnings: Annotated[list[str], operator.add]


class Memorized(TypedDict):
    """What a call stored."""

    resource: Dict | None
    items: list[Dict]
    categories: list[Dict]
    warnings: list[str]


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
    fields = vars(result)
    always = {name: value for name, value in fields.items() if name not in _ONLY_IF_SET}
    return always | {name: fields[name] for name in _ONLY_IF_SET if fields.get(name) is not None}


def version_dict(version: ItemResult) -> Dict:
    """Return one entry of a fact's history."""
    return record_dict(version) | {"superseded_at": version.superseded_at}


def layers_dict(layers: Layers) -> dict[str, list[Dict]]:
    """Return each layer's records under its name."""
    return {name: [record_dict(r) for r in getattr(layers, name)] for name in _LAYER_NAMES}


def context_dict(result: RetrieveResult) -> Dict:
    """Return what `retrieve` returns, a `Context`."""
    return DisplayableDict(
        needs_retrieval=result.needs_retrieval,
        original_query=result.original_query,
        rewritten_query=result.rewritten_query,
        next_step_query=result.next_step_query,
        **layers_dict(result),
        trace=[dict(vars(step)) for step in result.trace],
        warnings=list(result.warnings),
    )


def memorized_dict(result: MemorizeResult) -> Dict:
    """Return what `memorize` returns, a `Memorized`."""
    return DisplayableDict(
        resource=result.resource and record_dict(result.resource),
        items=[record_dict(item) for item in result.items],
        categories=[record_dict(category) for category in result.categories],
        warnings=list(result.warnings),
    )


def as_document(result: Result, layer: str) -> Document:
    """Return a category or an item as a LangChain document."""
    metadata = {"layer": layer} | record_dict(result)
    del metadata["summary"]
    return Document(plain_line(result), id=result.id, metadata=metadata)


def parse_layers(context: Mapping[str, Any]) -> Layers:
    """Read the records of a result back. Keys and layers that are `None` count as left out."""
    with validating(InputError, _USAGE):
        return _LAYERS.validate_python(
            {name: list(map(_without_nones, context.get(name) or ())) for name in _LAYER_NAMES}
        )


def _without_nones(record: object) -> object:
    if not isinstance(record, Mapping):
        return record
    return {key: value for key, value in record.items() if value is not None}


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
        raise InputError(f"max_tokens must be a whole number from 0, or None, not {max_tokens!r}.")
    if not context.get("needs_retrieval", True):
        return ""
    return format_block(parse_layers(context), max_tokens)
