"""Months of one person's chats, then requests with the phrases that a good answer needs."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.corpora import DATA
from langchain_memu import MemoryService

TYPES = ("rule", "implicit", "current", "list", "time", "broad", "lookup")
QUIET_DAYS = 21


@dataclass(frozen=True)
class Thread:
    at: datetime
    messages: list[dict]
    """Each has a role and content. One of a life's own user messages also has its labels."""


@dataclass(frozen=True)
class Life:
    name: str
    language: str
    now: datetime
    threads: list[Thread]
    requests: list[dict]

    @property
    def user(self) -> dict[str, str]:
        return {"user_id": self.name}

    def store_in(self, service: MemoryService) -> None:
        for number, thread in enumerate(self.threads):
            messages = [(message["role"], message["content"]) for message in thread.messages]
            service.memorize_sync(
                messages, user=self.user, conversation_id=str(number), at=thread.at
            )


def load(prefeval: str | None) -> list[Life]:
    """Every life. Given PrefEval, the English ones are padded with its filler chats."""
    filler = _filler(Path(prefeval)) if prefeval else []
    paths = sorted((DATA / "lives").glob("life-*.json"), key=lambda path: int(path.stem[5:]))
    return [_life(path, filler) for path in paths]


def _life(path: Path, filler: list[list[dict]]) -> Life:
    data = json.loads(path.read_bytes())
    now = _time(data["now"])
    threads = [
        Thread(
            _time(thread["at"]),
            [
                message
                for turn in thread["turns"]
                for message in (
                    {**turn, "role": "user", "content": turn["user"]},
                    {"role": "assistant", "content": turn["assistant"]},
                )
            ],
        )
        for thread in data["threads"]
    ]
    if data["language"] == "en":
        start, busy = threads[0].at, {thread.at.date() for thread in threads}
        days = (start + timedelta(n) for n in range((now - start).days - QUIET_DAYS))
        free = [day for day in days if day.date() not in busy]
        threads += [Thread(free[n * len(free) // len(filler)], m) for n, m in enumerate(filler)]
    threads.sort(key=lambda thread: thread.at)
    return Life(path.stem, data["language"], now, threads, data["requests"])


def _filler(path: Path) -> list[list[dict]]:
    """The first PrefEval user's chats, without the messages that state a preference."""
    data = json.loads(path.read_bytes())
    user = data["users"][0]
    evidence = {one for question in user["questions"] for one in question["evidence"]}
    return [
        [m for n, m in enumerate(data["sessions"][visit["session"]]) if f"{at}:{n}" not in evidence]
        for at, visit in enumerate(user["timeline"])
    ]


def _time(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
