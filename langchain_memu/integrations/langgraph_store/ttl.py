"""LangGraph's time to live, which is in minutes."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from math import inf
from numbers import Real
from typing import cast

from langgraph.store.base import TTLConfig

from langchain_memu.domain.errors import ConfigError, shown
from langchain_memu.domain.expiry import NEVER

_MINUTE = timedelta(minutes=1)
_EXAMPLE = 'ttl={"default_ttl": 60, "refresh_on_read": True}'


def parse_ttl_config(given: object) -> TTLConfig | None:
    """Check a store's `ttl`, refusing the settings that it would not follow."""
    if given is None:
        return None
    if not isinstance(given, Mapping):
        raise ConfigError(f"ttl must be a dict, as in {_EXAMPLE}.")
    for key, value in given.items():
        if key == "default_ttl":
            parse_minutes(value, key, ConfigError)
        elif key == "refresh_on_read":
            if not isinstance(value, bool):
                raise ConfigError(f"refresh_on_read must be True or False, not {shown(value)}.")
        elif (key, value) not in (("omit_expired", True), ("sweep_interval_minutes", None)):
            raise ConfigError(
                f"MemuStore does not take {shown(key)}: {shown(value)}. Use {_EXAMPLE}. Expired "
                "entries are never read, and service.purge() deletes them."
            )
    return cast(TTLConfig, dict(given))


def parse_minutes(given: object, name: str, error: type[Exception]) -> float | None:
    """Check a time to live. `None` means for ever."""
    if given is None:
        return None
    if isinstance(given, bool) or not isinstance(given, Real) or given <= 0 or not given < inf:
        raise error(f"{name} must be a number of minutes above 0, or None, not {shown(given)}.")
    return float(min(given, cast(Real, timedelta.max // _MINUTE)))


def deadline(now: datetime, minutes: float | None) -> datetime | None:
    """Return when an entry that is put or refreshed now expires."""
    return None if minutes is None else now + _MINUTE * min(minutes, (NEVER - now) // _MINUTE)
