"""Whose a namespace is, and whether the signed-in user may reach it."""

from collections.abc import Callable, Mapping
from typing import Any

from langgraph.store.base import GetOp, Op, PutOp, SearchOp

from langchain_memu.domain.errors import ConfigError, ScopeError, shown
from langchain_memu.domain.records import Entry
from langchain_memu.domain.scope import Filter, Scope
from langchain_memu.runtime import Runtime

Namespace = tuple[str, ...]


class Owners:
    """The `owner` argument of a store. A namespace that names no owner is open to everyone."""

    def __init__(self, runtime: Runtime, owner: int | Callable[[Namespace], Any] | None) -> None:
        if not (owner is None or callable(owner) or (type(owner) is int and owner >= 0)):
            raise ConfigError("owner must be a label's position from 0, or a function.")
        self._rules, self._identity, self._owner = runtime.scopes, runtime.identity, owner

    def scope(self, namespace: Namespace) -> Scope:
        """Return the scope of a namespace's entries."""
        rules, owner = self._rules, self._owner
        if callable(owner):
            user = owner(namespace)
        else:
            user = namespace[owner] if owner is not None and owner < len(namespace) else None
        if isinstance(user, Mapping):
            return rules.for_writing(user)
        checked = Filter() if user is None else rules.for_reading({rules.owner: user})
        return {field: value for field, (value,) in checked.allowed}

    def granted(self) -> list[Filter]:
        """Return the scopes that the current caller must stay inside."""
        scopes = [] if self._owner is None else self._identity.granted()
        return [self._rules.for_reading(scope) for scope in scopes]

    def check(self, op: Op, granted: list[Filter]) -> None:
        """Raise `ScopeError` if an operation names a namespace outside `granted`."""
        if isinstance(op, GetOp | PutOp):
            namespace = tuple(op.namespace)
        elif isinstance(op, SearchOp) and not callable(self._owner):
            namespace = tuple(op.namespace_prefix)  # A function expects a whole namespace.
        else:
            return
        if granted and not _admits(granted, self.scope(namespace)):
            fields = dict.fromkeys(field for one in granted for field, _ in one.allowed)
            raise ScopeError(
                f"The namespace {shown(namespace, 80)} is not the signed-in user's. Use one from "
                f"which MemuStore(owner=...) reads their {' and '.join(fields)}."
            )

    def shows(self, entry: Entry, granted: list[Filter]) -> bool:
        """Tell whether a search may find an entry, even one put by a store with no `owner`."""
        return not granted or _admits(granted, entry.scope or self.scope(entry.namespace))


def _admits(granted: list[Filter], scope: Scope) -> bool:
    return not scope or all(one.admits(scope) for one in granted)
