"""The routes that list what is stored."""

from typing import Any

from fastapi import APIRouter

from langchain_memu.dicts import record_dict
from langchain_memu.display import show_history
from langchain_memu.domain.filters import parse_filter
from langchain_memu.domain.scope import ALL_SCOPES
from langchain_memu.domain.text import word_matcher
from langchain_memu.engine import engine_of
from langchain_memu.retrieve import listing
from langchain_memu.retrieve.profile import list_profile
from langchain_memu.server import bodies, replies
from langchain_memu.server.queues import OwnerQueue
from langchain_memu.service import MemoryService

_LAYERS = {
    "items": listing.list_items,
    "categories": listing.list_categories,
    "resources": listing.list_resources,
}


def list_routes(service: MemoryService, reads: OwnerQueue, writes: OwnerQueue) -> APIRouter:
    """Return the routes that give a page of a list."""
    runtime = engine_of(service).runtime
    rules = runtime.scopes
    router, scoped = APIRouter(tags=["memory"]), bodies.Scoped(rules)

    @router.post("/profile", response_model=replies.Listed)
    @scoped
    async def profile(body: bodies.ListProfile) -> Any:
        """List a user's profile, pinned entries first."""
        scope = rules.for_reading(body.where)
        return _reply(await reads.run(body.where, lambda: list_profile(runtime, scope, body.part)))

    @router.post("/list", response_model=replies.Listed)
    @scoped
    async def list_layer(body: bodies.ListLayer) -> Any:
        """List the items of a scope, or the categories or resources that they are in."""
        request = listing.ListRequest(
            rules.for_reading(body.where),
            parse_filter(body.filter, runtime.zone),
            body.part,
            **body.model_dump(
                include={"search", "resource_id", "pinned", "newest_first", "with_pins"}
            ),
        )
        return _reply(await reads.run(body.where, lambda: _LAYERS[body.layer](runtime, request)))

    @router.post("/history", response_model=replies.Listed)
    @scoped
    async def history(body: bodies.History) -> Any:
        """List an item's versions, oldest first. There are none if the scope has no such item."""

        def read() -> dict[str, Any]:
            page = body.of(service.history(body.id, body.where))
            drawn = replies.figures(page["results"], history=show_history) if body.figures else {}
            return page | drawn

        return await reads.run(body.where, read)

    @router.post("/sources", response_model=replies.Listed)
    @scoped
    async def sources(body: bodies.Sources) -> Any:
        """List the messages or passages that a fact was taken from, oldest first."""
        scope = rules.for_reading(body.where)
        found = await reads.run(body.where, lambda: listing.sources(runtime, scope, body.id))
        return _reply(listing.Page(found[body.part], len(found)))

    @router.post("/owners", response_model=replies.Owners)
    async def owners(body: bodies.ListOwners) -> Any:
        """List the ids of the users who have anything stored."""
        # It reads the whole store, so it takes the queue that runs one call at a time.
        everyone = await writes.run(ALL_SCOPES, service.list_owners)
        has_words = word_matcher(body.search)
        return body.of([owner for owner in everyone if has_words(owner)])

    return router


def _reply(page: listing.Page[Any]) -> dict[str, Any]:
    return {"results": [record_dict(result) for result in page.results], "total": page.total}
