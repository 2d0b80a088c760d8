"""`SmartMemoryManager`, the smart filter's public interface."""

from collections.abc import Callable, Coroutine, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

from langchain_core.retrievers import BaseRetriever

from langchain_memu.calls import in_thread
from langchain_memu.domain.scope import AllScopes, Where
from langchain_memu.domain.times import Moment, parse_time
from langchain_memu.engine import engine_of
from langchain_memu.runtime import Runtime
from langchain_memu.service import MemoryService
from langchain_memu.smart_filter import ranking, repository
from langchain_memu.smart_filter.access import Reader, named_scope
from langchain_memu.smart_filter.options import Exchange, Factors, PairQuery, PairReview, Preset
from langchain_memu.smart_filter.retriever import PairRetriever

Id = str | int | UUID
P = ParamSpec("P")
T = TypeVar("T")


def as_coroutine(blocking: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Return a coroutine function that runs `blocking`, and has its name without `_sync`."""

    @wraps(blocking)
    async def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        return await in_thread(blocking, *args, **kwargs)

    wrapper.__name__ = blocking.__name__.removesuffix("_sync")
    wrapper.__qualname__ = blocking.__qualname__.removesuffix("_sync")
    return wrapper


class SmartMemoryManager:
    """Keeps past questions and answers, and returns the relevant, recent and good ones.

    Pairs live in the service's store, where `forget` reaches them. `agent_name` is the scope's
    `agent_id`, and `scope` takes any other field that the service declares. Each coroutine has a
    blocking form, whose name ends in `_sync`.

    Example:
        manager = SmartMemoryManager(MemoryService())
        memory_id = await manager.add_conversation("Can I return it?", "Yes.", user_id="u1")
        await manager.review(memory_id, user_id="u1", quality_score=0.95)
        memories = await manager.get_smart_filtered_memories("How do returns work?", "u1")
    """

    def __init__(self, service: MemoryService) -> None:
        self._service = service
        self._runtime = engine_of(service).runtime

    def add_conversation_sync(
        self,
        query: str,
        response: str,
        user_id: Id,
        agent_name: str | None = None,
        created_at: Moment | None = None,
        *,
        scope: Mapping[str, Any] | None = None,
    ) -> str | None:
        """Store a question and its answer to await review, and return the new pair's id.

        If the service's `redact` leaves nothing of either, it stores nothing and returns `None`.
        """
        runtime = self._runtime
        user = runtime.scopes.for_writing(named_scope(runtime.scopes, user_id, agent_name, scope))
        exchange = Exchange.parse({"query": query, "response": response})
        given = runtime.now() if created_at is None else created_at
        at = parse_time(given, runtime.zone, "created_at")
        kept = exchange.redacted(runtime.redactor)
        return None if kept is None else repository.add(runtime.store, user, kept, at).id

    def review_sync(
        self,
        memory_id: str,
        user_id: Id,
        quality_score: float,
        corrected_response: str | None = None,
        share: bool = False,
        *,
        scope: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Record an expert's review of a pair, in place of any earlier one, and return the pair.

        Args:
            memory_id: The pair. One of another user is an `InputError`, as an unknown one is.
            user_id: Who asked the question.
            quality_score: From 0 to 1.
            corrected_response: Replaces the response in every read. `None` keeps an earlier
                correction, and the original response undoes it.
            share: Offer the pair to every user of its agent. A review without it withdraws that.
            scope: Further scope fields.
        """
        rules = self._runtime.scopes
        where = named_scope(rules, user_id, None, scope)
        reader = Reader.of(rules, rules.for_changing(where, "the user_id of whoever asked"))
        given = {"quality_score": quality_score, "corrected_response": corrected_response}
        review = PairReview.parse(given | {"share": share}).redacted(self._runtime.redactor)
        pair = repository.add_review(self._runtime.store, reader.own, memory_id, review)
        return reader.describe_own(pair)

    def get_smart_filtered_memories_sync(
        self,
        query: str,
        user_id: Id | AllScopes,
        agent_name: str | None = None,
        limit: int = 10,
        similarity_weight: float = 0.5,
        time_weight: float = 0.2,
        quality_weight: float = 0.3,
        min_quality_score: float = 0.7,
        time_decay_days: float = 30,
        preset: Preset | None = None,
        factors: Factors | None = None,
        include_unverified: bool = False,
        *,
        min_similarity: float | None = None,
        scope: Mapping[str, Any] | None = None,
    ) -> list[dict[str, Any]]:
        """Return the exact top `limit` of a user's own and shared pairs, by composite score.

        Args:
            query: The question that is being asked now.
            user_id: Who is asking.
            agent_name: Read this agent's pairs only, with those that its other users shared.
            limit: The most pairs to return.
            similarity_weight: Of the cosine between `query` and a pair's question, in 0 to 1.
            time_weight: Of `exp(-age_days / time_decay_days)`, which is at most 1.
            quality_weight: Of the review's score. The weights are scaled to sum to 1.
            min_quality_score: Leave out pairs that were reviewed lower.
            time_decay_days: The age at which the time score is 1/e.
            preset: Named weights, in place of the three above.
            factors: Further terms, as `{name: (function of the pair's dict, weight)}`.
            include_unverified: Admit the pairs that await review, with quality 0.
            min_similarity: Leave out pairs that are less similar, however good or new.
            scope: Further scope fields.
        """
        where = named_scope(self._runtime.scopes, user_id, agent_name, scope)
        given = {
            "query": query,
            "limit": limit,
            "similarity_weight": similarity_weight,
            "time_weight": time_weight,
            "quality_weight": quality_weight,
            "min_quality_score": min_quality_score,
            "time_decay_days": time_decay_days,
            "preset": preset,
            "factors": {} if factors is None else factors,
            "include_unverified": include_unverified,
            "min_similarity": min_similarity,
        }
        search = PairQuery.parse(given)
        return ranking.find(self._runtime, self._runtime.scopes.for_reading(where), search)

    add_conversation = as_coroutine(add_conversation_sync)
    review = as_coroutine(review_sync)
    get_smart_filtered_memories = as_coroutine(get_smart_filtered_memories_sync)

    def list_conversations(
        self,
        user_id: Id | AllScopes,
        agent_name: str | None = None,
        *,
        pending: bool = False,
        scope: Mapping[str, Any] | None = None,
    ) -> list[dict[str, Any]]:
        """Return a user's own pairs, oldest first, or with `pending` those that await review.

        `ALL_SCOPES` as the user gives a reviewer the queue of every user.
        """
        rules = self._runtime.scopes
        reader = Reader.of(rules, rules.for_reading(named_scope(rules, user_id, agent_name, scope)))
        pairs = repository.owned(self._runtime.store, reader.own)
        return [reader.describe_own(p) for p in pairs if not pending or p.quality_score is None]

    def as_retriever(
        self,
        user_id: Id | None = None,
        agent_name: str | None = None,
        *,
        where: Where | None = None,
        k: int | None = None,
        **options: Any,
    ) -> BaseRetriever:
        """Return a LangChain retriever of the best pairs.

        Args:
            user_id: A fixed user. Without one, it is taken from the run's config or context.
            agent_name: A fixed agent, likewise.
            where: Further fixed scope fields.
            k: The most pairs to return. It is another name for `limit`.
            **options: The ranking arguments of `get_smart_filtered_memories`. Keywords of
                `invoke` are added to them.
        """
        rules = self._runtime.scopes
        if user_id is not None or agent_name is not None:
            where = named_scope(rules, user_id, agent_name, where, needs_user=False)
        return PairRetriever(service=self._service, where=where, options=options | {"k": k})


def runtime_of(manager: SmartMemoryManager) -> Runtime:
    """Return the parts of a manager's service, for the mixin."""
    return manager._runtime  # noqa: SLF001
