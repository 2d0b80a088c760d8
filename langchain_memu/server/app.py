"""Putting the routes, the guard and the error handlers together."""

from typing import Any, Literal

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from langchain_memu import __version__
from langchain_memu.calls import in_thread
from langchain_memu.engine import engine_of
from langchain_memu.server import failures
from langchain_memu.server.guard import PREFIX, Guard, check_token
from langchain_memu.server.inspector import inspector_routes
from langchain_memu.server.list_routes import list_routes
from langchain_memu.server.memory_routes import memory_routes
from langchain_memu.server.pair_routes import pair_routes
from langchain_memu.server.queues import OwnerQueue
from langchain_memu.server.replies import Problem
from langchain_memu.service import MemoryService

BODY_BYTES = 2**20
_READS_AT_ONCE = 32

_PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "The request was refused. Nothing was written."},
    "5XX": {"model": Problem, "description": "The store or a model failed."},
}


def create_app(service: MemoryService, token: str | None = None) -> FastAPI:
    """Return an ASGI app with the API and the inspector of `service`, which it never closes.

    Args:
        service: The memory to serve. The routes take the scope fields that it declares.
        token: The bearer token that requests must carry. It reaches the memory of every user,
            so it is for a trusted backend. Without one, only loopback requests are served.

    Example:
        app = FastAPI()
        app.mount("/memu", create_app(service, token=os.environ["MEMU_TOKEN"]))
    """
    runtime = engine_of(service).runtime
    check_token(token)
    # The usual docs page runs scripts from a CDN, which could then call the API.
    app = FastAPIOffline(
        title="langchain-memu",
        summary="Long-term memory, and a smart filter over reviewed answers.",
        version=__version__,
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=BODY_BYTES,
        exception_handlers=failures.HANDLERS,
        responses=_PROBLEMS,
    )
    app.add_middleware(Guard, token=token)
    # This only describes the token in OpenAPI. The guard checks it before the body is read.
    security = [] if token is None else [Depends(HTTPBearer(auto_error=False))]
    reads, writes = OwnerQueue(runtime.scopes, _READS_AT_ONCE), OwnerQueue(runtime.scopes, 1)
    for routes in (pair_routes, memory_routes, list_routes):
        app.include_router(routes(service, reads, writes), prefix=PREFIX, dependencies=security)
    app.include_router(inspector_routes(runtime))

    @app.get("/health")
    async def health() -> dict[Literal["status"], Literal["ok"]]:
        """Answer 200 if the store can be read. It needs no token."""
        await in_thread(runtime.store.ping)
        return {"status": "ok"}

    return app
