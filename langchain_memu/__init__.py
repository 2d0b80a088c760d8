"""Long-term memory for LangChain and LangGraph, stored in Chroma."""

from importlib import import_module as _import_module
from importlib.util import find_spec as _find_spec
from typing import TYPE_CHECKING as _TYPE_CHECKING

from langchain_memu.domain.errors import (
    ConfigError,
    InputError,
    MemuError,
    ModelError,
    ScopeError,
    StoreError,
)

if _TYPE_CHECKING:
    from langchain_memu.dicts import format_context
    from langchain_memu.domain.config import UserConfig
    from langchain_memu.domain.scope import ALL_SCOPES
    from langchain_memu.integrations.agent.middleware import MemuMiddleware
    from langchain_memu.integrations.agent.tools import create_memory_tools
    from langchain_memu.integrations.chain.memory import MemuMemory
    from langchain_memu.integrations.langgraph_store.store import MemuStore
    from langchain_memu.integrations.nodes import memorize_node, recall_node
    from langchain_memu.models.local import LocalEmbeddings
    from langchain_memu.models.local_reranker import LocalReranker
    from langchain_memu.retriever import MemuRetriever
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
    "LocalReranker",
    "MemoryService",
    "MemuError",
    "MemuMemory",
    "MemuMiddleware",
    "MemuRetriever",
    "MemuStore",
    "ModelError",
    "ScopeError",
    "SmartMemoryManager",
    "StoreError",
    "UserConfig",
    "create_memory_tools",
    "deep_retrieve",
    "format_context",
    "memorize_node",
    "recall_node",
]

# Chroma, LangChain and LangGraph take seconds to import, so each name loads on first use.
_HOMES = {
    "ALL_SCOPES": "domain.scope",
    "AgentMemoryMixin": "smart_filter.mixin",
    "LocalEmbeddings": "models.local",
    "LocalReranker": "models.local_reranker",
    "MemoryService": "service",
    "MemuMemory": "integrations.chain.memory",
    "MemuMiddleware": "integrations.agent.middleware",
    "MemuRetriever": "retriever",
    "MemuStore": "integrations.langgraph_store.store",
    "SmartMemoryManager": "smart_filter.manager",
    "UserConfig": "domain.config",
    "create_memory_tools": "integrations.agent.tools",
    "deep_retrieve": "service",
    "format_context": "dicts",
    "memorize_node": "integrations.nodes",
    "recall_node": "integrations.nodes",
}

if not _TYPE_CHECKING:
    # Without its extra, asking for it by name says what to install, and `import *` still works.
    if _find_spec("langchain") is None:
        __all__.remove("MemuMiddleware")

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
