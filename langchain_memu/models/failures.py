"""Describing a model's failure without giving away its key."""

from collections.abc import Iterator

from pydantic import SecretStr

from langchain_memu.domain.text import clip, well_formed

_REFUSALS = ("Authentication", "PermissionDenied", "Unauthenticated", "NoCredentials")
_SHORTEST_KEY = 4


def describe(error: BaseException, model: object) -> str:
    """Return the error's type and a short message, with any secret of `model` blanked."""
    message = str(error)
    for secret in _secrets(model):
        message = message.replace(secret, "***")
    message = clip(" ".join(well_formed(message).split()), 75).rstrip(".")
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def is_refusal(error: BaseException) -> bool:
    """Tell whether a provider refused the credentials, which no retry or fallback can mend."""
    response = getattr(error, "response", None)
    status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    return status in (401, 403) or any(refusal in names for refusal in _REFUSALS)


def _secrets(model: object) -> Iterator[str]:
    """Yield a model's keys, looking inside what `bind`, `with_retry` and `with_fallbacks` wrap."""
    fields = getattr(model, "__dict__", {})
    for value in fields.values():
        if isinstance(value, SecretStr) and len(value.get_secret_value()) >= _SHORTEST_KEY:
            yield value.get_secret_value()
    wrapped = [fields[name] for name in ("bound", "runnable", "default") if name in fields]
    for inner in (*wrapped, *fields.get("fallbacks", ())):
        yield from _secrets(inner)
