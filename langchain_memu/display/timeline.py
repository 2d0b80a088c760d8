"""Where a retrieval's time went."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_memu.display.canvas import MARGIN, Canvas, series_colour
from langchain_memu.display.figure import Figure, counted
from langchain_memu.display.inputs import Stage, Traced, parse

_USAGE = "show_timeline takes the dict from retrieve, or a dict from a name to each of several"
_LEFT, _RIGHT, _ROW = 160, 410, 20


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
        run = parse(Traced, context, _USAGE)
        runs = {f"Stages for: {run.original_query}": run}
    else:
        runs = parse(dict[str, Traced], context, _USAGE)
    longest = max(sum(stage.milliseconds for stage in run.trace) for run in runs.values())
    canvas = Canvas()
    canvas.legend({"local work": series_colour(0), "calls the chat model": series_colour(1)})
    for name, run in runs.items():
        canvas.heading(name, cost(run.trace))
        _stages(canvas, run.trace, (_RIGHT - _LEFT) / (longest or 1))
        canvas.y += 10
    return canvas.figure()


def cost(trace: Sequence[Stage]) -> str:
    """Sum up stages' time, model calls and tokens."""
    calls, tokens = sum(s.model_calls for s in trace), sum(s.tokens for s in trace)
    parts = [f"{sum(s.milliseconds for s in trace):,.1f} ms", counted(calls, "model call")]
    return ", ".join(parts + [counted(tokens, "token")] * bool(tokens))


def _stages(canvas: Canvas, trace: Sequence[Stage], scale: float) -> None:
    x, round_ = float(_LEFT), 0
    for stage in trace:
        if stage.round != round_ and trace[-1].round > 1:
            round_ = stage.round
            canvas.text(MARGIN, canvas.y + 8, f"Round {round_}", size=11, font_weight=600)
            canvas.say(f"Round {round_}", 1)
            canvas.y += _ROW
        middle, width = canvas.y + 7, stage.milliseconds * scale
        canvas.text(MARGIN, middle, stage.name, room=_LEFT - MARGIN - 6)
        canvas.line([(_LEFT, middle), (_RIGHT, middle)], "rule")
        canvas.bar(x, x + max(width, 1.5), canvas.y, 14, series_colour(bool(stage.model_calls)))
        canvas.text(_RIGHT + 76, middle, f"{stage.milliseconds:,.1f} ms", text_anchor="end")
        canvas.text(_RIGHT + 88, middle, stage.decision, colour="muted")
        canvas.say(f"{stage.name}: {stage.decision} ({cost([stage])})", 1)
        x, canvas.y = x + width, canvas.y + _ROW
