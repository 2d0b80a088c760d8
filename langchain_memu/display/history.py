"""The versions of a fact."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_memu.display.canvas import MARGIN, Canvas, wrap
from langchain_memu.display.figure import Figure, counted
from langchain_memu.display.inputs import item_notes, metadata_notes, parse
from langchain_memu.domain.results import ItemResult

_RAIL, _TEXT, _LINE, _MOST_LINES = 112, 132, 19, 4


def show_history(versions: Sequence[Mapping[str, Any]]) -> Figure:
    """Draw a fact's versions, oldest first, with when each began and was superseded.

    Example:
        show_history(service.history(item["id"], {"user_id": "u1"}))
    """
    items = parse(list[ItemResult], versions, "show_history takes the list from service.history")
    canvas = Canvas()
    canvas.heading("History", counted(len(items), "version"))
    for place, item in enumerate(items, 1):
        top, day = canvas.y + 8, item.happened_at or item.said_at[:10]
        lines = wrap(item.summary, canvas.right - _TEXT, 13, _MOST_LINES)
        canvas.y += _LINE * len(lines) + 36
        if place < len(items):
            canvas.line([(_RAIL, top), (_RAIL, canvas.y + 8)], "rule", stroke_width=2)
        fill, stroke = ("paper", "muted") if item.outdated else ("accent", "accent")
        canvas.shape("circle", fill=fill, stroke=stroke, stroke_width=2, cx=_RAIL, cy=top, r=5)
        canvas.text(MARGIN, top, day, room=_RAIL - MARGIN - 10)
        for number, line in enumerate(lines):
            ink = "muted" if item.outdated else "ink"
            canvas.text(_TEXT, top + _LINE * number, line, size=13, colour=ink)
        said = f"said {item.said_at[:10]}"
        notes = " · ".join([_status(item), said, *item_notes(item), *metadata_notes(item)])
        canvas.text(_TEXT, top + _LINE * len(lines), notes, size=11, colour=stroke)
        canvas.describe(f"{day} {item.summary} ({notes})", 1)
    return canvas.figure()


def _status(item: ItemResult) -> str:
    if item.superseded_at:
        return f"superseded {item.superseded_at[:10]}"
    return "outdated" if item.outdated else "current"
