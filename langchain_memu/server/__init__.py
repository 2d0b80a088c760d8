"""The HTTP API. It needs the `server` extra."""

from importlib.util import find_spec as _find_spec

if not all(map(_find_spec, ("fastapi", "fastapi_offline", "uvicorn"))):
    raise ImportError("The HTTP API needs the server extra: pip install 'langchain-memu[server]'")

from langchain_memu.server.app import create_app

__all__ = ["create_app"]
