"""Reading LongMemEval: one question on each long history of a user and an assistant."""

import re
from collections import Counter
from datetime import UTC, datetime
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, TypeAdapter

from langchain_memu.domain.errors import InputError
from langchain_memu.domain.messages import ROLES, Role
from langchain_memu.domain.times import parse_time
from langchain_memu.evaluation.datasets.samples import (
    Filled,
    QAPair,
    Sample,
    Session,
    Text,
    Turn,
    checked,
)

_WEEKDAY = re.compile(r"\(\w+\)")


class _LongMemEvalMessage(BaseModel):
    role: Annotated[Role, BeforeValidator(lambda role: ROLES.get(str(role).strip().lower()))]
    content: Text
    has_answer: bool | None = None


class _LongMemEvalRecord(BaseModel):
    question_id: Filled
    question_type: Filled
    question: Filled
    answer: Filled
    question_date: Filled
    haystack_session_ids: list[Filled]
    haystack_dates: list[Filled]
    haystack_sessions: list[list[_LongMemEvalMessage]]


_RECORD = TypeAdapter(_LongMemEvalRecord)


def read_sample(raw: object, place: str) -> Sample:
    """Read one question and its history. Errors name `place`."""
    record = checked(_RECORD, raw, place)
    for field in ("haystack_session_ids", "haystack_dates"):
        if (count := len(getattr(record, field))) != len(record.haystack_sessions):
            raise InputError(
                f"{place}: {field} has {count} entries, and haystack_sessions has "
                f"{len(record.haystack_sessions)}. Give one for each session."
            )
    sessions, evidence = [], []
    for number, id_ in enumerate(_unique_ids(record.haystack_session_ids)):
        said = record.haystack_sessions[number]
        turns = [Turn(f"{id_}:{n}", turn.content, turn.role) for n, turn in enumerate(said, 1)]
        evidence += [turn.id for turn, given in zip(turns, said, strict=True) if given.has_answer]
        date = _parse_date(record.haystack_dates[number], f"{place}: haystack_dates.{number}")
        sessions.append(Session(id_, date, turns))
    question = QAPair(
        id=record.question_id,
        question=record.question,
        answer=record.answer,
        question_type=record.question_type,
        evidence=tuple(evidence),
        unanswerable=record.question_id.endswith("_abs"),
    )
    return Sample(
        id=record.question_id,
        sessions=sorted(sessions, key=lambda session: session.date),
        qa_pairs=[question],
        asked_at=_parse_date(record.question_date, f"{place}: question_date"),
    )


def _unique_ids(ids: list[str]) -> list[str]:
    """Number the repeats of an id, since a history may use one filler session twice."""
    seen: Counter[str] = Counter()
    distinct = []
    for id_ in ids:
        seen[id_] += 1
        distinct.append(id_ if seen[id_] == 1 else f"{id_}#{seen[id_]}")
    return distinct


def _parse_date(text: str, what: str) -> datetime:
    return parse_time(" ".join(_WEEKDAY.sub(" ", text).split()), UTC, what)
