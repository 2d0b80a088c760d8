"""The smart filter's routes."""

from typing import Any

from fastapi import APIRouter

from langchain_memu.engine import engine_of
from langchain_memu.server import bodies, replies
from langchain_memu.server.write_queue import OwnerWriteQueue
from langchain_memu.service import MemoryService
from langchain_memu.smart_filter.access import named_scope
from langchain_memu.smart_filter.manager import SmartMemoryManager


def pair_routes(service: MemoryService, writes: OwnerWriteQueue) -> APIRouter:
    """Return the routes under `/conversations`."""
    router = APIRouter(prefix="/conversations", tags=["smart filter"])
    manager, rules = SmartMemoryManager(service), engine_of(service).scopes
    scoped = bodies.Scoped(rules)

    @router.post("", status_code=201, response_model=replies.Added)
    @scoped
    def add_conversation(body: bodies.NewPair) -> Any:
        """Store a question and its answer, to await review."""
        return {"memory_id": manager.add_conversation_sync(**body.model_dump())}

    @router.post("/{memory_id}/review", response_model=replies.Pair)
    @scoped
    async def review(memory_id: str, body: bodies.Review) -> Any:
        """Score, correct or share a pair."""
        where = named_scope(rules, body.user_id, None, body.scope)
        return await writes.run(where, lambda: manager.review_sync(memory_id, **body.model_dump()))

    @router.post("/smart-filter", response_model=replies.Memories)
    @scoped
    def smart_filter(body: bodies.SmartFilter) -> Any:
        """Rank reviewed pairs by similarity, recency and quality."""
        return {"memories": manager.get_smart_filtered_memories_sync(**body.model_dump())}

    @router.post("/list", response_model=replies.Listed)
    @scoped
    def list_conversations(body: bodies.ListPairs) -> Any:
        """List a user's pairs, oldest first."""
        return body.of(manager.list_conversations(**body.model_dump(exclude={"offset", "limit"})))

    return router
