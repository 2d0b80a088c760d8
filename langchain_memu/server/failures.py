"""What a client is told when something goes wrong. Causes go to the log, never to the client."""

import logging
import re
from collections.abc import Mapping
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from langchain_memu.domain import limits
from langchain_memu.domain.errors import InputError, MemuError, ModelError, ScopeError, StoreError
from langchain_memu.domain.text import clip, well_formed
from langchain_memu.runtime import log_warnings
from langchain_memu.smart_filter.repository import UnknownPairError

_PROBLEMS_SHOWN = 5
_PROBLEM_TOKENS = 150
_CAUSE = re.compile(r"(?<=failed) \(.*\)", re.DOTALL)
_SEE_LOG = "The cause is in the server's log."


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    """Return an error response."""
    return JSONResponse({"detail": well_formed(detail)}, status, headers)


def without_causes(result: dict[str, Any]) -> dict[str, Any]:
    """Log a result's warnings, and cut from them what a failed model said of itself."""
    log_warnings(result["warnings"])
    return result | {"warnings": [_CAUSE.sub("", warning) for warning in result["warnings"]]}


async def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    # FastAPI's own reply repeats the input, and fails on one that holds NaN.
    problems = []
    for found in error.errors()[:_PROBLEMS_SHOWN]:
        path = () if found["type"] == "json_invalid" else found["loc"][1:]
        reason = found["msg"].removeprefix("Value error, ")
        field = clip(".".join(map(str, path)), _PROBLEM_TOKENS) or "body"
        problems.append(f"{field}: {clip(reason, _PROBLEM_TOKENS)}")
    return problem(422, "; ".join(problems))


async def _undecodable(_: Request, error: Exception) -> JSONResponse:
    return problem(
        400,
        f"The body cannot be decoded. Send JSON in UTF-8, nested at most {limits.JSON_DEPTH} "
        f"levels, with integers of at most {limits.INTEGER_DIGITS:,} digits.",
    )


async def _failed(request: Request, error: MemuError) -> JSONResponse:
    if isinstance(error, InputError | ScopeError):
        return problem(404 if isinstance(error, UnknownPairError) else 422, str(error))
    logging.getLogger("langchain_memu").error("A request failed: %s", error, exc_info=error)
    if isinstance(error, StoreError):
        return problem(503, f"The store failed. {_SEE_LOG}")
    if isinstance(error, ModelError):
        return problem(502, f"A model failed. {_SEE_LOG}")
    return await _crashed(request, error)


async def _crashed(_: Request, error: Exception) -> JSONResponse:
    """Starlette raises the error again after this reply, so the server logs it."""
    return problem(500, f"The server failed. {_SEE_LOG}")


HANDLERS: dict[Any, Any] = {
    400: _undecodable,
    RequestValidationError: _invalid,
    MemuError: _failed,
    Exception: _crashed,
}
