"""Random writes, edits and deletions, checked against a plain list of messages."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count, takewhile

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from langchain_memu import MemoryService
from langchain_memu.testing import HashingEmbeddings
from tests.support.facts import everything, fact_model, facts

USERS = [{"user_id": "a"}, {"user_id": "b"}]
WRITERS = [*USERS, USERS[0] | {"session_id": "s"}, USERS[0] | {"agent_id": "x"}]
SUBJECTS = st.sampled_from(["home", "pet"])


@dataclass
class Said:
    scope: dict
    id: str
    token: str
    at: datetime
    subject: str | None
    value: str
    item_id: str = ""

    @property
    def text(self):
        return f"[{self.subject} is {self.value} {self.token}]" if self.subject else self.token

    def inside(self, where):
        return where.items() <= self.scope.items()


class Memory(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.service = MemoryService(llm=fact_model(), embeddings=HashingEmbeddings(64))
        self.said, self.gone, self.numbers = [], [], count()

    def teardown(self):
        self.service.close()

    def send(self, said):
        message = {"role": "user", "id": said.id, "content": said.text, "created_at": said.at}
        return self.service.memorize_sync(message, user=said.scope, conversation_id="c")

    @rule(
        scope=st.sampled_from(WRITERS),
        subject=st.none() | SUBJECTS,
        value=st.sampled_from("uvw"),
        day=st.integers(0, 5),
    )
    def memorize(self, scope, subject, value, day):
        n = next(self.numbers)
        at = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=day, seconds=n)
        # A value that was never said before, or the current one: a model is shown no others.
        current = self.current(scope).get(subject)
        value = current[-1].value if current and value == "u" else f"{value}{n}"
        said = Said(scope, str(n), f"zq{n}zq", at, subject, value)
        said.item_id = self.send(said)["items"][0]["id"]
        self.said.append(said)

    @precondition(lambda self: self.said)
    @rule(data=st.data())
    def update(self, data):
        said = data.draw(st.sampled_from(self.said))
        self.gone.append(Said(**vars(said)))
        said.token, said.subject = f"zq{next(self.numbers)}zq", None
        self.service.update_item(said.item_id, said.scope, summary=said.text)

    @precondition(lambda self: self.said)
    @rule(data=st.data(), where=st.sampled_from(WRITERS), by_id=st.booleans())
    def forget(self, data, where, by_id):
        chosen = [data.draw(st.sampled_from(self.said))] if by_id else self.said
        doomed = [said for said in chosen if said.inside(where)]
        removed = self.service.forget_sync(where, [chosen[0].item_id] if by_id else None)
        assert removed == sum(1 + bool(said.subject) for said in doomed)
        self.said = [said for said in self.said if said not in doomed]
        self.gone += doomed

    @precondition(lambda self: self.gone)
    @rule(data=st.data())
    def resend_what_is_gone(self, data):
        gone = data.draw(st.sampled_from(self.gone))
        if gone.text == self.first_text(gone):
            assert self.send(gone)["items"] == []

    def first_text(self, gone):
        return next(old.text for old in self.gone if old.id == gone.id)

    def current(self, scope):
        """For each subject of a user and agent, the last run of messages with one value."""
        runs = {}
        for subject in ("home", "pet"):
            mentions = [
                said
                for said in sorted(self.said, key=lambda said: said.at, reverse=True)
                if said.subject == subject
                and all(said.scope.get(key) == scope.get(key) for key in ("user_id", "agent_id"))
            ]
            runs[subject] = list(
                takewhile(lambda said, t=mentions: said.value == t[0].value, mentions)
            )[::-1]
        return runs

    @invariant()
    def each_scope_shows_its_own_and_nothing_else(self):
        for where in WRITERS:
            items, seen = self.service.list_items(where), everything(self.service, where)
            inside = [said for said in self.said if said.inside(where)]
            messages = {item["summary"] for item in items if item["memory_type"] == "message"}
            assert messages == {said.text for said in inside}
            assert not [s for s in self.said + self.gone if s not in inside and s.token in seen]

    @invariant()
    def the_latest_facts_are_current(self):
        for scope in (USERS[1], WRITERS[3]):
            runs = [run for run in self.current(scope).values() if run]
            found = facts(self.service.list_items(scope))
            assert {(fact["summary"], fact["reinforcement_count"]) for fact in found} == {
                (run[0].text[1:-1], len(run)) for run in runs
            }


pytestmark = pytest.mark.slow
TestMemory = Memory.TestCase
TestMemory.settings = settings(max_examples=12, stateful_step_count=20)
