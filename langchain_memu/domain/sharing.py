"""The `shared` argument of an integration: what the application lets each run read as well."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_memu.domain.errors import ConfigError
from langchain_memu.domain.requests import RetrieveOptions
from langchain_memu.domain.scope import RunScope, ScopeRules

_Scopes = Sequence[Mapping[str, Any]] | None
Shared = _Scopes | Callable[[dict[str, Any]], _Scopes]


class SharedScopes:
    """A list of scopes, which is checked at once, or a function of a run's scope that gives one."""

    def __init__(self, rules: ScopeRules, shared: Shared) -> None:
        if inspect.iscoroutinefunction(shared):
            raise ConfigError("shared must be a list of scopes or a plain function, not async.")
        self._rules = rules
        self._shared = shared if callable(shared) else rules.for_sharing(shared)

    def added_to(self, options: RetrieveOptions, scope: RunScope) -> RetrieveOptions:
        """Return the options with the scopes that this run may see besides its own."""
        shared = self._shared
        if callable(shared):
            shared = self._rules.for_sharing(shared(self._as_dict(scope)))
        return replace(options, shared=tuple(dict.fromkeys((*options.shared, *shared))))

    def _as_dict(self, scope: RunScope) -> dict[str, Any]:
        """Return the scope as a `where` of text values. It is empty for `ALL_SCOPES`."""
        where: dict[str, Any] = {}
        for field, values in self._rules.for_reading(scope.write).allowed:
            where |= {field: min(values)} if len(values) == 1 else {f"{field}__in": sorted(values)}
        return where
