"""The `memorize` call."""

from typing import Any

from langchain_memu.memorize.verbatim import Source, store_verbatim
from langchain_memu.messages import parse_messages, parse_name
from langchain_memu.runtime import Runtime
from langchain_memu.scope import Filter
from langchain_memu.store.view import viewing
from langchain_memu.times import parse_time


def memorize(
    runtime: Runtime,
    messages: object,
    user: object,
    conversation_id: object,
    at: object,
    progress: bool,
) -> dict[str, Any]:
    """Check the arguments, store the messages, and describe what was stored."""
    scope = runtime.scopes.for_writing(user)
    said_at = runtime.now() if at is None else parse_time(at, runtime.zone, "at")
    source = Source(
        parse_messages(messages, runtime.zone),
        conversation_id=parse_name(conversation_id, "conversation_id"),
    )
    if not source.messages:
        warning = "There was no user or assistant text, so nothing was stored."
        return {"resource": None, "items": [], "categories": [], "warnings": [warning]}
    saved = store_verbatim(runtime, scope, source, said_at, progress=progress)
    visible = Filter.exactly(scope)
    with viewing(runtime.store.index(visible, resource=saved.resource_id), visible) as view:
        items = [view.item(view.index.rows[item_id]) for item_id in saved.written]
        names = sorted({name for item in items for name in item["categories"]})
        return {
            "resource": view.resource(view.index.rows[saved.item_ids[0]]),
            "items": items,
            "categories": [view.category(name) for name in names],
            "warnings": [],
        }
