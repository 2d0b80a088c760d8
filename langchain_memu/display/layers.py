"""The profile and the three layers as tables, which read even where styles are stripped."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from langchain_memu.display.figure import Figure, element, one_line
from langchain_memu.display.inputs import AnyResult, item_notes, metadata_notes, parse, shared_notes
from langchain_memu.display.trace import cost
from langchain_memu.domain.errors import InputError
from langchain_memu.domain.results import ItemResult, ResourceResult, Result
from langchain_memu.domain.text import clip

_USAGE = (
    "show_layers takes the dict from retrieve or memorize, or a dict with a list under profile, "
    "categories, items or resources"
)
_MOST_ROWS, _CELL_TOKENS = 50, 200
# Text keeps the page's colour and the rest is translucent, so that any theme works.
_RULE = "1px solid rgba(128,128,128,.35)"
_CELL = f"text-align:left;vertical-align:top;padding:4px 10px 4px 4px;border-top:{_RULE}"
_TEXT = "white-space:pre-wrap;overflow-wrap:anywhere;overflow:hidden"
_NOTE = "opacity:.75;overflow-wrap:anywhere"


class _TableRow(NamedTuple):
    record: Result
    label: str
    text: str
    notes: Sequence[str] = ()


def show_layers(result: Mapping[str, Any]) -> Figure:
    """Lay out the profile and the three layers, with any scores, sources and the path taken.

    The results of `retrieve` and `memorize` show themselves this way. Call it for a copy of one,
    for the output of `service.graph`, or for lists. A layer shows its first 50 records.

    Example:
        show_layers({"items": service.list_items({"user_id": "u1"})})
        show_layers({"profile": service.profile({"user_id": "u1"})})
    """
    layers = parse(AnyResult, result, _USAGE)
    if not layers.model_fields_set & {"profile", "categories", "items", "resources"}:
        raise InputError(f"{_USAGE}.")
    blocks, lines = list[Element](), list[str]()
    for label, text in _preamble(layers):
        blocks.append(element("div", element("b", f"{label}: "), text, style=_TEXT))
        lines.append(f"{label}: {one_line(text)}")
    for name, rows in _sections(layers).items():
        shown = f"first {_MOST_ROWS} of " * (len(rows) > _MOST_ROWS)
        title, rows = f"{name} ({shown}{len(rows):,})", rows[:_MOST_ROWS]
        heading = element("summary", element("b", title), style="cursor:pointer;display:list-item")
        blocks.append(element("details", heading, _table(rows), open="", style="margin-top:8px"))
        lines += [title, *map(_line, rows)]
    style = f"border:{_RULE};border-radius:8px;padding:12px 16px;max-width:860px;line-height:1.5"
    # Without these classes, Jupyter would typeset what lies between two dollar signs.
    root = element("div", *blocks, style=style, class_="tex2jax_ignore mathjax_ignore")
    return Figure(root, lines)


def _preamble(layers: AnyResult) -> Iterator[tuple[str, str]]:
    queries = {
        "Query": layers.original_query,
        "Searched for": layers.rewritten_query != layers.original_query and layers.rewritten_query,
        "Still to search": layers.next_step_query,
    }
    yield from ((label, clip(text, _CELL_TOKENS)) for label, text in queries.items() if text)
    if layers.trace:
        *steps, last = layers.trace
        yield "Path", " → ".join([*(f"{s.name}: {s.decision}" for s in steps), last.name])
        yield "Cost", cost(layers.trace)
    yield from (("Warning", warning) for warning in layers.warnings)
    if not _sections(layers):
        yield "Result", "No records." if layers.needs_retrieval else "No memory is needed."


def _sections(layers: AnyResult) -> dict[str, list[_TableRow]]:
    resources = [layers.resource] if layers.resource else layers.resources
    names = {resource.id: _name(resource) for resource in resources}
    sections = {
        "Profile": [_item_row(entry, names) for entry in layers.profile],
        "Categories": [_TableRow(topic, topic.name, topic.summary) for topic in layers.categories],
        "Items": [_item_row(item, names) for item in layers.items],
        "Resources": [_resource_row(resource) for resource in resources],
    }
    return {name: rows for name, rows in sections.items() if rows}


def _name(resource: ResourceResult) -> str:
    return resource.url or resource.conversation_id or resource.id[:8]


def _item_row(item: ItemResult, sources: Mapping[str, str]) -> _TableRow:
    notes = ["pinned"] * bool(item.pinned) + ["outdated"] * item.outdated
    notes += [item.said_at[:10], *item_notes(item), *item.categories]
    if source := sources.get(item.resource_id, item.resource_id[:8]):
        notes.append(f"from {source}")
    label, text = item.kind or item.speaker or item.memory_type, item.quote or item.summary
    if text.split() != item.summary.split():
        notes.append(f"quoted from: {item.summary}")
    return _TableRow(item, label, text, [note for note in notes if note != label])


def _resource_row(resource: ResourceResult) -> _TableRow:
    notes = [resource.modality] + [resource.caption] * (not resource.caption_is_quoted)
    return _TableRow(resource, _name(resource), resource.excerpt, notes)


def _notes(row: _TableRow) -> str:
    reason = [f"chosen because: {row.record.reason}"] if row.record.reason else []
    metadata = metadata_notes(row.record) if isinstance(row.record, ItemResult) else []
    notes = [*shared_notes(row.record), *row.notes, *reason, *metadata]
    return clip(" · ".join(notes), _CELL_TOKENS)


def _line(row: _TableRow) -> str:
    score = "" if row.record.score is None else f"{row.record.score:.3f} "
    notes = f" ({notes})" if (notes := _notes(row)) else ""
    return "  " + one_line(f"{score}{row.label}: {clip(row.text, _CELL_TOKENS)}{notes}")


def _table(rows: list[_TableRow]) -> Element:
    has_scores = any(row.record.score is not None for row in rows)
    body = element("tbody")
    for row in rows:
        text = element("div", clip(row.text, _CELL_TOKENS), style=_TEXT, dir="auto")
        cells = [
            element("td", clip(row.label, 20), style=f"{_CELL};width:110px;{_TEXT}"),
            element("td", text, element("small", _notes(row), style=_NOTE), style=_CELL),
        ]
        body.append(element("tr", *[_score(row.record.score)] * has_scores, *cells))
    style = "border-collapse:collapse;table-layout:fixed;width:100%;margin:4px 0;font-size:inherit"
    return element("table", body, style=f"{style};color:inherit")


def _score(score: float | None) -> Element:
    share = min(max(score or 0, 0), 1)
    bar = element("div", style=f"height:4px;width:{share:.0%};background:#3b8eea")
    track = element("div", bar, style="background:rgba(128,128,128,.25)")
    label = "" if score is None else f"{score:.3f}"
    return element("td", label, track, style=f"{_CELL};width:56px")
