"""Serving the inspector's files. They hold no memory: the page reads that through the API."""

import json
from importlib.resources import files
from typing import get_args

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import RedirectResponse

from langchain_memu.domain.records import FactType
from langchain_memu.domain.scope import SESSION
from langchain_memu.integrations.turn_memory import MAX_TOKENS
from langchain_memu.runtime import Runtime
from langchain_memu.smart_filter.access import AGENT, user_field
from langchain_memu.smart_filter.options import Criteria

# `mimetypes` reads the Windows registry, which may call a script plain text.
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "img-src 'self' data:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # Together these two make every way of turning text into markup throw.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def inspector_routes(runtime: Runtime) -> APIRouter:
    """Return the routes under `/inspect`. Addresses are relative, so the app can be mounted."""
    router = APIRouter(prefix="/inspect", include_in_schema=False)
    folder = files("langchain_memu.server") / "static"
    served = {
        file.name: (file.read_bytes(), kind)
        for file in folder.iterdir()
        if (kind := _TYPES.get(file.name.rpartition(".")[2]))
    }
    page = served.pop("index.html")
    schema = f"export default {json.dumps(_schema(runtime))};"
    served["schema.js"] = (schema.encode(), _TYPES["js"])

    @router.get("")
    async def index() -> Response:
        return _response(*page)

    @router.get("/")
    async def without_slash() -> Response:
        return RedirectResponse("../inspect")

    @router.get("/{name}")
    async def file(name: str) -> Response:
        if name not in served:
            raise HTTPException(404)
        return _response(*served[name])

    return router


def _schema(runtime: Runtime) -> dict[str, object]:
    """Return what the page's forms are built from."""
    rules, criteria = runtime.scopes, Criteria.model_fields.items()
    return {
        "fields": rules.fields,
        "requiredFields": rules.required,
        "ownerField": rules.owner,
        "userField": user_field(rules),
        "agentField": AGENT,
        "sessionField": None if rules.owner == SESSION else SESSION,
        "timezone": str(runtime.zone),
        "factTypes": get_args(FactType),
        "budget": MAX_TOKENS,
        "criteria": {name: field.default for name, field in criteria if not field.is_required()},
    }


def _response(content: bytes, kind: str) -> Response:
    return Response(content, headers=_HEADERS, media_type=kind)
