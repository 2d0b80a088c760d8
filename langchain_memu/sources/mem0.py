"""Reading mem0's memories, as its library and its platform list them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import time, tzinfo
from typing import Any

from langchain_memu.domain import limits
from langchain_memu.domain.errors import InputError, shown
from langchain_memu.domain.messages import (
    Message,
    created_at,
    own_metadata,
    parse_message,
    parse_name,
    plain_keys,
)
from langchain_memu.domain.requests import Source
from langchain_memu.domain.times import parse_time
from langchain_memu.sources.json_files import Located

_USUAL_KEYS = {"id", "hash", "user_id", "created_at", "metadata"}
_KEPT_AS_METADATA = ("agent_id", "app_id", "run_id")
_USERS_SHOWN = 5


def is_memory(fields: Mapping[str, Any]) -> bool:
    """Tell whether an object is one of mem0's memories."""
    is_chat = bool({"content", "messages"} & fields.keys())
    return "memory" in fields and bool(_USUAL_KEYS & fields.keys()) and not is_chat


def listed_memories(fields: Mapping[str, Any]) -> list[Any] | None:
    """Return the list in `{"results": [...]}` or `{"memories": [...]}`."""
    listed = fields.get("results", fields.get("memories"))
    is_chat = bool({"role", "content", "messages", "mapping"} & fields.keys())
    return listed if isinstance(listed, list) and not is_chat else None


def left_out_of(page: Mapping[str, Any]) -> list[str]:
    """Return warnings of what a list of memories points to but does not hold."""
    warnings = {
        "next": "mem0 listed more pages of memories. Import each page, if you have not.",
        "relations": "mem0's graph relations were not stored, only its memories.",
    }
    return [warning for key, warning in warnings.items() if page.get(key)]


def read_memories(entries: Iterable[Located], zone: tzinfo, warnings: list[str]) -> Source:
    """Return one user's memories as facts. Those of several users are refused."""
    facts, users = list[Message](), dict[str | None, None]()
    for entry, place in entries:
        fields = plain_keys(entry) if isinstance(entry, Mapping) else {}
        if not isinstance(fields.get("memory"), str):
            raise InputError(
                f'{place} is among mem0 memories, but has no text under "memory". Give what '
                "get_all returns, and store conversations in a separate call."
            )
        users[parse_name(fields.get("user_id"), f"{place}'s user_id")] = None
        facts += filter(None, [_fact(fields, zone, place)])
    if len(users) > 1:
        some = ", ".join(map(shown, list(users)[:_USERS_SHOWN]))
        raise InputError(
            f"These mem0 memories have {len(users):,} different user_ids ({some}), and a call "
            "stores for one user. Group them by user_id, and pass each user's list to memorize."
        )
    limits.enforce("memories", len(facts), limits.MESSAGES_PER_CALL, "Send them in several calls.")
    return Source(facts, holds_facts=True, warnings=warnings)


def _fact(fields: Mapping[str, Any], zone: tzinfo, place: str) -> Message | None:
    is_assistants = "assistant" in (fields.get("attributed_to"), fields.get("role"))
    given = {
        "role": "assistant" if is_assistants else "user",
        "content": fields["memory"].strip(),
        "name": fields.get("actor_id"),
        "id": fields.get("id"),
    }
    if (fact := parse_message(given, zone, place)) is None:
        return None
    tags = {key: fields[key] for key in _KEPT_AS_METADATA if fields.get(key)}
    if categories := fields.get("categories"):
        names = categories if isinstance(categories, list) else [categories]
        tags["categories"] = ", ".join(limits.as_text(name, "a category") for name in names)
    # mem0 rewrites a memory in place, so its words date from the last update.
    said_at = created_at(fields, zone, place)
    if updated := fields.get("updated_at"):
        first, said_at = said_at, parse_time(updated, zone, f"{place}'s updated_at")
        tags |= {"created_at": first} if first not in (None, said_at) else {}
    if last_day := fields.get("expiration_date"):
        end = parse_time(last_day, zone, f"{place}'s expiration_date", day_at=time.max)
        fact = replace(fact, expires_at=end)
    return replace(fact, created_at=said_at, metadata={**tags, **own_metadata(fields)})
