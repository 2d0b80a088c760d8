"""Running the handlers on the official SDK, of either major version.

langchain-mcp-adapters needs 1.x and `langchain.mcp` needs 2.x, and either may share an environment
with this server. They differ here only in how a handler is registered and how it raises.
"""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TextIO

import anyio
import mcp
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import BaseModel

from langchain_memu import __version__
from langchain_memu.mcp_server.handlers import INSTRUCTIONS, Handlers, Json, ProtocolError


class _Route(NamedTuple):
    request: type[BaseModel]
    params: type[BaseModel]
    result: type[BaseModel]
    handler: Callable[[Any], Awaitable[Json]]


def run(handlers: Handlers, output: TextIO) -> None:
    """Answer requests from standard input until the client closes it, or is gone."""
    server = Server("langchain-memu", version=__version__, instructions=INSTRUCTIONS)
    register = _register_v2 if hasattr(server, "add_request_handler") else _register_v1
    for route in _routes(handlers):
        register(server, route)

    async def serve() -> None:
        async with stdio_server(stdout=anyio.wrap_file(output)) as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    try:
        anyio.run(serve)
    except* BrokenPipeError:
        pass  # The client quit without waiting for a reply.


def _routes(handlers: Handlers) -> list[_Route]:
    page = types.PaginatedRequestParams
    return [
        _Route(types.ListToolsRequest, page, types.ListToolsResult, handlers.list_tools),
        _Route(
            types.CallToolRequest,
            types.CallToolRequestParams,
            types.CallToolResult,
            handlers.call_tool,
        ),
        _Route(
            types.ListResourcesRequest, page, types.ListResourcesResult, handlers.list_resources
        ),
        _Route(
            types.ListResourceTemplatesRequest,
            page,
            types.ListResourceTemplatesResult,
            handlers.list_resource_templates,
        ),
        _Route(
            types.ReadResourceRequest,
            types.ReadResourceRequestParams,
            types.ReadResourceResult,
            handlers.read_resource,
        ),
    ]


def _register_v2(server: Server[Any], route: _Route) -> None:
    async def handle(_context: object, params: BaseModel) -> BaseModel:
        try:
            return route.result.model_validate(await route.handler(params))
        except ProtocolError as error:
            raise mcp.MCPError(error.code, str(error)) from error

    server.add_request_handler(route.request.model_fields["method"].default, route.params, handle)


def _register_v1(server: Any, route: _Route) -> None:
    v1: Any = mcp  # Types are checked against 2.x.

    async def handle(request: Any) -> Any:
        try:
            result = route.result.model_validate(await route.handler(request.params))
        except ProtocolError as error:
            raise v1.McpError(types.ErrorData(code=error.code, message=str(error))) from error
        return v1.types.ServerResult(result)

    server.request_handlers[route.request] = handle
