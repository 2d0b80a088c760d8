"""What a data set is read into."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from langchain_memu.domain.messages import Role


@dataclass(frozen=True, slots=True)
class Turn:
    """One message. Its `id` is unique in its sample, and `speaker` is a person's name."""

    id: str
    content: str
    role: Role = "user"
    speaker: str | None = None


@dataclass(frozen=True, slots=True)
class Session:
    """One sitting of a conversation. Its `id` is unique in its sample."""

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
