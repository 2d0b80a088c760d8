"""The table that `eval` prints: several memories' scores, side by side."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from langchain_memu.domain.text import printable

MetricsByMemory = Mapping[str, Mapping[str, Any]]
"""The metrics of each memory, by its name."""

_TIMES = {"retrieval_ms": "Retrieval ms (p50, p95)", "latency_ms": "Answer ms (p50, p95)"}
_COSTS = {"context_tokens": "Context tokens", **_TIMES, "failed": "Failed", "unjudged": "Unjudged"}
_TITLES = {"judge_score": "Judge score", "f1": "Token F1"}
_ACRONYMS = {"recall": "Recall", "mrr": "MRR", "ndcg": "nDCG"}


def table(scores: MetricsByMemory) -> str:
    """Lay out the results of `compute_metrics` or `evaluate_retrieval`, a column to a memory."""
    grid = Table.grid(padding=(0, 3))
    grid.add_column()
    for _ in ("questions", *scores):
        grid.add_column(justify="right")
    for row in _rows(scores):
        grid.add_row(*(Text(printable(cell)) for cell in row))
    # So wide that nothing is wrapped or cut short, whatever the terminal.
    lines = Console(width=100_000, height=1).render_lines(grid, pad=False)
    return "\n".join("".join(part.text for part in line).rstrip() for line in lines)


def _rows(scores: MetricsByMemory) -> Iterator[list[str]]:
    columns = [_groups(metrics) for metrics in scores.values()]
    overall = columns[0]["overall"]
    for measure in (key for key in overall if key in _TITLES or "@" in key):
        name, _, k = measure.partition("@")
        yield [_TITLES.get(name) or f"{_ACRONYMS[name]}@{k}", "questions", *scores]
        for group, summary in columns[0].items():
            cells = [_score(column[group][measure]) for column in columns]
            yield [f"  {' '.join(group.split())}", f"{summary['count']:,}", *cells]
        yield []
    for key, title in _COSTS.items():
        if key in overall:
            yield [title, "", *(_cost(column["overall"][key]) for column in columns)]


def _groups(metrics: Mapping[str, Any]) -> dict[str, Any]:
    totals = {key: metrics[key] for key in ("overall", "answerable") if key in metrics}
    return totals | dict(metrics["by_type"])


def _score(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{mean:.3f} ({low:.3f}-{high:.3f})".format(**value)
    return "-" if value is None else f"{value:.3f}"


def _cost(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{p50:.1f}, {p95:.1f}".format(**value)
    return "-" if value is None else f"{value:,.0f}"
