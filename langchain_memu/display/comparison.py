"""Several memories' evaluation scores, side by side."""

from collections.abc import Mapping
from typing import Any

from langchain_memu.display.canvas import MARGIN, Canvas, series_colour
from langchain_memu.display.figure import Figure, counted
from langchain_memu.display.inputs import Interval, Metrics, parse
from langchain_memu.domain.errors import InputError
from langchain_memu.domain.results import Number

_USAGE = (
    "show_comparison takes a dict from each memory's name to the result of compute_metrics or "
    "evaluate_retrieval"
)
_SHARES = ("judge_score", "f1", "recall", "mrr", "ndcg")
_LEFT, _RIGHT, _ROW = 180, 600, 18

Summary = Mapping[str, Any]


def show_comparison(scores: Mapping[str, Mapping[str, Any]], measure: str | None = None) -> Figure:
    """Draw one measure for several memories, overall and by question type, from 0 to 1.

    Args:
        scores: The result of `compute_metrics` or `evaluate_retrieval`, by each memory's name.
        measure: Such as `"f1"` or `"mrr@10"`. The default is the first that all of them have, of
            the judge's score, F1, and recall at the smallest cut-off.

    Example:
        show_comparison({"memu": evaluate_retrieval(samples, ServiceMemory())}, "recall@10")
    """
    memories = {n: _groups(m) for n, m in parse(dict[str, Metrics], scores, _USAGE).items()}
    measure = _chosen(measure, [groups["overall"] for groups in memories.values()])
    first = next(iter(memories.values()))
    has_intervals = isinstance(first["overall"][measure], Mapping)
    canvas = Canvas()
    canvas.heading(measure, "Mean, with its 95% interval" if has_intervals else "")
    colours = {name: series_colour(number) for number, name in enumerate(memories)}
    canvas.legend(colours)
    for group in dict.fromkeys(group for groups in memories.values() for group in groups):
        summaries = {name: groups.get(group, {}) for name, groups in memories.items()}
        top, size = canvas.y, _size(summaries)
        weight = 600 if group == "overall" else 400
        canvas.text(MARGIN, top + 7, group, room=_LEFT - MARGIN - 8, font_weight=weight)
        canvas.text(MARGIN, top + 23, size, room=_LEFT - MARGIN - 8, size=11, colour="muted")
        canvas.describe(f"{group} ({size})", 1)
        for name, summary in summaries.items():
            canvas.describe(f"{name}: {_bar(canvas, summary.get(measure), colours[name])}", 2)
            canvas.y += _ROW
        canvas.y = max(canvas.y, top + 2 * _ROW) + 12
    return canvas.figure()


def _groups(metrics: Metrics) -> dict[str, Summary]:
    totals = {"overall": metrics.overall, "answerable": metrics.answerable}
    groups: dict[str, Summary] = {
        name: total for name, total in totals.items() if total is not None
    }
    return groups | {
        f"{kind} (type)" if kind in totals else kind: summary
        for kind, summary in metrics.by_type.items()
    }


def _chosen(measure: str | None, overalls: list[Summary]) -> str:
    shared = [
        key
        for key in (overalls[0] if overalls else ())
        if key.partition("@")[0] in _SHARES and all(o.get(key) is not None for o in overalls)
    ]
    if not shared:
        raise InputError(f"{_USAGE}, with a measure that all of them have.")
    if measure is not None and measure not in shared:
        raise InputError(f"Cannot compare these by {measure!r}. Use {', '.join(shared)}.")
    return measure or shared[0]


def _size(summaries: Mapping[str, Summary]) -> str:
    counts = parse(list[int], [summary.get("count", 0) for summary in summaries.values()], _USAGE)
    return f"{min(counts):,} to " * (min(counts) < max(counts)) + counted(max(counts), "question")


def _bar(canvas: Canvas, value: object, colour: str) -> str:
    """Draw a score, and return it as text."""

    def x(share: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * min(max(share, 0), 1)

    middle, label = canvas.y + 7, "not measured"
    canvas.line([(_LEFT, middle), (_RIGHT, middle)], "rule")
    if isinstance(value, Mapping):
        score = parse(Interval, value, _USAGE)
        label = f"{score.mean:.3f} ({score.low:.2f}–{score.high:.2f})"
        canvas.bar(_LEFT, x(score.mean), canvas.y, 14, colour)
        canvas.line([(x(score.low), middle), (x(score.high), middle)], "ink")
        for end in (score.low, score.high):
            canvas.line([(x(end), middle - 4), (x(end), middle + 4)], "ink")
    elif value is not None:
        share = parse(Number, value, _USAGE)
        label = f"{share:.3f}"
        canvas.bar(_LEFT, x(share), canvas.y, 14, colour)
    canvas.text(_RIGHT + 12, middle, label)
    return label
