"""Reviewed pairs as a LangChain retriever."""

from typing import Any

from langchain_core.documents import Document
from langchain_core.runnables import RunnableConfig

from langchain_memu.calls import PreparedCall
from langchain_memu.domain.errors import InputError
from langchain_memu.domain.messages import parse_messages
from langchain_memu.engine import engine_of
from langchain_memu.retriever import ScopedRetriever, Service
from langchain_memu.smart_filter import ranking
from langchain_memu.smart_filter.options import PairQuery


class PairRetriever(ScopedRetriever):
    """Returns each pair as a question and its answer, with its result as metadata."""

    service: Service
    where: Any
    options: dict[str, Any]

    def model_post_init(self, context: Any, /) -> None:
        """Refuse a wrong option now, and not in the middle of a chain."""
        super().model_post_init(context)
        self._search("?", {})

    def _prepare(
        self,
        query: object,
        run_manager: object,
        call_config: RunnableConfig | None = None,
        verbose: bool = False,
        **given: Any,
    ) -> PreparedCall[list[Document]]:
        runtime = engine_of(self.service).runtime
        scope = engine_of(self.service).run_scope(self.where, call_config)
        asked = [turn.text for turn in parse_messages(query, runtime.zone) if turn.role == "user"]
        if not asked:
            raise InputError("The query has no user text. Pass the question that is being asked.")
        documents = [
            Document(
                f"Question: {result['query']}\nAnswer: {result['response']}",
                id=result["memory_id"],
                metadata=result | {"score": result["composite_score"]},
            )
            for result in ranking.find(runtime, scope.read, self._search(asked[-1], given))
        ]
        return PreparedCall.returning(documents)

    def _search(self, query: str, given: dict[str, Any]) -> PairQuery:
        options: dict[str, Any] = {}
        for layer in (self.options, given):
            options |= {
                "limit" if key == "k" else key: v for key, v in layer.items() if v is not None
            }
        return PairQuery.parse(options | {"query": query})
