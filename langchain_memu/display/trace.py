"""A retrieval's trace, drawn as its path through the graph or as a timeline."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from langchain_memu.display.canvas import MARGIN, Canvas, series_colour
from langchain_memu.display.figure import Figure, counted
from langchain_memu.display.inputs import Traced, parse
from langchain_memu.domain.errors import InputError
from langchain_memu.domain.results import TraceStep

Point = tuple[float, float]
_START, _END = "__start__", "__end__"

_COLUMN = {
    _START: "queries",
    "profile_recall": "Instructions and lasting facts",
    "route_intention": "Is a search needed? For what?",
    "category_recall": "Topic summaries",
    "category_sufficiency": "Do they answer it?",
    "item_recall": "Messages, passages and facts",
    "item_sufficiency": "Do they answer it?",
    "resource_recall": "Excerpts of the sources",
    "build_response": "Rounds merged, best first",
    _END: "context",
}
_NODES = _COLUMN | {"next_step": "Search again"}
_EDGES = dict.fromkeys(pairwise(_COLUMN), "") | {
    (_START, "route_intention"): "no token budget",
    ("route_intention", "build_response"): "no search needed",
    ("category_sufficiency", "build_response"): "enough",
    ("item_sufficiency", "build_response"): "enough",
    ("resource_recall", "next_step"): "follow-up query",
    ("next_step", "category_recall"): "",
}
"""A test holds these to the edges of `service.graph`."""

_MIDDLE, _LOOP, _EXIT = 330, 106, 590
_PITCH, _HALF_HEIGHT, _HALF_WIDTH = 62, 21, 116

_TIMELINE_USAGE = (
    "show_timeline takes the dict from retrieve, or a dict from a name to each of several"
)
_BAR_LEFT, _BAR_RIGHT, _BAR_PITCH = 160, 410, 20


def show_graph(context: Mapping[str, Any] | None = None) -> Figure:
    """Draw the retrieve graph. Given a retrieval, mark its path and what each stage decided.

    Example:
        show_graph(service.retrieve_sync("Where do I live?", {"user_id": "u1"}))
    """
    canvas, trace = Canvas(640), list[TraceStep]()
    if context is None:
        canvas.heading("The retrieve graph")
        for (source, target), label in _EDGES.items():
            canvas.describe(f"{source} → {target}" + f" ({label})" * bool(label), 1)
    else:
        run = parse(Traced, context, "show_graph takes the dict from retrieve, or nothing")
        trace = run.trace
        canvas.heading(f"Path for: {run.original_query}", counted(trace[-1].round, "round"))
        for stage in trace:
            canvas.describe(f"{stage.name}: {stage.decision}", 1)
    taken = Counter(pairwise([_START, *(stage.name for stage in trace), _END]) if trace else ())
    if taken.keys() - _EDGES.keys():
        raise InputError("The trace is not a path through the retrieve graph. Pass it unchanged.")
    # Shortcuts share a lane, so the one that was taken is drawn last.
    for edge in sorted(_EDGES, key=lambda edge: taken[edge]):
        _edge(canvas, edge, taken[edge], is_faint=bool(trace) and not taken[edge])
    for name in _NODES:
        _node(canvas, name, [stage for stage in trace if stage.name == name], is_run=bool(trace))
    canvas.y = _centre(canvas, _END)[1] + 22
    return canvas.figure()


def _centre(canvas: Canvas, name: str) -> Point:
    if name == "next_step":
        return _LOOP, _centre(canvas, "item_recall")[1]
    inset = {_START: 10, _END: -10}.get(name, 0)
    return _MIDDLE, canvas.y + _PITCH * list(_COLUMN).index(name) + inset


def _half_size(name: str) -> Point:
    sizes = {_START: (42, 11), _END: (42, 11), "next_step": (86, _HALF_HEIGHT)}
    return sizes.get(name, (_HALF_WIDTH, _HALF_HEIGHT))


def _route(canvas: Canvas, source: str, target: str) -> list[Point]:
    (x, y), (to_x, to_y) = _centre(canvas, source), _centre(canvas, target)
    if target == "next_step":
        return [(x - _HALF_WIDTH, y), (to_x, y), (to_x, to_y + _HALF_HEIGHT)]
    if source == "next_step":
        return [(x, y - _HALF_HEIGHT), (x, to_y), (to_x - _HALF_WIDTH, to_y)]
    if (source, target) == (_START, "route_intention"):
        start = x - _half_size(source)[0]
        return [(start, y), (_LOOP, y), (_LOOP, to_y), (to_x - _HALF_WIDTH, to_y)]
    if to_y - y > _PITCH:
        return [(x + _HALF_WIDTH, y), (_EXIT, y), (_EXIT, to_y), (to_x + _HALF_WIDTH, to_y)]
    return [(x, y + _half_size(source)[1]), (x, to_y - _half_size(target)[1])]


def _edge(canvas: Canvas, edge: tuple[str, str], times: int, *, is_faint: bool) -> None:
    *points, (x, y) = _route(canvas, *edge)
    colour = "accent" if times else "rule" if is_faint else "muted"
    length = math.dist(points[-1], (x, y))
    dx, dy = 8 * (x - points[-1][0]) / length, 8 * (y - points[-1][1]) / length
    base_x, base_y = x - dx, y - dy
    canvas.line([*points, (base_x, base_y)], colour, stroke_width=2.5 if times else 1.25)
    head = [(x, y), (base_x - dy / 2, base_y + dx / 2), (base_x + dy / 2, base_y - dx / 2)]
    canvas.line([*head, (x, y)], colour, fill=colour)
    if label := _EDGES[edge]:
        (start, level), (end, _) = points[:2]
        ink, x = "accent" if times else "muted", (start + end) / 2
        canvas.text(x, level - 10, label, room=140, colour=ink, text_anchor="middle", size=11)


def _node(canvas: Canvas, name: str, visits: list[TraceStep], *, is_run: bool) -> None:
    (x, y), (across, down) = _centre(canvas, name), _half_size(name)
    box = {"x": x - across, "y": y - down, "width": 2 * across, "height": 2 * down}
    centred: dict[str, Any] = {"text_anchor": "middle", "room": 2 * across - 12}
    if name in (_START, _END):
        canvas.shape("rect", fill="paper", stroke="accent" if is_run else "muted", rx=down, **box)
        canvas.text(x, y, _NODES[name], **centred)
        return
    is_lit = bool(visits) or not is_run
    fill, stroke = ("tint", "accent") if is_lit else ("paper", "rule")
    canvas.shape("rect", fill=fill, stroke=stroke, rx=6, **box)
    title = name + f" ×{len(visits)}" * (len(visits) > 1)
    ink, weight = ("ink", 600) if is_lit else ("muted", 400)
    canvas.text(x, y - 8, title, size=13, colour=ink, font_weight=weight, **centred)
    decisions = " → ".join(stage.decision for stage in visits) or "skipped"
    canvas.text(
        x, y + 10, decisions if is_run else _NODES[name], size=11, colour="muted", **centred
    )


def show_timeline(context: Mapping[str, Any]) -> Figure:
    """Draw each stage's time, model calls and decision. Several runs share one scale.

    A round searches once, in its first recall stage, which therefore bears that time.

    Example:
        show_timeline(context)
        show_timeline({"rag": by_rag, "llm": by_llm})
    """
    if (
        not isinstance(context, Mapping)
        or isinstance(context.get("trace", None), list)
        or not context
    ):
        run = parse(Traced, context, _TIMELINE_USAGE)
        runs = {f"Stages for: {run.original_query}": run}
    else:
        runs = parse(dict[str, Traced], context, _TIMELINE_USAGE)
    longest = max(sum(stage.milliseconds for stage in run.trace) for run in runs.values())
    canvas = Canvas()
    canvas.legend({"local work": series_colour(0), "calls the chat model": series_colour(1)})
    for name, run in runs.items():
        canvas.heading(name, cost(run.trace))
        _stage_bars(canvas, run.trace, (_BAR_RIGHT - _BAR_LEFT) / (longest or 1))
        canvas.y += 10
    return canvas.figure()


def cost(trace: Sequence[TraceStep]) -> str:
    """Sum up stages' time, model calls and tokens."""
    calls, tokens = sum(s.model_calls for s in trace), sum(s.tokens for s in trace)
    parts = [f"{sum(s.milliseconds for s in trace):,.1f} ms", counted(calls, "model call")]
    return ", ".join(parts + [counted(tokens, "token")] * bool(tokens))


def _stage_bars(canvas: Canvas, trace: Sequence[TraceStep], scale: float) -> None:
    x, round_ = float(_BAR_LEFT), 0
    for stage in trace:
        if stage.round != round_ and trace[-1].round > 1:
            round_ = stage.round
            canvas.text(MARGIN, canvas.y + 8, f"Round {round_}", size=11, font_weight=600)
            canvas.describe(f"Round {round_}", 1)
            canvas.y += _BAR_PITCH
        middle, width = canvas.y + 7, stage.milliseconds * scale
        canvas.text(MARGIN, middle, stage.name, room=_BAR_LEFT - MARGIN - 6)
        canvas.line([(_BAR_LEFT, middle), (_BAR_RIGHT, middle)], "rule")
        canvas.bar(x, x + max(width, 1.5), canvas.y, 14, series_colour(bool(stage.model_calls)))
        canvas.text(_BAR_RIGHT + 76, middle, f"{stage.milliseconds:,.1f} ms", text_anchor="end")
        canvas.text(_BAR_RIGHT + 88, middle, stage.decision, colour="muted")
        canvas.describe(f"{stage.name}: {stage.decision} ({cost([stage])})", 1)
        x, canvas.y = x + width, canvas.y + _BAR_PITCH
