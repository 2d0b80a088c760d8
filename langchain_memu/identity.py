"""Who is signed in to the current run, and which scope they may use."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config

from langchain_memu.domain.errors import ConfigError, ScopeError
from langchain_memu.domain.scope import ScopeRules

ScopeOfUser = Callable[[Any], Mapping[str, Any] | None]

# A LangGraph server overwrites this key. It leaves the context and the metadata to the client.
_USER_KEY = "langgraph_auth_user"


class Identity:
    """Maps authenticated users to scopes, by the application's function or else by their id."""

    def __init__(self, rules: ScopeRules, scope_of: ScopeOfUser | None) -> None:
        is_plain = callable(scope_of) and not inspect.iscoroutinefunction(scope_of)
        if scope_of is not None and not is_plain:
            raise ConfigError(
                "identity must be a plain function from the signed-in user to a scope, as in "
                f'identity=lambda user: {{"{rules.owner}": user.identity}}.'
            )
        self._rules = rules
        self._scope_of = self._own_scope if scope_of is None else scope_of

    def granted(self, config: RunnableConfig | None = None) -> list[Mapping[str, Any]]:
        """Return the scopes that a call must stay inside. With none, it may name anyone."""
        scopes = map(self._scope_of, _signed_in(config))
        return [self._checked(scope) for scope in scopes if scope is not None]

    def _own_scope(self, user: object) -> Mapping[str, Any]:
        # Guests tend to share one id, and would share its memory.
        is_guest = not _attribute(user, "is_authenticated", True)
        name = user if isinstance(user, str) else None if is_guest else _attribute(user, "identity")
        if name is None or name == "":
            raise ScopeError(
                "The run's user is not authenticated or has no identity. Refuse them in the "
                "server's auth handler, or give them a scope with MemoryService(identity=...)."
            )
        return {self._rules.owner: name}

    def _checked(self, scope: object) -> Mapping[str, Any]:
        try:
            return self._rules.for_granting(scope)
        except ScopeError as error:
            raise ScopeError(
                f"The signed-in user has no valid scope. {error} MemoryService(identity=...) must "
                f"return a dict that names {self._rules.owner}, or None for a trusted backend."
            ) from None


def without_default_user_id(
    configurable: Mapping[str, Any], fixed: object, granted: Sequence[Mapping[str, Any]]
) -> Mapping[str, Any]:
    """Drop the `user_id` that a LangGraph server fills in, if something else decides that field.

    It is the user's identity, which `identity=` may have mapped to another id, and is blank on a
    server with no authentication.
    """
    name = _attribute(configurable.get(_USER_KEY), "identity", configurable.get(f"{_USER_KEY}_id"))
    is_fixed = isinstance(fixed, Mapping) and "user_id" in fixed
    is_granted = any(
        "user_id" in scope or name not in [str(one) for one in scope.get("user_id__in", [name])]
        for scope in granted
    )
    is_decided = is_fixed or is_granted or "user_id__in" in configurable
    if name is not None and configurable.get("user_id") == name and is_decided:
        return {key: value for key, value in configurable.items() if key != "user_id"}
    return configurable


def _signed_in(config: RunnableConfig | None) -> list[object]:
    """Return the users of the request, the enclosing run and the call, which are normally one.

    A call's own config replaces that of the run around it, and must not thereby escape its user.
    """
    in_configs = (ensure_config(one)["configurable"].get(_USER_KEY) for one in (None, config))
    users = {id(user): user for user in (_server_user(), *in_configs) if user is not None}
    return [user for user in users.values() if not (_is_studio_user(user) or _is_nobody(user))]


def _server_user() -> object:
    """Return the user whom a LangGraph server in this process is serving.

    Only the server still knows once a nested runnable has replaced the config, and during a
    request to its store API, which has none.
    """
    get_auth_context = getattr(sys.modules.get("langgraph_api.utils"), "get_auth_ctx", None)
    return getattr(get_auth_context and get_auth_context(), "user", None)


def _is_nobody(user: object) -> bool:
    """Tell the blank user of a server with no auth handler from a handler's blank answer."""
    has_handler = getattr(sys.modules.get("langgraph_api.config"), "LANGGRAPH_AUTH", True)
    return not has_handler and _attribute(user, "identity") == ""


def _is_studio_user(user: object) -> bool:
    """Tell a developer, in Studio or with a LangSmith key. Once serialised, only `kind` shows."""
    return "StudioUser" in (type(user).__name__, _attribute(user, "kind"))


def _attribute(user: object, name: str, default: object = None) -> object:
    return user.get(name, default) if isinstance(user, Mapping) else getattr(user, name, default)
