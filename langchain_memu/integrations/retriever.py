"""Memory as a LangChain retriever."""

from typing import Any

from langchain_core.callbacks import (
    AsyncCallbackManagerForRetrieverRun,
    CallbackManagerForRetrieverRun,
)
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig
from pydantic import ConfigDict, Field, ValidationError

from langchain_memu.domain.errors import ConfigError, ScopeError, explain
from langchain_memu.integrations.scoping import run_scope
from langchain_memu.retrieve.context import as_document
from langchain_memu.runtime import report
from langchain_memu.service import MemoryService


class ScopedRetriever(BaseRetriever):
    """A retriever that is told the config of its own call, as `call_config`.

    LangChain does not pass it on, and `ensure_config()` would give the enclosing run's, which
    may be for another user.
    """

    model_config = ConfigDict(extra="forbid")

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise ConfigError(
                f"Invalid retriever argument: {explain(error)}. It takes service, where, k and "
                'options, as in k=5, options={"min_score": 0.3}.'
            ) from None

    def invoke(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        """Return the documents for a query, or for the last user turn of a conversation."""
        return super().invoke(input, config, call_config=config, **kwargs)

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        """`invoke`, without blocking the event loop."""
        return await super().ainvoke(input, config, call_config=config, **kwargs)


class MemuRetriever(ScopedRetriever):
    """Returns the top `k` items, or the category summaries if the graph stopped at them.

    Example:
        retriever = MemuRetriever(service=service, k=5)
        retriever.invoke("Where do I live?", {"configurable": {"user_id": "u1"}})
    """

    service: MemoryService
    where: Any = None
    """A fixed scope. Values in the run's config or context may narrow it, or stand in for it."""
    k: int = 10
    options: dict[str, Any] = Field(default_factory=dict)
    """Options of `retrieve`. Keywords of `invoke` are added to them."""

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        arguments = self._arguments(run_manager, **kwargs)
        return _documents(self.service.retrieve_sync(query, **arguments), arguments)

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        arguments = self._arguments(run_manager, **kwargs)
        return _documents(await self.service.retrieve(query, **arguments), arguments)

    def _arguments(
        self,
        run_manager: CallbackManagerForRetrieverRun | AsyncCallbackManagerForRetrieverRun,
        call_config: RunnableConfig | None = None,
        k: int | None = None,
        verbose: bool = False,
        **given: Any,
    ) -> dict[str, Any]:
        options = {"resource": {"enabled": False}} | self.options | given
        if "where" in options:
            raise ScopeError(
                'Give the scope as MemuRetriever(where=...) or in config["configurable"].'
            )
        return options | {
            "where": run_scope(self.service, self.where, call_config).read,
            "item": {**options.get("item", {}), "top_k": self.k if k is None else k},
            "config": {"callbacks": run_manager.get_child()},
        }


def _documents(context: dict[str, Any], arguments: dict[str, Any]) -> list[Document]:
    report(context["warnings"])
    searched_items = any(
        stage["name"] == "item_recall" and stage["decision"] != "disabled"
        for stage in context["trace"]
    )
    layer, results = (
        ("item", context["items"]) if searched_items else ("category", context["categories"])
    )
    return [as_document(result, layer) for result in results[: arguments["item"]["top_k"]]]
