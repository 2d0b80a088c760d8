"""The typed operations that every adapter calls."""

from langchain_memu.domain.errors import ConfigError
from langchain_memu.runtime import Runtime


class Engine:
    """Recalls, memorizes and forgets."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime


class EngineOwner:
    """The base of `MemoryService`, through which adapters reach an engine that users do not see."""

    _engine: Engine


def engine_of(service: object) -> Engine:
    """Return the engine of a `MemoryService`, or raise `ConfigError` for anything else."""
    if not isinstance(service, EngineOwner):
        raise ConfigError(f"service must be a MemoryService, not {type(service).__name__}.")
    return service._engine
