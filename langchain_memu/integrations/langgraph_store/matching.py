"""Which entries of the LangGraph store a filter or a namespace pattern selects."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from langgraph.store.base import MatchCondition

from langchain_memu.domain import limits
from langchain_memu.domain.errors import InputError, shown

Test = Callable[[Any], bool]

_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def compile_filter(wanted: Mapping[str, Any] | None) -> Test:
    """Compile a search's filter, so that a wrong one is refused even when nothing is stored."""
    if not isinstance(wanted, Mapping | None):
        raise InputError('filter must be a dict, such as {"stars": {"$gt": 3}}.')
    limits.check_depth(wanted, "a filter")
    return _fields(wanted or {})


def matches_condition(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    """Tell whether a namespace starts or ends with a path, in which `*` is any one label."""
    size = len(condition.path)
    start = 0 if condition.match_type == "prefix" else len(namespace) - size
    labels = zip(condition.path, namespace[start:], strict=False)
    return size <= len(namespace) and all(wanted in ("*", label) for wanted, label in labels)


def _fields(wanted: Mapping[str, Any]) -> Test:
    tests = {name: _test(inner) for name, inner in wanted.items()}
    return lambda value: (
        isinstance(value, dict) and all(test(value.get(name)) for name, test in tests.items())
    )


def _test(wanted: Any) -> Test:
    if isinstance(wanted, Mapping):
        if not any(isinstance(name, str) and name.startswith("$") for name in wanted):
            return _fields(wanted)
        tests = [_comparison(name, other) for name, other in wanted.items()]
        return lambda value: all(test(value) for test in tests)
    if isinstance(wanted, list | tuple):
        tests = [_test(inner) for inner in wanted]
        return lambda value: (
            isinstance(value, list)
            and len(value) == len(tests)
            and all(test(inner) for test, inner in zip(tests, value, strict=True))
        )
    return _comparison("$eq", wanted)


def _comparison(name: str, other: Any) -> Test:
    if name in ("$eq", "$ne"):
        return lambda value: bool(value == other) == (name == "$eq")
    if name not in _ORDERS:
        raise InputError(
            f"Unknown filter operator {shown(name)}. Use $eq, $ne, {', '.join(_ORDERS)}."
        )

    def test(value: Any) -> bool:
        try:
            return bool(_ORDERS[name](float(value), float(other)))
        except (TypeError, ValueError, OverflowError):
            both_text = isinstance(value, str) and isinstance(other, str)
            return both_text and bool(_ORDERS[name](value, other))

    return test
