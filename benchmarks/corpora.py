"""The conversations that ranking is fitted and measured on."""

import json
import os
from argparse import ArgumentParser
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


def requests(language: str, kind: str) -> list[Sample]:
    """The same chats, with requests of the kind "task" or "long" in place of their questions."""
    listed = json.loads((DATA / "requests.json").read_bytes())
    return [
        replace(chat, qa_pairs=[q for q in _questions(listed[chat.id]) if q.question_type == kind])
        for chat in chats(language)
    ]


def pooled(name: str, path: Path) -> list[Sample]:
    """Users who share one pool of sessions. `data/README.md` has the format."""
    data = json.loads(Path(path).read_bytes())
    samples = [_pooled_user(user, data["sessions"]) for user in data["users"]]
    return [replace(sample, id=f"{name}-{sample.id}") for sample in samples]


def data_sets(
    locomo: list[Sample], prefeval: Path | None, longmemeval: Path | None
) -> dict[str, list[Sample]]:
    """Every set by name. Sets over the same history share its sample id."""
    outside = {"PrefEval": prefeval, "LongMemEval": longmemeval}
    sets = {"LoCoMo": locomo} | {name: pooled(name, path) for name, path in outside.items() if path}
    for code, language in (("en", "English"), ("zh", "Chinese")):
        sets[f"{language} chats"] = chats(code)
        sets[f"{language} tasks"] = requests(code, "task")
        sets[f"{language} long"] = requests(code, "long")
    return sets


def add_options(parser: ArgumentParser) -> None:
    """Add the options that say where the outside data is."""
    parser.add_argument(
        "--locomo",
        default=os.environ.get("LOCOMO_FILE"),
        help="a file in LoCoMo's format; default: $LOCOMO_FILE, or else the publisher's",
    )
    for name in ("PrefEval", "LongMemEval"):
        variable = f"{name.upper()}_FILE"
        parser.add_argument(
            f"--{name.lower()}",
            type=Path,
            default=os.environ.get(variable),
            help=f"{name} in the pooled format; default: ${variable}, or else it is left out",
        )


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


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def _questions(rows: list[list]) -> list[QAPair]:
    return [
        QAPair(str(n), text, "", kind, evidence) for n, (text, evidence, kind) in enumerate(rows)
    ]


def _chat(path: Path) -> Sample:
    data = json.loads(path.read_bytes())
    sessions = [
        Session(str(n), _time(c["at"]), [Turn(id, text, role) for id, role, text in c["messages"]])
        for n, c in enumerate(data["conversations"])
    ]
    return Sample(path.stem, sessions, _questions(data["questions"]), _time(data["now"]))


def _pooled_user(user: dict, pool: list[list[dict]]) -> Sample:
    sessions = []
    for place, entry in enumerate(user["timeline"]):
        turns = [
            Turn(f"{place}:{n}", message["content"], message["role"])
            for n, message in enumerate(pool[entry["session"]])
            if message["content"].strip()
        ]
        sessions.append(Session(str(place), _time(entry["at"]), turns))
    asked = [q for q in user["questions"] if q["evidence"]]
    questions = _questions([[q["query"], q["evidence"], q["type"]] for q in asked])
    # Some of LongMemEval's evidence is dated hours after its question, and `as_of` would hide it.
    times = [_time(q["at"]) for q in asked if "at" in q] + [session.date for session in sessions]
    return Sample(str(user["id"]), sessions, questions, max(times))
