"""Telling from a provider's error what went wrong.

The status alone does not say: OpenRouter answers flagged input with 403, and Gemini a bad key
with 400.
"""

import re
from collections.abc import Mapping

from langchain_memu.domain.text import clip, well_formed
from langchain_memu.models.redaction import redact

_CREDENTIAL_ERRORS = re.compile("Authentication|PermissionDenied|Unauthenticated|NoCredentials")
_BAD_KEY = re.compile(
    r"api.?key.(is )?(invalid|not valid|expired)|(invalid|incorrect|pass a valid).?api.?key"
    r"|UnrecognizedClientException|ExpiredTokenException",
    re.IGNORECASE,
)
_FLAGGED_CONTENT = re.compile(
    r"flagged_input|(input|prompt|content) was flagged|requires moderation|prompt injection"
    r"|content.?(filter|policy|management|violates|exists risk)|data.?inspection.?failed",
    re.IGNORECASE,
)


def describe(error: BaseException, model: object) -> str:
    """Return the error's type and a short message, with any secret of `model` blanked."""
    message, body = str(error), getattr(error, "body", None)
    # OpenAI's client leaves out an `error` that is plain text.
    if isinstance(body, str) and body not in message:
        message += f" - {body}"
    message = clip(" ".join(well_formed(redact(message, model)).split()), 75).rstrip(".")
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def is_refusal(error: BaseException) -> bool:
    """Tell whether a provider refused the credentials, which no retry or fallback can mend."""
    if is_content_refusal(error):
        return False
    status = _status(error)
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    if status in (401, 403) or _CREDENTIAL_ERRORS.search(names):
        return True
    return status in (400, None) and bool(_BAD_KEY.search(_message(error)))


def is_content_refusal(error: BaseException) -> bool:
    """Tell whether a provider's moderation refused this one text."""
    reply = f"{error} {_body(error)}"
    return _status(error) in (400, 403, 451, None) and bool(_FLAGGED_CONTENT.search(reply))


def may_be_too_large(error: BaseException) -> bool:
    """Tell whether a smaller request might pass. Servers word their limits too freely to match."""
    return _status(error) in (400, 413, 422) or "batch" in _message(error).lower()


def _status(error: BaseException) -> int | None:
    """The HTTP error status, from the error or the client's error that it wraps."""
    for raised in (error, error.__cause__):
        for status in (
            getattr(raised, "status_code", None),
            getattr(getattr(raised, "response", None), "status_code", None),
            getattr(raised, "code", None),
        ):
            if isinstance(status, int) and status >= 400:
                return status
    # An error in the body of a 200 reply is raised as `ValueError(body)`.
    body = error.args[0] if error.args else None
    code = body.get("code") if isinstance(body, Mapping) else None
    return code if isinstance(code, int) else None


def _message(error: BaseException) -> str:
    """The provider's own words. The rest of its reply may quote what a user said about a key."""
    body = _body(error)
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, Mapping):
        body = body.get("error", body)
    if isinstance(body, Mapping):
        parts = (body.get(key) for key in ("code", "message", "detail"))
        return " ".join(part for part in parts if isinstance(part, str))
    return body if isinstance(body, str) else str(error)


def _body(error: BaseException) -> object:
    """The provider's reply, which `raise_for_status` leaves in the response."""
    try:
        return getattr(error, "body", None) or error.response.json()  # type: ignore[attr-defined]
    except (AttributeError, ValueError, RuntimeError):
        # There is no response, or it is not JSON, or it is a stream that was not read.
        return None
