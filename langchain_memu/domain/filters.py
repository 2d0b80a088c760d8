"""Parsing a `filter`, which narrows a scope by what items are like. It has Chroma's operators."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import time, tzinfo
from itertools import count
from typing import Any, NamedTuple, get_args

from langchain_memu.domain import limits
from langchain_memu.domain.errors import InputError, shown
from langchain_memu.domain.metadata import Value, parse_key, parse_value
from langchain_memu.domain.records import FactType
from langchain_memu.domain.times import parse_time

METADATA = "metadata."
_TEXT_FIELDS = ("memory_type", "category", "speaker", "conversation_id")
_MEMORY_TYPES = ("message", "passage", *get_args(FactType))
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS = ("$eq", "$ne", "$in", "$nin", *_ORDERINGS)
_EXAMPLE = '{"metadata.project": "apollo"}'


class Typed(NamedTuple):
    """A value with its JSON type, so that `True` is not 1, and text is not ordered with numbers."""

    type: type
    value: Any

    @classmethod
    def of(cls, value: Value) -> "Typed":
        """Tag a value. Whole and fractional numbers are one type."""
        return cls(float if type(value) is int else type(value), value)


@dataclass(frozen=True)
class Among:
    """A field has one of some values. If `negated`, it has none of them, or is missing."""

    field: str
    values: frozenset[Typed]
    negated: bool

    def holds_for(self, values: tuple[Typed, ...]) -> bool:
        """Test an item's values for the field, of which only `category` has several."""
        return self.values.isdisjoint(values) == self.negated


@dataclass(frozen=True)
class Compared:
    """A field is above or below a bound of its own type. `said_at` is in epoch seconds."""

    field: str
    compare: Callable[[Any, Any], Any]
    bound: Typed

    def holds_for(self, values: tuple[Typed, ...]) -> bool:
        """Test an item's values for the field."""
        kind, bound = self.bound
        return any(one.type is kind and self.compare(one.value, bound) for one in values)


@dataclass(frozen=True)
class Joined:
    """All of some conditions hold, or any of them."""

    needs_all: bool
    conditions: tuple["Condition", ...]


Condition = Among | Compared | Joined


def parse_filter(given: object, zone: tzinfo) -> Condition | None:
    """Check a filter. `None` and `{}` admit everything, and give `None`."""
    if given is None or (isinstance(given, Mapping) and not given):
        return None
    limits.check_depth(given, "the filter")
    return _Parser(zone).conditions(given, "filter")


def all_of(*conditions: Condition | None) -> Condition | None:
    """Return the filter that admits only what each of these admits."""
    given = [condition for condition in conditions if condition is not None]
    return _joined(given) if given else None


class _Parser:
    def __init__(self, zone: tzinfo) -> None:
        self._zone, self._counter = zone, count(1)

    def conditions(self, given: object, what: str) -> Condition:
        if not isinstance(given, Mapping) or not given:
            raise InputError(f"{what} must be a dict of conditions, such as {_EXAMPLE}.")
        return _joined([self._condition(key, value) for key, value in given.items()])

    def _condition(self, key: object, given: object) -> Condition:
        self._count(key)
        if key in ("$and", "$or"):
            parts = _listed(given, f"The filter's {key}")
            parsed = [self.conditions(part, f"Each entry of {key}") for part in parts]
            return _joined(parsed, needs_all=key == "$and")
        field = _field(key)
        tests = given if isinstance(given, Mapping) else {"$eq": given}
        if not tests or any(name not in _OPERATORS for name in tests):
            unknown = [f"the unknown operator {shown(n, 60)}" for n in tests if n not in _OPERATORS]
            raise InputError(
                f"The filter on {shown(field)} has {next(iter(unknown), 'no operator')}. "
                f"Use {', '.join(_OPERATORS)}."
            )
        return _joined([self._test(field, name, value) for name, value in tests.items()])

    def _test(self, field: str, name: str, given: object) -> Condition:
        what, negated = f"The filter's {name} on {shown(field)}", name in ("$ne", "$nin")
        listed = _listed(given, what) if name in ("$in", "$nin") else [given]
        if field == "said_at":
            return _joined([self._period(name, one, what) for one in listed], needs_all=negated)
        values = [_value(field, one, what) for one in listed]
        if name not in _ORDERINGS:
            return Among(field, frozenset(values), negated)
        if values[0].type is bool:
            raise InputError(f"{what} needs a number or text. Use $eq for a boolean.")
        return Compared(field, _ORDERINGS[name], values[0])

    def _period(self, name: str, given: object, what: str) -> Condition:
        """Compare with a moment, or with a whole day if only its date is given."""
        self._count("said_at")
        start, end = (parse_time(given, self._zone, what, day_at=at) for at in (time.min, time.max))
        bounds = {"$gte": start, "$lt": start, "$lte": end, "$gt": end}
        tests: dict[str, Condition] = {
            ordering: Compared("said_at", _ORDERINGS[ordering], Typed.of(moment.timestamp()))
            for ordering, moment in bounds.items()
        }
        if name in ("$ne", "$nin"):
            return _joined([tests["$lt"], tests["$gt"]], needs_all=False)
        return tests.get(name) or _joined([tests["$gte"], tests["$lte"]])

    def _count(self, key: object) -> None:
        what, fix = f"conditions in the filter, at {shown(key, 100)}", "Use $in, or several calls."
        limits.enforce(what, next(self._counter), limits.FILTER_CONDITIONS, fix)


def _joined(conditions: list[Condition], *, needs_all: bool = True) -> Condition:
    return conditions[0] if len(conditions) == 1 else Joined(needs_all, tuple(conditions))


def _field(key: object) -> str:
    if isinstance(key, str) and key.startswith(METADATA):
        return METADATA + parse_key(key.removeprefix(METADATA))
    if isinstance(key, str) and key in ("said_at", *_TEXT_FIELDS):
        return key
    raise InputError(
        f"The filter has the unknown field {shown(key, 100)}. Use metadata.KEY, said_at, "
        f"{', '.join(_TEXT_FIELDS)}, $and or $or. Scope fields go in where."
    )


def _listed(given: object, what: str) -> list[object]:
    if not isinstance(given, list | tuple | set | frozenset) or not given:
        raise InputError(f"{what} needs a list with at least one entry.")
    limits.enforce(f"entries ({what})", len(given), limits.SCOPE_VALUES, "Use several calls.")
    return list(given)


def _value(field: str, given: object, what: str) -> Typed:
    if isinstance(given, list | tuple | set | frozenset):
        raise InputError(f"{what} has a list. To match any of several values, use $in.")
    if (value := parse_value(given, what)) is None:
        raise InputError(f"{what} is None. Give a value, or leave the condition out.")
    if field == "memory_type" and value not in _MEMORY_TYPES:
        raise InputError(f"{what} is {shown(value)}. Use {', '.join(_MEMORY_TYPES)}.")
    # Names and ids that were given as numbers are stored as text.
    return Typed.of(str(value) if field in _TEXT_FIELDS else value)
