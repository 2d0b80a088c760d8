"""Finding the scope of the run that an integration is called in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config

from langchain_memu.domain.errors import ConfigError
from langchain_memu.domain.scope import Where
from langchain_memu.service import MemoryService

# Where LangGraph keeps a run's `Runtime`. `get_runtime()` would read the enclosing run's.
_RUNTIME_KEY = "__pregel_runtime"


@dataclass(frozen=True)
class RunScope:
    """What one call reads, what it writes, and the conversation that it is part of."""

    read: Where
    write: Any
    thread_id: str | None


def run_scope(
    service: MemoryService, fixed: Where | None, config: RunnableConfig | None
) -> RunScope:
    """Combine a fixed scope with `config["configurable"]` and the runtime context."""
    configurable = ensure_config(config).get("configurable", {})
    context = getattr(configurable.get(_RUNTIME_KEY), "context", None)
    read, write = service._runtime.scopes.at_run_time(fixed, configurable, context)
    thread_id = configurable.get("thread_id")
    return RunScope(read, write, None if thread_id is None else str(thread_id))


def check_inputs(service: MemoryService, scope: RunScope, inputs: object) -> None:
    """Raise `ScopeError` if a chain's inputs give a scope field another value than its run."""
    if isinstance(inputs, Mapping) and isinstance(scope.write, Mapping):
        fields = {key.removesuffix("__in") for key in scope.write}
        given = {field: inputs[field] for field in fields if inputs.get(field) is not None}
        service._runtime.scopes.at_run_time(scope.write, given)


def check_service(service: object) -> MemoryService:
    """Raise `ConfigError` unless `service` is one."""
    if not isinstance(service, MemoryService):
        raise ConfigError(f"service must be a MemoryService, not {type(service).__name__}.")
    return service
