"""Building the memories that the command line names."""

import sys
from contextlib import ExitStack
from dataclasses import dataclass
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from uuid import uuid4

from langchain_memu.domain.errors import ConfigError
from langchain_memu.evaluation.memories.base import BaseMemory, check_memory
from langchain_memu.evaluation.memories.baselines import (
    FullContextMemory,
    NullMemory,
    RetrieverMemory,
)
from langchain_memu.evaluation.memories.service_memory import ServiceMemory
from langchain_memu.models.local import LocalEmbeddings
from langchain_memu.service import MemoryService


@dataclass(frozen=True)
class MemoryFactory:
    """Builds memories on one embedder and one `k`. `stack` closes them."""

    stack: ExitStack
    embeddings: str | None
    k: int
    method: str
    llm: str | None
    endpoint: dict[str, Any]

    def build(self, name: str) -> BaseMemory:
        """Return a shipped memory by its short name, or what `module:factory` makes."""
        shipped = {
            "memu": self._service,
            "chroma": self._chroma,
            "full": FullContextMemory,
            "none": NullMemory,
        }
        if name not in shipped and ":" not in name:
            raise ConfigError(f"Unknown memory {name!r}. Use {', '.join(shipped)} or module:Class.")
        return check_memory(shipped[name]() if name in shipped else _import_memory(name)())

    def _embedder(self) -> LocalEmbeddings:
        embedder = LocalEmbeddings(self.embeddings) if self.embeddings else LocalEmbeddings()
        # A model that cannot load is one error now, instead of one for each question.
        embedder.embed_query("load")
        return embedder

    def _service(self) -> BaseMemory:
        service = MemoryService(
            llm=self.llm,
            llm_profiles={"default": self.endpoint} if self.llm else None,
            embeddings=self._embedder(),
        )
        return ServiceMemory(self.stack.enter_context(service), k=self.k, method=self.method)

    def _chroma(self) -> BaseMemory:
        try:
            from langchain_chroma import Chroma
        except ImportError as error:
            raise ConfigError(
                "The plain store needs langchain-chroma: pip install 'langchain-memu[eval]'."
            ) from error
        store = Chroma(f"eval-{uuid4()}", self._embedder())
        self.stack.callback(store.delete_collection)
        return RetrieverMemory(store, k=self.k)


def _import_memory(name: str) -> Any:
    # An installed command does not look for modules in the working directory.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        factory = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"Could not import the memory {name!r}: {error}.") from error
    try:
        signature(factory).bind()
    except (TypeError, ValueError):
        raise ConfigError(
            f"{name} must be a class or function that makes a BaseMemory from no arguments."
        ) from None
    return factory
