"""A user's own ranker and sufficiency judge, as plain functions."""

import inspect
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import TypeVar

import numpy as np

from langchain_memu.domain.errors import ConfigError
from langchain_memu.retrieve.rerank import rescored
from langchain_memu.retrieve.stage import Run
from langchain_memu.store.index.view import Result

Hook = TypeVar("Hook")


def check_hook(name: str, hook: Hook) -> Hook:
    """Raise `ConfigError` unless `hook` is a plain function or `None`."""
    if hook is not None and (not callable(hook) or inspect.iscoroutinefunction(hook)):
        raise ConfigError(f"{name} must be a plain function. In async calls it runs in a thread.")
    return hook


def by_own_ranker(run: Run, items: list[Result]) -> list[Result]:
    """Return the items that the user's ranker keeps, in its order, with the scores dealt anew.

    It gets copies and only its ids are read, so it can neither add an item nor change one.
    """
    if not items or run.runtime.ranker is None:
        return items
    ranked = run.runtime.ranker(run.query, deepcopy(items))
    is_list = isinstance(ranked, Iterable) and not isinstance(ranked, str | Mapping)
    ids = [one.get("id") if isinstance(one, Mapping) else one for one in ranked] if is_list else [0]
    if not all(isinstance(one, str) for one in ids):
        raise ConfigError("ranker must return a list of the items that it was given, or their ids.")
    given = {item["id"]: item for item in items}
    kept = [given[one] for one in dict.fromkeys(ids) if one in given]
    if unknown := len(set(ids)) - len(kept):
        run.usage.warnings.append(f"The ranker named {unknown} unknown items, which were left out.")
    return [rescored(item, slot["score"]) for item, slot in zip(kept, items, strict=False)]


def by_own_judge(run: Run) -> bool | str | None:
    """Return the user's verdict: enough or not, a follow-up query, or `None` for no opinion."""
    if run.runtime.judge is None:
        return None
    state = run.state
    found = {key: state[key] for key in ("categories", "items", "resources")}
    verdict = run.runtime.judge(state["rewritten_query"], deepcopy(found))
    if isinstance(verdict, np.bool_):
        return bool(verdict)
    if not isinstance(verdict, bool | str | None):
        raise ConfigError(
            "judge must return True, False, a follow-up query or None, "
            f"not {type(verdict).__name__}."
        )
    return verdict
