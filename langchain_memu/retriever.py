"""Memory as a LangChain retriever. It lies below the facade, whose `as_retriever` makes one."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from langchain_core.callbacks import (
    AsyncCallbackManagerForRetrieverRun,
    CallbackManagerForRetrieverRun,
)
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig
from pydantic import AfterValidator, ConfigDict, Field

from langchain_memu.calls import PreparedCall
from langchain_memu.dicts import as_document
from langchain_memu.domain.errors import ConfigError, ScopeError, validating
from langchain_memu.domain.filters import Condition, all_of, parse_filter
from langchain_memu.domain.results import RetrieveResult
from langchain_memu.domain.sharing import SharedScopes
from langchain_memu.engine import EngineOwner, engine_of


def _check_service(service: object) -> object:
    if not isinstance(service, EngineOwner):
        raise ValueError("Input should be an instance of MemoryService")
    return service


Service = Annotated[Any, AfterValidator(_check_service)]


class ScopedRetriever(BaseRetriever):
    """A retriever that is told the config of its own call, as `call_config`.

    LangChain does not pass it on, and `ensure_config()` would give the enclosing run's, which
    may be for another user.
    """

    model_config = ConfigDict(extra="forbid")

    def __init__(self, **fields: Any) -> None:
        names = [name for name in type(self).model_fields if name not in BaseRetriever.model_fields]
        fix = f'It takes {", ".join(names)}, as in k=5, options={{"min_score": 0.3}}.'
        with validating(ConfigError, "Invalid retriever argument", fix):
            super().__init__(**fields)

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

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        return self._prepare(query, run_manager, **kwargs).run()

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        prepare = partial(self._prepare, query, run_manager, **kwargs)
        return await PreparedCall.deferred(prepare).arun()

    @abstractmethod
    def _prepare(self, *args: Any, **kwargs: Any) -> PreparedCall[list[Document]]:
        """Take the query, the run manager, `call_config` and the keywords of `invoke`."""


class MemuRetriever(ScopedRetriever):
    """Returns the top `k` items, or the category summaries if the graph stopped at them.

    Example:
        retriever = MemuRetriever(service=service, k=5)
        retriever.invoke("Where do I live?", {"configurable": {"user_id": "u1"}})
    """

    service: Service
    where: Any = None
    """A fixed scope. Values in the run's config or context may narrow it, or stand in for it."""
    k: int = 10
    options: dict[str, Any] = Field(default_factory=dict)
    """Options of `retrieve`. Keywords of `invoke` are added to them."""
    filter: Any = None
    """Conditions on the items. A `filter` given to `invoke` narrows them further."""
    shared: Any = None
    """More scopes to search, or a function from the run's scope to them."""

    def model_post_init(self, context: Any, /) -> None:
        """Refuse a bad filter or shared scope now, and not at the first query."""
        self._filter()
        SharedScopes(engine_of(self.service).scopes, self.shared)

    def _filter(self, given: object = None) -> Condition | None:
        zone = engine_of(self.service).runtime.zone
        filters = (self.filter, self.options.get("filter"), given)
        return all_of(*(parse_filter(one, zone) for one in filters))

    def _prepare(
        self,
        query: object,
        run_manager: CallbackManagerForRetrieverRun | AsyncCallbackManagerForRetrieverRun,
        call_config: RunnableConfig | None = None,
        k: int | None = None,
        verbose: bool = False,
        **given: Any,
    ) -> PreparedCall[list[Document]]:
        options: dict[str, Any] = {"profile": False, "resource": {"enabled": False}}
        options |= self.options | given
        if "where" in options:
            raise ScopeError(
                'Give the scope as MemuRetriever(where=...) or in config["configurable"].'
            )
        if "shared" in given:
            raise ScopeError("A call cannot name shared scopes. Use MemuRetriever(shared=...).")
        engine, count = engine_of(self.service), self.k if k is None else k
        options["item"] = {**options.get("item", {}), "top_k": count}
        scope = engine.run_scope(self.where, call_config)
        request = engine.parse_retrieve(scope.read, query, options)
        narrowed = replace(request.options, filter=self._filter(given.get("filter")))
        shared = SharedScopes(engine.scopes, self.shared)
        request = replace(request, options=shared.added_to(narrowed, scope))
        call = engine.recall(request, {"callbacks": run_manager.get_child()})
        return call.then(partial(_documents, count))


def _documents(count: int, found: RetrieveResult) -> list[Document]:
    if found.searched_items:
        return [as_document(item, "item") for item in found.items[:count]]
    return [as_document(category, "category") for category in found.categories[:count]]
