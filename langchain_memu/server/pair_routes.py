"""The smart filter's routes."""

from functools import partial
from typing import Any

from fastapi import APIRouter
from fastapi.responses import JSONResponse

from langchain_memu.display import show_scores
from langchain_memu.domain.scope import ALL_SCOPES, Where
from langchain_memu.domain.text import word_matcher
from langchain_memu.engine import engine_of
from langchain_memu.server import bodies, replies
from langchain_memu.server.queues import OwnerQueue
from langchain_memu.service import MemoryService
from langchain_memu.smart_filter.access import named_scope
from langchain_memu.smart_filter.manager import SmartMemoryManager


def pair_routes(service: MemoryService, reads: OwnerQueue, writes: OwnerQueue) -> APIRouter:
    """Return the routes under `/conversations`."""
    router = APIRouter(prefix="/conversations", tags=["smart filter"])
    manager, rules = SmartMemoryManager(service), engine_of(service).scopes
    scoped = bodies.Scoped(rules)

    def where(body: bodies.Asker) -> Where:
        return named_scope(rules, body.user_id, None, body.scope)

    @router.post(
        "",
        status_code=201,
        response_model=replies.Added,
        responses={200: {"model": replies.NotAdded, "description": "Nothing was stored."}},
    )
    @scoped
    async def add_conversation(body: bodies.NewPair) -> Any:
        """Store a question and its answer, to await review."""
        add = partial(manager.add_conversation_sync, **body.model_dump())
        # A new pair depends on no other write, so it need not wait behind a long `memorize`.
        memory_id = await reads.run(where(body), add)
        return JSONResponse({"memory_id": memory_id}, 200 if memory_id is None else 201)

    @router.post("/{memory_id}/review", response_model=replies.Pair)
    @scoped
    async def review(memory_id: str, body: bodies.Review) -> Any:
        """Score, correct or share a pair."""
        record = partial(manager.review_sync, memory_id, **body.model_dump())
        return await writes.run(where(body), record)

    @router.post("/smart-filter", response_model=replies.Memories)
    @scoped
    async def smart_filter(body: bodies.SmartFilter) -> Any:
        """Rank reviewed pairs by similarity, recency and quality."""

        def rank() -> dict[str, Any]:
            found = manager.get_smart_filtered_memories_sync(**body.model_dump(exclude={"figures"}))
            drawn = replies.figures(found, scores=show_scores) if body.figures else {}
            return {"memories": found} | drawn

        return await reads.run(where(body), rank)

    @router.post("/list", response_model=replies.Listed)
    @scoped
    async def list_conversations(body: bodies.ListPairs) -> Any:
        """List a user's pairs, oldest first."""
        read = partial(manager.list_conversations, **body.model_dump(exclude={"offset", "limit"}))
        return body.of(await reads.run(where(body), read))

    @router.post("/queue", response_model=replies.Listed)
    async def queue(body: bodies.ReviewQueue) -> Any:
        """List every user's pairs that await review, or else those reviewed, oldest first."""
        has_words = word_matcher(body.search)

        def read() -> list[dict[str, Any]]:
            return [
                pair
                for pair in manager.list_conversations(ALL_SCOPES)
                if pair["expert_verified"] == body.reviewed
                and has_words(" ".join([pair["query"], pair["response"], *pair["scope"].values()]))
            ]

        # It reads every pair, so it takes the queue that runs one call at a time.
        return body.of(await writes.run(ALL_SCOPES, read))

    return router
