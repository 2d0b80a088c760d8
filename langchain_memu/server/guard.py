"""Deciding who is served, before any body is read."""

import hashlib
import hmac
import re
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from langchain_memu.domain.errors import ConfigError
from langchain_memu.server.failures import problem

PREFIX = "/memory/v1"

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::\d*)?", re.IGNORECASE)
_JSON = re.compile(r"application/json\s*(;.*)?", re.IGNORECASE)


def is_loopback(host: str) -> bool:
    """Tell whether a name or address can only mean this machine. No name is resolved."""
    try:
        address = ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def check_token(token: object) -> None:
    """Raise `ConfigError` unless `token` is `None` or can be sent in a header."""
    if token is not None and not (isinstance(token, str) and re.fullmatch("[!-~]+", token)):
        raise ConfigError(
            "The token must be ASCII text, not empty and without spaces. Make one with: "
            "python -c 'import secrets; print(secrets.token_urlsafe())'"
        )


class Guard:
    """Lets a request through if it has the token or, with no token set, is from this machine."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = None if token is None else _hashed(token)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer with a refusal, or pass the request on."""
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        is_public = scope["method"] in ("GET", "HEAD") and PREFIX not in scope["path"]
        if self._token is None:
            if _is_remote(scope):
                return problem(403, "With no token set, only this machine is served. Set a token.")
            # A web page can point its own name at 127.0.0.1, but the Host header gives it away.
            host = _HOST.fullmatch(headers.get("host", ""))
            is_test = (_peer(scope), headers.get("host")) == ("testclient", "testserver")
            if not (is_test or (host and is_loopback(host[1] or host[2]))):
                return problem(400, "Host must be localhost or a loopback address, or set a token.")
        elif not is_public:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = hmac.compare_digest(_hashed(given.strip()), self._token)
            if not (is_right and scheme.lower() == "bearer"):
                advice = "Authorization must be 'Bearer' and the server's token."
                return problem(401, advice, {"WWW-Authenticate": "Bearer"})
        # A page of another site can post a form or plain text here, but not JSON.
        if scope["method"] == "POST" and not _JSON.fullmatch(headers.get("content-type", "")):
            return problem(415, "Content-Type must be application/json.")
        return None


def _peer(scope: Scope) -> str:
    return (scope.get("client") or ("",))[0]


def _is_remote(scope: Scope) -> bool:
    """Tell whether the peer is another machine. A Unix socket or a test client has no address."""
    peer = _peer(scope)
    try:
        ip_address(peer)
    except ValueError:
        return False
    return not is_loopback(peer)


def _hashed(token: str) -> bytes:
    """Hash a token, so that the time of a comparison does not tell its length either."""
    return hashlib.sha256(token.encode()).digest()
