"""The command that serves memory over HTTP."""

from __future__ import annotations

import socket
from typing import TYPE_CHECKING

import click

from langchain_memu.cli.common import say, with_service

if TYPE_CHECKING:
    from langchain_memu.service import MemoryService

LOOPBACK = "127.0.0.1"

port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8100,
    show_default=True,
    help="0 picks a free one.",
)


def check_can_serve(host: str, token: str | None) -> None:
    """Refuse to start, before a store is created, if the server cannot run or would be open."""
    try:
        from langchain_memu.server.guard import check_token, is_loopback
    except ImportError as error:
        raise click.ClickException(str(error)) from error
    check_token(token)
    if token is None and not is_loopback(host):
        raise click.BadParameter(
            "an address other than loopback needs a bearer token. Set MEMU_TOKEN to a long secret."
        )


def _check_host(context: click.Context, _: click.Parameter, host: str) -> str:
    check_can_serve(host, context.params["token"])
    return host


@click.command()
@click.option(
    "--host",
    default=LOOPBACK,
    show_default=True,
    callback=_check_host,
    help="The address to listen on. Any but loopback needs a token.",
)
@port_option
@click.option(
    "--token",
    envvar="MEMU_TOKEN",
    is_eager=True,
    help="The bearer token, which reaches every user. Prefer MEMU_TOKEN, which ps does not show.",
)
@with_service(creates=True, searches=True)
def serve(service: MemoryService, host: str, port: int, token: str | None) -> None:
    """Serve the HTTP API, with the inspector at /inspect and a reference at /docs."""
    run_server(service, host, port, token)


def run_server(service: MemoryService, host: str, port: int, token: str | None) -> None:
    """Print the inspector's address, and serve until interrupted."""
    import uvicorn

    from langchain_memu.engine import engine_of
    from langchain_memu.server import create_app

    # A model that cannot load, or does not fit the store, stops the start and not a request.
    engine_of(service).runtime.store.embedder.query("Ready?")
    port = port or _free_port()
    name = {"": LOOPBACK, "0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
    say(f"Inspector: http://{f'[{name}]' if ':' in name else name}:{port}/inspect")
    # Left unset, workers is read from WEB_CONCURRENCY, and an open service cannot be forked.
    uvicorn.run(create_app(service, token), host=host, port=port, workers=1, server_header=False)


def _free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])
