"""What a data set is read into, and the checks on its fields."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, TypeAdapter

from langchain_memu.domain.errors import InputError, validating
from langchain_memu.domain.messages import Role
from langchain_memu.domain.text import well_formed

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Turn:
    """One message. Its `id` is unique in its sample, and `speaker` is a person's name."""

    id: str
    content: str
    role: Role = "user"
    speaker: str | None = None


@dataclass(frozen=True, slots=True)
class Session:
    """The messages exchanged on one occasion. Its `id` is unique in its sample."""

    id: str
    date: datetime
    messages: Sequence[Turn]


@dataclass(frozen=True, slots=True)
class QAPair:
    """A question and its reference answer."""

    id: str
    question: str
    answer: str
    question_type: str = "general"
    evidence: Sequence[str] = ()
    """The ids of the turns that hold the answer."""
    unanswerable: bool = False
    """Whether the right reply is to decline."""


@dataclass(frozen=True, slots=True)
class Sample:
    """One history, oldest session first, and the questions to ask about it.

    Example:
        session = Session("s1", datetime(2024, 3, 1, tzinfo=UTC), [Turn("t1", "I keep bees.")])
        Sample("ana", [session], [QAPair("q1", "What do I keep?", "bees", evidence=["t1"])])
    """

    id: str
    sessions: Sequence[Session]
    qa_pairs: Sequence[QAPair]
    asked_at: datetime | None = None
    """When the questions are asked, if the data set says."""

    def turns(self) -> Iterator[tuple[Turn, Session]]:
        """Yield every message with its session, in order."""
        return ((turn, session) for session in self.sessions for turn in session.messages)


def check_samples(given: Iterable[Sample]) -> list[Sample]:
    """Return the samples as a list, after checking that sample and question ids are unique."""
    samples = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(sample, Sample) for sample in samples):
        raise InputError("samples must be a list of Sample, such as load_dataset returns.")
    require_unique((sample.id for sample in samples), "The sample id")
    for sample in samples:
        require_unique((qa.id for qa in sample.qa_pairs), f"In {sample.id}, the question id")
    return samples


def _number_as_text(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{value} is not a value")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if type(value) in (int, float) else value


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is blank")
    return text.strip()


Text = Annotated[str, BeforeValidator(_number_as_text), AfterValidator(well_formed)]
"""Text, or a number as text."""

Filled = Annotated[Text, AfterValidator(_not_blank)]
"""Text that is not blank."""


def checked(kind: TypeAdapter[T], value: object, place: str) -> T:
    """Read `value` as `kind`, or raise an `InputError` that names `place` and the field."""
    with validating(InputError, place, "Correct the record."):
        return kind.validate_python(value)


def require_unique(ids: Iterable[str], what: str) -> None:
    """Raise `InputError` if an id occurs twice."""
    for id_, count in Counter(ids).items():
        if count > 1:
            raise InputError(f"{what} {id_!r:.60} occurs {count} times. Give each its own.")
