"""The conversations that ranking is fitted and measured on."""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from langchain_memu import MemoryService
from langchain_memu.evaluation import QAPair, Sample, Session, Turn, load_dataset

DATA = Path(__file__).with_name("data")


def locomo(path: str | None) -> list[Sample]:
    """LoCoMo, with the questions that have an answer and usable evidence."""
    return [
        Sample(s.id, s.sessions, [q for q in s.qa_pairs if q.evidence and not q.unanswerable])
        for s in load_dataset("locomo", path)
    ]


def chats(language: str) -> list[Sample]:
    """The assistant chats in "en" or "zh"."""
    return [_chat(path) for path in sorted(DATA.glob(f"{language}-*.json"))]


def unrelated_queries() -> list[str]:
    """Queries that no conversation answers."""
    return json.loads((DATA / "unrelated.json").read_bytes())


def asked_at(sample: Sample) -> datetime:
    """When a sample's questions are asked."""
    return sample.asked_at or sample.sessions[-1].date


def pieces(sample: Sample, *, by_turn: bool = False) -> Iterator[Session]:
    """Yield a sample's sessions, whole or a turn at a time."""
    for session in sample.sessions:
        for turns in [[turn] for turn in session.messages] if by_turn else [session.messages]:
            yield replace(session, messages=turns)


def memorize(service: MemoryService, sample: Sample, *, by_turn: bool = False) -> None:
    """Store a sample under its id, a session or a turn at a time."""
    for session in pieces(sample, by_turn=by_turn):
        memorize_session(service, sample.id, session)


def memorize_session(service: MemoryService, user: str, session: Session) -> None:
    """Store messages in the conversation that their session names."""
    messages = [
        {"id": turn.id, "role": turn.role, "name": turn.speaker, "content": turn.content}
        for turn in session.messages
    ]
    service.memorize_sync(
        messages, user={"user_id": user}, conversation_id=session.id, at=session.date
    )


def _chat(path: Path) -> Sample:
    def time(text: str) -> datetime:
        return datetime.fromisoformat(text).replace(tzinfo=UTC)

    data = json.loads(path.read_bytes())
    sessions = [
        Session(str(n), time(c["at"]), [Turn(id, text, role) for id, role, text in c["messages"]])
        for n, c in enumerate(data["conversations"])
    ]
    questions = [
        QAPair(str(n), text, "", kind, evidence)
        for n, (text, evidence, kind) in enumerate(data["questions"])
    ]
    return Sample(path.stem, sessions, questions, time(data["now"]))
