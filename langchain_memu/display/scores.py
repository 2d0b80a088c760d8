"""Scores as stacked bars of what they are made of."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from langchain_memu.display.canvas import MARGIN, Canvas, series_colour, text_width
from langchain_memu.display.figure import Figure
from langchain_memu.display.inputs import AnyResult, Pair, parse, shared_notes
from langchain_memu.domain.errors import InputError
from langchain_memu.domain.results import ItemResult

_USAGE = "show_scores takes the dict from retrieve, or the list from the smart filter"
# Two dozen signals are too many colours to tell apart.
_FAMILIES = {
    "meaning": "meaning cosine",
    "keywords": "keywords coverage exact_match first_mention",
    "nearby turns": "keywords_nearby answers_by_meaning answers_by_keywords continues_topic "
    "reply_matches sitting_meaning sitting_keywords",
    "wording": "about_self substance new_in_sitting only_asks very_long gives_name gives_number "
    "gives_time",
    "dates": "said_within said_near speaks_of_date",
    "speaker": "by_assistant by_assistant_as_asked other_speaker",
    "adjustments": "baseline facts repeated salience",
    "reranking": "reranker",
}
_FAMILY_OF = {signal: name for name, signals in _FAMILIES.items() for signal in signals.split()}
# A read with a token budget scores by other signals, some of which have the same names.
_BUDGET_FAMILIES = {
    "match": "relevance confident_relevance reply_to_match meaning keywords lasting_meaning",
    "lasting statement": "instruction constraint identity preference event lasting "
    "lasting_message core_identity kind_asked_for",
    "subject": "same_subject message_on_subject same_subject_share implied_subject has_subject",
    "time and change": "change change_asked_for replaced recency recent_event still_ahead "
    "said_in_period latest_conversation end_of_latest_conversation",
    "wording": "main_sentence fragment long_message filler by_assistant assistant_as_asked",
    "profile": "profile",
    "adjustments": "bias baseline",
    "reranking": "reranker",
}
_BUDGET_FAMILY_OF = {
    signal: name for name, signals in _BUDGET_FAMILIES.items() for signal in signals.split()
}
_FACTORS = ("similarity", "time", "quality")
_VISIBLE = 5e-4
_SHORTEST_BUDGET_AXIS = 0.05  # Its scores are chances of being needed, which are mostly small.


class _ScoreBar(NamedTuple):
    label: str
    score: float
    parts: dict[str, float]


def show_scores(results: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> Figure:
    """Draw what each score is made of, for a retrieval's profile and items, or smart-filter pairs.

    Penalties go left of zero, and a pointer marks the score. Retrieval needs `explain=True`.

    Example:
        show_scores(service.retrieve_sync("Where do I live?", {"user_id": "u1"}, explain=True))
        show_scores(await manager.get_smart_filtered_memories("Where is gate 12?", "u1"))
    """
    canvas = Canvas()
    if isinstance(results, Mapping) and "items" in results:
        context = parse(AnyResult, results, _USAGE)
        query = context.rewritten_query
        canvas.heading(f"Scores for: {query}" if query else "Scores")
        items = [*context.profile, *context.items]
        bars = [_item_bar(item) for item in items]
        has_budget = any(item.quote is not None for item in items)
        _stack(canvas, bars, _families(items, bars), _SHORTEST_BUDGET_AXIS if has_budget else 1)
    else:
        pairs = parse(list[Pair], results, _USAGE)
        weights = pairs[0].score_breakdown.weights if pairs else {}
        formula = " + ".join(f"{weight:.2f} × {name}" for name, weight in weights.items())
        canvas.heading("Smart filter scores", formula)
        _stack(canvas, [_pair_bar(pair) for pair in pairs], _FACTORS)
    return canvas.figure()


def _families(items: list[ItemResult], bars: list[_ScoreBar]) -> list[str]:
    """Return the families in the order that gives them their colours."""
    has_budget_signals = {item.quote is not None for item in items}
    if len(has_budget_signals) == 1:
        return list(_BUDGET_FAMILIES if True in has_budget_signals else _FAMILIES)
    # Together the two tables have more families than there are colours.
    return [name for name in _FAMILIES | _BUDGET_FAMILIES if any(name in b.parts for b in bars)]


def _item_bar(item: ItemResult) -> _ScoreBar:
    if item.signals is None or item.score is None:
        raise InputError("These items have no signals to draw. Retrieve with explain=True.")
    parts: dict[str, float] = {}
    family_of = _FAMILY_OF if item.quote is None else _BUDGET_FAMILY_OF
    # A chat model's ranking replaces the score that the signals made.
    unexplained = item.score - sum(item.signals.values())
    for signal, value in [*item.signals.items(), ("reranker", unexplained)]:
        family = family_of.get(signal, signal)
        parts[family] = parts.get(family, 0) + value
    who = item.speaker if item.memory_type == "message" else item.memory_type
    label = f"{item.kind or who}" + "".join(f" ({note})" for note in shared_notes(item))
    return _ScoreBar(f"{label}: {item.quote or item.summary}", item.score, parts)


def _pair_bar(pair: Pair) -> _ScoreBar:
    weights, values = pair.score_breakdown.weights, pair.score_breakdown.values
    parts = {name: weight * values[name] for name, weight in weights.items()}
    return _ScoreBar(f"{pair.query} → {pair.response}", pair.composite_score, parts)


def _stack(canvas: Canvas, rows: list[_ScoreBar], usual: Sequence[str], axis: float = 1) -> None:
    if not rows:
        canvas.heading("Nothing was found.")
        return
    names = dict.fromkeys([*usual, *(name for row in rows for name in row.parts)])
    colours = {
        name: series_colour(number)
        for number, name in enumerate(names)
        if any(abs(row.parts.get(name, 0)) >= _VISIBLE for row in rows)
    }
    canvas.legend(colours)
    low = min(sum(min(part, 0) for part in row.parts.values()) for row in rows)
    high = max(axis, *(sum(max(part, 0) for part in row.parts.values()) for row in rows))
    left = MARGIN + 52
    scale = (canvas.right - left) / (high - low)
    zero = left - low * scale
    for row in rows:
        parts = {n: row.parts[n] for n in colours if abs(row.parts.get(n, 0)) >= _VISIBLE}
        canvas.text(left, canvas.y + 4, row.label)
        canvas.y += 15
        _bar(canvas, [(colours[name], part) for name, part in parts.items()], zero, scale)
        canvas.text(MARGIN, canvas.y + 8, f"{row.score:.3f}", font_weight=600)
        canvas.line([(zero, canvas.y - 3), (zero, canvas.y + 19)], "ink")
        x, y = zero + row.score * scale, canvas.y + 16
        canvas.shape("path", fill="ink", d=f"M{x:.1f},{y} l4,6 h-8 z")
        canvas.y += 32
        canvas.describe(f"{row.score:.3f} {row.label}", 1)
        canvas.describe(", ".join(f"{name} {part:+.3f}" for name, part in parts.items()), 4)


def _bar(canvas: Canvas, parts: list[tuple[str, float]], zero: float, scale: float) -> None:
    ends = {True: zero, False: zero}
    for colour, part in parts:
        start = ends[part > 0]
        end = ends[part > 0] = start + part * scale
        canvas.bar(start, end, canvas.y, 16, colour)
        if text_width(label := f"{part:.2f}", 10) + 8 < abs(end - start):
            ink = "#ffffff" if colour == series_colour(0) else "#000000"
            middle = (start + end) / 2
            canvas.text(
                middle, canvas.y + 8, label, room=99, size=10, colour=ink, text_anchor="middle"
            )
