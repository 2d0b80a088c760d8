"""Fitting what was recalled into a token budget."""

from collections.abc import Sequence
from dataclasses import replace

from langchain_memu.domain.results import ItemResult, RetrieveResult
from langchain_memu.retrieve.block import BlockBudget
from langchain_memu.retrieve.state import Retrieval


def fit_to_budget(run: Retrieval, found: RetrieveResult, budget_tokens: int) -> RetrieveResult:
    """Keep the most valuable of the profile and the items, and then the topics that fit.

    An item that belongs to the profile moves there, unless the profile has to stay the same.
    """
    config, room = run.config, BlockBudget(budget_tokens)
    most_items = config.item.top_k if "top_k" in config.item.model_fields_set else None
    profile: list[ItemResult] = []
    items: list[ItemResult] = []
    is_apart, ranked = run.request.options.stable_profile, _best_first(found.profile, found.items)
    if is_apart:
        entries = (room.take(entry) for entry in _best_first(found.profile, ()) if entry.kind)
        if profile := [entry for entry in entries if entry]:
            room.start_another_block()
        shown = {(entry.speaker, entry.quote) for entry in profile}
        ranked = [item for item in ranked if (item.speaker, item.quote) not in shown]
    for item in ranked:
        if item.kind and (is_apart or not run.has_profile):
            item = replace(item, kind=None)
        if (item.kind or item.pinned or len(items) != most_items) and (fitted := room.take(item)):
            (profile if item.kind else items).append(fitted)
    return replace(
        found,
        profile=sorted(profile, key=_reading_order),
        items=items,
        categories=[c for category in found.categories if (c := room.take(category))],
        resources=[r for resource in found.resources if (r := room.take(resource))],
    )


def _best_first(profile: Sequence[ItemResult], items: Sequence[ItemResult]) -> list[ItemResult]:
    """Order by pin and score, with the profile's instructions and constraints ahead of the rest.

    Of those that say the same, the latest stands for all.
    """
    merged = {(entry.id, entry.kind): entry for entry in profile}
    for item in items:
        entry = merged.get((item.id, item.kind), item)
        is_higher = (entry.score or 0) > (item.score or 0)
        merged[item.id, item.kind] = replace(entry, quote=item.quote) if is_higher else item
    binding = {entry.id for entry in profile if entry.kind in ("instruction", "constraint")}

    def order(item: ItemResult) -> tuple[bool, bool, float]:
        return not item.pinned, not (item.kind and item.id in binding), -(item.score or 0)

    unique: dict[object, ItemResult] = {}
    for item in sorted(merged.values(), key=order):
        first = unique.setdefault(
            key := (item.shared, item.speaker, item.quote or item.summary), item
        )
        if item.said_at > first.said_at and item.kind == first.kind and not first.pinned:
            unique[key] = replace(item, score=first.score, signals=first.signals)
    return list(unique.values())


def _reading_order(entry: ItemResult) -> tuple[bool, bool, int, str, int]:
    """Put statements on one subject together, oldest first, so that a change can be seen."""
    is_instruction = entry.kind == "instruction"
    subject = 0 if is_instruction else entry.subject
    return not entry.pinned, not is_instruction, subject, entry.said_at, entry.position or 0
