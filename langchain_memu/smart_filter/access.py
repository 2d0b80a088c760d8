"""Which pairs a caller may read, and which of their fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langchain_memu.domain.errors import ScopeError
from langchain_memu.domain.records import Pair
from langchain_memu.domain.scope import ALL_SCOPES, SESSION, Filter, Scope, ScopeRules, Where
from langchain_memu.runtime import Runtime

AGENT = "agent_id"


def user_field(rules: ScopeRules) -> str:
    """Return the scope field that `user_id=` stands for: itself if declared, else the owner."""
    return "user_id" if "user_id" in rules.fields else rules.owner


def named_scope(
    rules: ScopeRules,
    user_id: object,
    agent_name: object,
    others: object,
    *,
    needs_user: bool = True,
) -> Where:
    """Join the manager's three ways of naming a scope. `ScopeRules` checks the result."""
    if others is not None and not isinstance(others, Mapping):
        raise ScopeError('scope must be a dict of further scope fields, as in {"org_id": ...}.')
    if user_id is ALL_SCOPES:
        if agent_name is not None or others:
            raise ScopeError("ALL_SCOPES cannot be narrowed. Leave out agent_name and scope.")
        return ALL_SCOPES
    named = {user_field(rules): user_id} if needs_user or user_id is not None else {}
    named |= {} if agent_name is None else {AGENT: agent_name}
    if twice := named.keys() & (others or {}).keys():
        raise ScopeError(f"scope repeats {min(twice)}. Give it as user_id or agent_name alone.")
    return {**named, **(others or {})}


def for_signed_in_user(
    runtime: Runtime, user_id: object, agent_name: object, others: object
) -> tuple[Any, Any, Any]:
    """Return the three ways of naming a scope, cut down to that of the run's signed-in user."""
    rules, granted = runtime.scopes, runtime.identity.granted()
    if not granted:
        return user_id, agent_name, others
    _, where = rules.at_run_time(named_scope(rules, user_id, agent_name, others), granted=granted)
    if where is ALL_SCOPES or user_field(rules) not in where:
        raise ScopeError("A signed-in user cannot read ALL_SCOPES. Pass one user_id.")
    rest = dict(where)
    return rest.pop(user_field(rules)), rest.pop(AGENT, None), rest


@dataclass(frozen=True)
class Reader:
    """The scope that pairs are read in."""

    own: Filter
    user_field: str

    @classmethod
    def of(cls, rules: ScopeRules, scope: Filter) -> "Reader":
        """Return the reader with a checked scope."""
        return cls(scope, user_field(rules))

    def may_see_shared(self, scope: Scope) -> bool:
        """Tell whether a shared pair may be seen.

        Sharing ignores only the user and the session. The reader must name every other value of
        the pair's scope, so that it never reaches another agent or another tenant.
        """
        allowed = dict(self.own.allowed)
        binding = (scope.keys() | allowed.keys()) - {self.user_field, SESSION}
        return self.own.admits(scope) or all(scope.get(f) in allowed.get(f, ()) for f in binding)

    def describe(self, pair: Pair) -> dict[str, Any]:
        """Return a pair as a result. `user_id` is hidden for a pair that another user shared."""
        return {
            "memory_id": pair.id,
            "user_id": pair.scope.get(self.user_field) if self.own.admits(pair.scope) else None,
            "query": pair.query,
            "response": pair.corrected_response or pair.response,
            "agent_name": pair.scope.get(AGENT),
            "expert_verified": pair.quality_score is not None,
            "expert_corrected": pair.corrected_response is not None,
            "quality_score": pair.quality_score or 0.0,
            "created_at": pair.created_at.isoformat(),
            "shared": pair.shared,
        }

    def describe_own(self, pair: Pair) -> dict[str, Any]:
        """Return a pair of the reader's own, with its whole scope."""
        return self.describe(pair) | {"scope": dict(pair.scope)}
