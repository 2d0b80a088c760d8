"""Working out when a fact happened. This is done here, because models are poor at calendars."""

import re
from datetime import datetime, tzinfo

from langchain_memu.ranking.dates import Period, periods


def period_of(
    *, fact: str, when: str | None, message: str, said_at: datetime, zone: tzinfo, is_event: bool
) -> Period | None:
    """Return the days that a fact refers to. `when` is the model's copy of the message's words."""
    said_on = said_at.date()
    words = re.sub(r"(?<=\d)T.*", "", when or "")
    if found := periods(words, said_on) or periods(f"in {words}", said_on):
        return found[0]
    in_message = periods(message, said_on) if is_event else []
    return in_message[0] if len(in_message) == 1 else None
