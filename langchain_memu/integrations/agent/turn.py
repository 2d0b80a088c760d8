"""An agent's turn: what the user sent in a run, and the answer that they received.

The thread cannot say what those are, since other middleware summarises it, and adds notices and
messages of its own. So they are noted as they happen, in state that is checkpointed with the thread
and therefore follows it through interrupts and forks.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import takewhile
from typing import Any, Literal, Self

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from langchain_memu.domain.limits import MESSAGE_CHARS
from langchain_memu.forget.echoes import Fingerprint
from langchain_memu.integrations.forgetting import forgotten_in, without_echoes
from langchain_memu.integrations.turns import ThreadTurn, as_json, forget_calls, role_of, spoken

Ending = Literal["none", "reply", "tool", "structured"]
"""What the model's last step left as the answer. `none` if it failed or only called tools."""


@dataclass(frozen=True)
class AgentTurn:
    """The current turn of a thread. In the agent's state it is plain JSON."""

    after: str | None = None
    """The id of the thread's last user message before this turn."""
    seen: str | None = None
    """The id of its last user message so far, which may be a tool's or one that was blocked."""
    input_ids: list[str | None] = field(default_factory=list)
    """The user messages that the run began with."""
    asked: list[dict[str, Any]] = field(default_factory=list)
    """Those messages as the model last got them, since they may be summarised away."""
    owner: str | None = None
    """A hash of the user for whom the model was called. `None` until it has been."""
    steps: list[str | None] = field(default_factory=list)
    """The ids of the model's messages that called tools."""
    ending: Ending = "none"
    forgets: int = 0
    """How many times the model called the tool that forgets."""
    is_over: bool = False
    since: str | None = None
    """The checkpoint up to which this branch of the thread had been stored before this turn."""
    unanswered: list[dict[str, Any]] = field(default_factory=list)
    """The messages of turns that were interrupted and never resumed, each with its `owner`."""
    forgotten: list[Fingerprint] = field(default_factory=list)
    """Of all that was forgotten in the thread."""

    @classmethod
    def of(cls, saved: dict[str, Any] | None) -> Self:
        """Read the state, which in a thread from an older release has only `after` and `last`."""
        known = dict(saved or {})
        return cls(**{"seen": known.pop("last", None)} | known)

    def saved(self) -> dict[str, Any]:
        """Return the state."""
        return asdict(self)

    def begun(self, thread: Sequence[BaseMessage], checkpoint: str | None) -> "AgentTurn":
        """Start a run. One that brings no new user message goes on with the last turn."""
        if not (new := _user_ids(thread, after=self.seen)):
            return replace(self, is_over=False, ending="none")
        interrupted = self.asked if self.steps and not self.forgets else []
        return AgentTurn(
            after=self.seen,
            seen=new[-1],
            input_ids=new,
            since=self.since or checkpoint,
            unanswered=[*self.unanswered, *(one | {"owner": self.owner} for one in interrupted)],
            forgotten=self.forgotten,
        )

    def sent(self, thread: Sequence[BaseMessage]) -> "AgentTurn":
        """Note the user's messages as they are now, which is after any redaction or edit."""
        present, ids = {message.id: message for message in thread}, self.input_ids
        if not self.owner and present.keys().isdisjoint(ids):
            ids = _user_ids(thread, after=self.after)  # They were replaced at a checkpoint.
        known = {one["id"]: one for one in self.asked} | {
            m.id: _noted(m) for m in map(present.get, ids) if m
        }
        asked = [known[one] for one in ids if one in known]
        return replace(self, input_ids=ids, asked=asked, seen=_last_user_id(thread) or self.seen)

    def stepped(
        self, thread: Sequence[BaseMessage], result: Sequence[BaseMessage], ending: Ending
    ) -> "AgentTurn":
        """Note what the model returned."""
        forgets = len(forget_calls(result))
        found = forgotten_in([*thread, *result]) if forgets else []
        return replace(
            self,
            steps=[*self.steps, *(m.id for m in result if getattr(m, "tool_calls", None))],
            ending=ending,
            forgets=self.forgets + forgets,
            forgotten=[*self.forgotten, *(one for one in found if one not in self.forgotten)],
        )

    def ended(self, thread: Sequence[BaseMessage], checkpoint: str | None) -> "AgentTurn":
        """Close the turn, and drop its text."""
        seen = _last_user_id(thread) or self.seen
        return replace(self, seen=seen, asked=[], is_over=True, unanswered=[], since=checkpoint)

    @property
    def questions(self) -> list[BaseMessage]:
        """What the user said."""
        return ThreadTurn([], [HumanMessage(**one) for one in self.asked]).asked

    @property
    def said_by_user(self) -> list[BaseMessage]:
        """The questions, after what the same user said in turns that they broke off."""
        own = [one for one in self.unanswered if one["owner"] == self.owner]
        earlier = [{key: one[key] for key in one if key != "owner"} for one in own]
        return replace(self, asked=earlier + self.asked).questions

    def earlier(self, thread: Sequence[BaseMessage]) -> list[BaseMessage]:
        """Return what is left of the conversation before this turn."""
        own = {*self.input_ids, *self.steps}
        return list(takewhile(lambda message: message.id not in own, thread))

    def replies(self, thread: Sequence[BaseMessage], structured: object) -> list[BaseMessage]:
        """Return what the model said as it called tools, and the answer as it now stands."""
        said = [message for message in thread if message.id in self.steps]
        results = list(takewhile(lambda message: message.type == "tool", reversed(thread)))[::-1]
        if self.ending == "reply" and thread and _is_reply(thread[-1]):
            said.append(thread[-1])  # It may be a guardrail's, in place of the model's or after it.
        elif self.ending == "structured" and results:
            said.append(AIMessage(as_json(structured), id=results[-1].id))
        elif self.ending == "tool":
            whole = (m for m in results if getattr(m, "status", None) != "error")
            said += [AIMessage(m.text[:MESSAGE_CHARS], id=m.id) for m in whole]
        return without_echoes(spoken(said), [*self.forgotten, *forgotten_in(thread)])


def _noted(message: BaseMessage) -> dict[str, Any]:
    """Return what is stored of a user's message, as the arguments of a `HumanMessage`."""
    metadata = message.additional_kwargs.get("metadata", getattr(message, "metadata", None))
    extra = {} if metadata is None else {"additional_kwargs": {"metadata": metadata}}
    return {"id": message.id, "name": message.name, "content": str(message.text), **extra}


def _is_reply(message: BaseMessage) -> bool:
    return role_of(message) == "assistant" and not getattr(message, "tool_calls", None)


def _user_ids(thread: Sequence[BaseMessage], *, after: str | None) -> list[str | None]:
    """Return the ids of the thread's last user messages, if they came after that one."""
    messages = ThreadTurn.last_of(list(thread)).after(after).messages
    return [message.id for message in messages if role_of(message) == "user"]


def _last_user_id(thread: Sequence[BaseMessage]) -> str | None:
    return next((message.id for message in reversed(thread) if role_of(message) == "user"), None)
