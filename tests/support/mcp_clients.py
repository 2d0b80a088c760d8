"""Starting the real `langchain-memu mcp` as a client does, on either major version of the SDK."""

import os
import re
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from mcp import ClientSession, StdioServerParameters, stdio_client

from tests.support import ROOT


def launch(user, *options, **variables):
    """A client's entry for the server. Of our environment it gets only where things are."""
    places = {k: v for k, v in os.environ.items() if k.startswith(("HF_", "XDG_CACHE"))}
    return {
        "command": str(Path(sys.executable).with_name("langchain-memu")),
        "args": ["mcp", "--user", user, *map(str, options)],
        "env": places | {"PYTHONPATH": str(ROOT)} | {k: str(v) for k, v in variables.items()},
    }


@asynccontextmanager
async def started(entry, log=None):
    parameters = StdioServerParameters(**entry)
    async with (
        stdio_client(parameters, log or sys.__stderr__) as streams,
        ClientSession(*streams) as session,
    ):
        yield session


@asynccontextmanager
async def connected(entry, log=None):
    async with started(entry, log) as session:
        await session.initialize()
        yield session


def wire(result):
    return result.model_dump(by_alias=True, mode="json", exclude_none=True)


async def call(session, tool, /, *, fails=False, meta=None, **arguments):
    """Returns a tool's text, having checked whether it is an error."""
    result = wire(await session.call_tool(tool, arguments, meta=meta))
    [content] = result["content"]
    assert result["isError"] is fails, content["text"]
    return content["text"]


def ids_in(listing):
    return re.findall(r"- ([0-9a-f]{32}):", listing)
