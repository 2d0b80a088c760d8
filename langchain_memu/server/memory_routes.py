"""The routes that write, read and forget memory."""

from typing import Any

from fastapi import APIRouter

from langchain_memu.dicts import record_dict
from langchain_memu.domain.errors import ConfigError, InputError
from langchain_memu.engine import engine_of
from langchain_memu.memorize.state import Memorized
from langchain_memu.retrieve import listing
from langchain_memu.retrieve.nodes import Context
from langchain_memu.server import bodies, replies
from langchain_memu.server.failures import without_causes
from langchain_memu.server.queues import OwnerQueue
from langchain_memu.service import MemoryService

_LAYERS = {
    "items": listing.list_items,
    "categories": listing.list_categories,
    "resources": listing.list_resources,
}


def memory_routes(service: MemoryService, reads: OwnerQueue, writes: OwnerQueue) -> APIRouter:
    """Return the routes that mirror the service's methods."""
    engine = engine_of(service)
    router, scoped = APIRouter(tags=["memory"]), bodies.Scoped(engine.scopes)

    @router.post("/memorize", response_model=Memorized)
    @scoped
    async def memorize(body: bodies.Memorize) -> Any:
        """Store messages or a document's text. Repeating a call never stores anything twice."""
        result = await writes.run(body.user, lambda: service.memorize_sync(**body.model_dump()))
        return without_causes(result)

    @router.post("/remember", response_model=replies.Item)
    @scoped
    async def remember(body: bodies.Remember) -> Any:
        """Store one fact as it is given, with no chat model."""
        return await writes.run(body.user, lambda: service.remember_sync(**body.model_dump()))

    @router.post("/update", response_model=replies.Item)
    @scoped
    async def update(body: bodies.UpdateItem) -> Any:
        """Replace an item's text, pin or unpin it, or both."""
        return await writes.run(
            body.where,
            lambda: service.update_item(
                body.id, body.where, summary=body.summary, pinned=body.pinned
            ),
        )

    @router.post("/retrieve", response_model=Context)
    @scoped
    async def retrieve(body: bodies.Retrieve) -> Any:
        """Recall what bears on the last user turn of `queries`."""
        options = body.model_dump(exclude_unset=True, exclude={"queries", "where"})
        try:
            engine.parse_options(options)
        except ConfigError as error:
            # Here it is the client's mistake. Later in the call, it would be the server's.
            raise InputError(str(error)) from error
        context = await reads.run(
            body.where, lambda: service.retrieve_sync(body.queries, body.where, **options)
        )
        return without_causes(context)

    @router.post("/profile", response_model=replies.Listed)
    @scoped
    async def profile(body: bodies.ListProfile) -> Any:
        """List a user's profile, pinned entries first."""
        return body.of(await reads.run(body.where, lambda: service.profile(body.where)))

    @router.post("/list", response_model=replies.Listed)
    @scoped
    async def list_layer(body: bodies.ListLayer) -> Any:
        """List the items, categories or resources of a scope."""
        read, scope = _LAYERS[body.layer], engine.scopes.for_reading(body.where)
        page = await reads.run(body.where, lambda: read(engine.runtime, scope, None, body.part))
        return {"results": [record_dict(result) for result in page.results], "total": page.total}

    @router.post("/forget", response_model=replies.Removed)
    @scoped
    async def forget(body: bodies.Forget) -> Any:
        """Remove some items, resources or pairs, or everything in a scope."""
        ids = body.ids if "ids" in body.model_fields_set else None
        return {
            "removed": await writes.run(body.where, lambda: service.forget_sync(body.where, ids))
        }

    return router
