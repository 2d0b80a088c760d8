"""The routes that write, recall and forget memory."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

from fastapi import APIRouter

from langchain_memu.dicts import format_context
from langchain_memu.display import show_graph, show_scores
from langchain_memu.domain.errors import ConfigError, InputError
from langchain_memu.domain.records import Entry, Pair
from langchain_memu.domain.text import digest
from langchain_memu.engine import engine_of
from langchain_memu.forget.forget import preview_standalone
from langchain_memu.memorize.state import Memorized
from langchain_memu.server import bodies, replies
from langchain_memu.server.failures import without_causes
from langchain_memu.server.queues import OwnerQueue
from langchain_memu.server.replies import figures
from langchain_memu.service import MemoryService
from langchain_memu.smart_filter.access import Reader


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
        not_options = {"queries", "where", "filter", "as_middleware", "figures"}
        given = body.model_dump(exclude_unset=True, exclude=not_options)
        given["filter"] = body.filter  # Dumping one that is nested too deeply would crash.
        given |= {"explain": True} if body.figures else {}
        try:
            shared = engine.parse_options(given).shared
        except ConfigError as error:
            # Here it is the client's mistake. Later in the call, it would be the server's.
            raise InputError(str(error)) from error

        def recall() -> dict[str, Any]:
            scope = engine.scopes.for_reading(body.where)
            request = engine.parse_retrieve(scope, body.queries, given)
            if body.as_middleware:
                scope, _ = engine.scopes.at_run_time(None, body.where)
                options = engine.sparing_calls(request.options)
                request = replace(request, scope=scope, options=options)
            context = engine.retrieve(request)
            drawn = figures(context, graph=show_graph, scores=show_scores) if body.figures else {}
            return context | {"block": format_context(context)} | drawn

        return without_causes(await reads.run(body.where, recall, shared))

    @router.post("/forget", response_model=replies.Removed)
    @scoped
    async def forget(body: bodies.Forget) -> Any:
        """Remove some items, resources or pairs, or everything in a scope."""
        remove = partial(service.forget_sync, body.where, **body.selection)
        return {"removed": await writes.run(body.where, remove)}

    @router.post("/forget/preview", response_model=replies.Listed)
    @scoped
    async def preview_forget(body: bodies.PreviewForget) -> Any:
        """List the items, pairs or store entries that `/forget` would remove. Nothing is."""

        def records() -> list[dict[str, Any]]:
            if body.kind == "items":
                return service.preview_forget(body.where, **body.selection)
            request = engine.parse_forget(body.where, **({"ids": None} | body.selection))
            going = preview_standalone(engine.runtime.store, request)
            if body.kind == "pairs":
                reader = Reader.of(engine.scopes, request.scope)
                return [reader.describe_own(pair) for pair in going if isinstance(pair, Pair)]
            return [
                {"namespace": entry.namespace, "key": entry.key, "value": entry.value}
                for entry in going
                if isinstance(entry, Entry)
            ]

        def preview() -> dict[str, Any]:
            going = records()
            hashed = {"digest": digest(*sorted(map(json.dumps, going)))} if body.digest else {}
            return body.of(going) | hashed

        return await reads.run(body.where, preview)

    return router
