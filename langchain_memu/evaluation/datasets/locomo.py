"""Reading LoCoMo: long conversations between two people, with many questions on each."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter

from langchain_memu.domain.errors import InputError
from langchain_memu.domain.times import parse_time
from langchain_memu.evaluation.datasets.samples import (
    Filled,
    QAPair,
    Sample,
    Session,
    Text,
    Turn,
    checked,
    require_unique,
)

_TYPES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "adversarial"}
_NOT_KNOWN = "Not mentioned in the conversation."
_SESSION = re.compile(r"session_(\d{1,9})")
# The labels have slips such as "D:11:26", "D30:05" and several ids in one string.
_TURN_ID = re.compile(r"D:?0*(\d+):0*(\d+)")


class _LocomoMessage(BaseModel):
    speaker: Filled
    dia_id: Filled
    text: Text
    blip_caption: Text | None = None


class _LocomoQuestion(BaseModel):
    question: Filled
    answer: Text | None = None
    evidence: list[Text] | Text | None
    category: int = Field(ge=1, le=5)


class _LocomoRecord(BaseModel):
    sample_id: Filled
    conversation: dict[str, Any]
    qa: list[_LocomoQuestion]


_RECORD = TypeAdapter(_LocomoRecord)
_SESSIONS = TypeAdapter(dict[str, list[_LocomoMessage]])


def read_sample(raw: object, place: str) -> Sample:
    """Read one conversation and its questions. Errors name `place`."""
    record = checked(_RECORD, raw, place)
    sessions = sorted(_sessions(record.conversation, place), key=lambda session: session.date)
    turn_ids = [turn.id for session in sessions for turn in session.messages]
    require_unique(turn_ids, f"{place}: the dia_id")
    return Sample(record.sample_id, sessions, list(_questions(record, set(turn_ids), place)))


def _sessions(conversation: Mapping[str, Any], place: str) -> Iterator[Session]:
    numbers = {key: int(found[1]) for key in conversation if (found := _SESSION.fullmatch(key))}
    if not numbers:
        raise InputError(f"{place}: conversation has no session_1. Correct the record.")
    listed = {key: conversation[key] for key in sorted(numbers, key=numbers.__getitem__)}
    for key, turns in checked(_SESSIONS, listed, f"{place}, conversation").items():
        field = f"{key}_date_time"
        date = _parse_date(conversation.get(field), f"{place}: conversation.{field}")
        yield Session(key, date, [Turn(t.dia_id, _content(t), "user", t.speaker) for t in turns])


def _content(turn: _LocomoMessage) -> str:
    return f"{turn.text} [photo: {turn.blip_caption}]".lstrip() if turn.blip_caption else turn.text


def _parse_date(value: object, what: str) -> datetime:
    try:
        spelled = " ".join(str(value).replace(",", " ").split())
        return datetime.strptime(spelled, "%I:%M %p on %d %B %Y").replace(tzinfo=UTC)
    except ValueError:
        return parse_time(value, UTC, what)


def _questions(record: _LocomoRecord, turn_ids: set[str], place: str) -> Iterator[QAPair]:
    for number, asked in enumerate(record.qa):
        kind, answer = _TYPES[asked.category], (asked.answer or "").strip()
        if not answer and kind != "adversarial":
            raise InputError(f"{place}: qa.{number}.answer is missing. Correct the record.")
        labels = asked.evidence if isinstance(asked.evidence, list) else [asked.evidence or ""]
        evidence = [id_ for label in labels for id_ in _evidence_ids(label, turn_ids)]
        yield QAPair(
            id=f"{record.sample_id}:{number}",
            question=asked.question,
            answer=answer or _NOT_KNOWN,
            question_type=kind,
            evidence=tuple(dict.fromkeys(evidence)),
            unanswerable=kind == "adversarial",
        )


def _evidence_ids(label: str, turn_ids: set[str]) -> list[str]:
    """Return the turns that an evidence label names, leaving out those that do not exist."""
    if label in turn_ids:
        return [label]
    mended = (f"D{session}:{turn}" for session, turn in _TURN_ID.findall(label))
    return [id_ for id_ in mended if id_ in turn_ids]
