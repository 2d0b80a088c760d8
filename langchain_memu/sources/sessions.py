"""Reading the senders and times that LangChain's chat loaders put in `additional_kwargs`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, TypeGuard

from langchain_core.messages import BaseMessage

from langchain_memu.domain.errors import InputError, shown
from langchain_memu.domain.times import parse_time
from langchain_memu.sources.json_files import Located
from langchain_memu.sources.transcripts.stamps import UnclearDateError, is_date, read_dates

_YEAR_LAST = re.compile(r"(?P<day>\d\d?([/.-])\d\d?\2(?:\d{4}|\d\d))(?P<clock>,? .+)")
_NAMED_OFFSET = re.compile(r" UTC(?=[+-]\d\d:\d\d$)")
_APPLE_EPOCH = datetime(2001, 1, 1, tzinfo=UTC)
_NANOSECONDS_FROM = 1e11
_SET_THE_TIME = 'Put a datetime in each message\'s additional_kwargs["created_at"].'


def is_from_loader(message: object) -> TypeGuard[BaseMessage]:
    """Tell whether a chat loader made a message."""
    return isinstance(message, BaseMessage) and "sender" in message.additional_kwargs


def session_turns(
    entries: Sequence[Located], zone: tzinfo, place: str
) -> tuple[list[Located], list[str]]:
    """Return a session's messages with the usual keys, and a warning of times that are unclear."""
    entries = [(_without_random_id(raw), where) for raw, where in entries]
    stamps = [_stamp(raw.additional_kwargs) if is_from_loader(raw) else None for raw, _ in entries]
    times = _times(stamps, zone, place)
    turns = [
        (_fields(raw, moment) if is_from_loader(raw) else raw, where)
        for (raw, where), moment in zip(entries, times, strict=True)
    ]
    unread = [stamp for stamp, moment in zip(stamps, times, strict=True) if stamp and not moment]
    if not unread:
        return turns, []
    return turns, [
        f"{place} has {len(unread):,} times that cannot be read, such as {shown(unread[0])}. Those "
        f"messages got the time of the one before, or else the call's. {_SET_THE_TIME}"
    ]


def _without_random_id(raw: object) -> object:
    """Newer versions of langchain-core make up an id, which differs each time a chat is loaded."""
    if isinstance(raw, BaseMessage) and "id" not in raw.model_fields_set:
        return raw.model_copy(update={"id": None})
    return raw


def _fields(message: BaseMessage, moment: datetime | None) -> dict[str, Any]:
    extra, content = message.additional_kwargs, message.content
    # Telegram's text is a list of spans wherever it has a link or a style.
    spans = [span.get("text") if isinstance(span, Mapping) else span for span in content]
    if isinstance(content, list) and all(isinstance(span, str) for span in spans):
        content = "".join(map(str, spans))
    return {
        # Loaders put the sender in `role`, and a person may be called "Ai" or "System".
        "role": getattr(message, "role", None) if message.type == "chat" else message.type,
        "content": content,
        # iMessage's sender is the other person, whichever of the two wrote the message.
        "name": "Me" if extra.get("is_from_me") else message.name or extra["sender"],
        "id": message.id,
        "created_at": extra.get("created_at") or moment,
        "metadata": extra.get("metadata", getattr(message, "metadata", None)),
    }


def _stamp(extra: Mapping[str, Any]) -> object:
    """Return a message's time as its loader wrote it. A merged run has that of its first."""
    if extra.get("created_at"):
        return None
    events, stamp = extra.get("events"), extra.get("message_time")
    if "is_from_me" in extra and isinstance(stamp, int):
        # The loader's own conversion is off by this machine's offset from UTC.
        with suppress(OverflowError):
            seconds = stamp / 1e9 if stamp >= _NANOSECONDS_FROM else stamp
            return _APPLE_EPOCH + timedelta(seconds=seconds)
    if isinstance(events, list) and events and isinstance(events[0], Mapping):
        return events[0].get("message_time")
    return stamp


def _times(stamps: Sequence[object], zone: tzinfo, place: str) -> list[datetime | None]:
    plain = [
        _NAMED_OFFSET.sub(" ", " ".join(stamp.split())) if isinstance(stamp, str) else stamp
        for stamp in stamps
    ]
    year_last = {
        n: found
        for n, stamp in enumerate(plain)
        if isinstance(stamp, str) and (found := _YEAR_LAST.fullmatch(stamp))
    }
    try:
        dates = read_dates({n: one["day"] for n, one in year_last.items() if is_date(one["day"])})
    except UnclearDateError as error:
        raise InputError(
            f"{place} does not show whether the day or the month comes first in "
            f"{shown(stamps[error.key])}. {_SET_THE_TIME}"
        ) from None
    for n, found in year_last.items():
        plain[n] = f"{dates[n]}{found['clock']}" if n in dates else None
    return [_time(stamp, zone) for stamp in plain]


def _time(stamp: object, zone: tzinfo) -> datetime | None:
    try:
        return parse_time(stamp, zone, "The time") if stamp else None
    except InputError:
        return None
