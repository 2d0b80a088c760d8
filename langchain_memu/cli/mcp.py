"""The command that serves one user's memory to an MCP client."""

from __future__ import annotations

import signal
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from langchain_memu.cli.common import Command, say, warn, with_scope, with_service
from langchain_memu.domain.errors import BusyStoreError, ConfigError, MemuError
from langchain_memu.mcp_server import stdio

if TYPE_CHECKING:
    from langchain_memu.service import MemoryService

# Some clients start a server for each call, or a new one before the last has ended.
_DIRECTORY_WAIT_SECONDS = 8


def _load_sdk() -> None:
    """Import the server before a store is created, or its directory is held."""
    try:
        import_module("langchain_memu.mcp_server.sdk")
    except ImportError as error:
        raise ConfigError(
            f"The MCP server needs the mcp extra ({error}): pip install 'langchain-memu[mcp]'"
        ) from error


def _over_stdio(command: Command) -> Command:
    """Pass the protocol's stream as `output`, claimed before anything that may print is loaded."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        output = stdio.claim_stdout()
        try:
            with suppress(KeyboardInterrupt):
                signal.signal(signal.SIGTERM, signal.default_int_handler)
                _load_sdk()
                command(output=output, **arguments)
        except (MemuError, click.ClickException) as error:
            say(f"Error: {error}", err=True)
            stdio.refuse_handshake(output, str(error))
            sys.exit(getattr(error, "exit_code", 1))
        except Exception as error:  # noqa: BLE001
            traceback.print_exc()
            stdio.refuse_handshake(output, f"The server failed. {type(error).__name__}: {error}")
            sys.exit(1)
        stdio.exit_now()

    return run


def _waiting_for_directory(command: Command) -> Command:
    """Give another process a moment to close the directory, and then say how to share it."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        path = Path(arguments["path"]).expanduser()
        if not (arguments["url"] or path.is_absolute()):
            where = f"The store is {path.absolute()}, which depends on where the client starts"
            warn([f"{where} the server. Give --path an absolute path."])
        deadline = time.monotonic() + _DIRECTORY_WAIT_SECONDS
        while True:
            try:
                return command(**arguments)
            except BusyStoreError as error:
                if time.monotonic() > deadline:
                    raise BusyStoreError(
                        f"{path.absolute()} is open in another process, such as another MCP "
                        "client's server. Close that one, or share a Chroma server: start "
                        "`chroma run`, and give every client --url http://localhost:8000 in place "
                        "of --path."
                    ) from error
            time.sleep(0.1)

    return run


@click.command()
@_over_stdio
@_waiting_for_directory
@with_scope
@with_service(creates=True)
def mcp(service: MemoryService, scope: dict[str, str], output: TextIO) -> None:
    """Serve one user's memory to an MCP client, over standard input and output."""
    from langchain_memu.mcp_server import sdk
    from langchain_memu.mcp_server.handlers import Handlers

    handlers = Handlers(service, scope)
    threading.Thread(target=handlers.load_embedder, daemon=True).start()
    # The SDK's read of its input cannot be interrupted, so this thread stays free for signals.
    ThreadPoolExecutor(1).submit(sdk.run, handlers, output).result()
