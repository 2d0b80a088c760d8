"""Long-term memory for LangChain and LangGraph, stored in Chroma."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from langchain_memu.errors import (
    ConfigError,
    InputError,
    MemuError,
    ModelError,
    ScopeError,
    StoreError,
)

if _TYPE_CHECKING:
    from langchain_memu.config import UserConfig
    from langchain_memu.integrations.retriever import MemuRetriever
    from langchain_memu.models.local import LocalEmbeddings
    from langchain_memu.retrieve.context import format_context
    from langchain_memu.scope import ALL_SCOPES
    from langchain_memu.service import MemoryService, deep_retrieve
    from langchain_memu.smart_filter.manager import SmartMemoryManager
    from langchain_memu.smart_filter.mixin import AgentMemoryMixin

__version__ = "0.1.0"
__all__ = [
    "ALL_SCOPES",
    "AgentMemoryMixin",
    "ConfigError",
    "InputError",
    "LocalEmbeddings",
    "MemoryService",
    "MemuError",
    "MemuRetriever",
    "ModelError",
    "ScopeError",
    "SmartMemoryManager",
    "StoreError",
    "UserConfig",
    "deep_retrieve",
    "format_context",
]

# Chroma, LangChain and LangGraph take seconds to import, so each name loads on first use.
_HOMES = {
    "ALL_SCOPES": "scope",
    "AgentMemoryMixin": "smart_filter.mixin",
    "LocalEmbeddings": "models.local",
    "MemoryService": "service",
    "MemuRetriever": "integrations.retriever",
    "SmartMemoryManager": "smart_filter.manager",
    "UserConfig": "config",
    "deep_retrieve": "service",
    "format_context": "retrieve.context",
}

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
