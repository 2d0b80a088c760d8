"""The routes that write, read and forget memory."""

from functools import partial
from typing import Any

from fastapi import APIRouter

from langchain_memu.dicts import format_context, record_dict
from langchain_memu.domain.errors import ConfigError, InputError
from langchain_memu.domain.filters import parse_filter
from langchain_memu.domain.scope import ALL_SCOPES
from langchain_memu.engine import engine_of
from langchain_memu.memorize.state import Memorized
from langchain_memu.retrieve import listing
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

    @router.post("/remember", response_model=replies.Item | None)
    @scoped
    async def remember(body: bodies.Remember) -> Any:
        """Store one fact as it is given. The reply is null if the redact hook left nothing."""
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

    @router.post("/retrieve", response_model=replies.Context)
    @scoped
    async def retrieve(body: bodies.Retrieve) -> Any:
        """Recall what bears on the last user turn of `queries`."""
        options = body.model_dump(exclude_unset=True, exclude={"queries", "where", "filter"})
        options["filter"] = body.filter  # Dumping one that is nested too deeply would crash.
        try:
            shared = engine.parse_options(options).shared
        except ConfigError as error:
            # Here it is the client's mistake. Later in the call, it would be the server's.
            raise InputError(str(error)) from error

        def recall() -> dict[str, Any]:
            context = service.retrieve_sync(body.queries, body.where, **options)
            return context | {"block": format_context(context)}

        return without_causes(await reads.run(body.where, recall, shared))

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
        only = parse_filter(body.filter, engine.runtime.zone)
        page = await reads.run(body.where, lambda: read(engine.runtime, scope, only, body.part))
        return {"results": [record_dict(result) for result in page.results], "total": page.total}

    @router.post("/history", response_model=replies.Listed)
    @scoped
    async def history(body: bodies.History) -> Any:
        """List an item's versions, oldest first. There are none if the scope has no such item."""
        return body.of(await reads.run(body.where, lambda: service.history(body.id, body.where)))

    @router.post("/owners", response_model=replies.Owners)
    async def owners(body: bodies.Page) -> Any:
        """List the ids of the users who have anything stored."""
        # It reads the whole store, so it takes the queue that runs one call at a time.
        return body.of(await writes.run(ALL_SCOPES, service.list_owners))

    @router.post("/forget", response_model=replies.Removed)
    @scoped
    async def forget(body: bodies.Forget) -> Any:
        """Remove some items, resources or pairs, or everything in a scope."""
        remove = partial(service.forget_sync, body.where, **body.selection)
        return {"removed": await writes.run(body.where, remove)}

    @router.post("/forget/preview", response_model=replies.Listed)
    @scoped
    async def preview_forget(body: bodies.PreviewForget) -> Any:
        """List the items that `/forget` would remove, and remove nothing."""
        preview = partial(service.preview_forget, body.where, **body.selection)
        return body.of(await reads.run(body.where, preview))

    return router
