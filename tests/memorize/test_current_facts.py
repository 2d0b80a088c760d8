"""Which of two conflicting facts is current, and what `history` keeps."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.documents import Document

from langchain_memu import MemoryService
from langchain_memu.testing import HashingEmbeddings
from tests.support import ANA, BEN, texts
from tests.support.facts import current, everything, fact_model, facts

AGAINST_ALL = {"decisions": [{"id": "n1", "conflicts_with": ["k1"]}]}


def stating(told):
    """Extracts from each message the fact that `told` has for it."""

    def extract(call):
        read = (m for m in call.data["messages"] if "id" in m)
        return {"facts": [{"type": "profile", "sources": m["id"], **told[m["text"]]} for m in read]}

    return extract


@pytest.mark.parametrize(
    ("message", "fact", "when", "more", "wins"),
    [
        (
            "I start at Nordlicht on 5 May",
            "User starts at Nordlicht",
            "on 5 May",
            {"type": "event"},
            True,
        ),
        ("I will move to York in August", "User will move to York", "in August", {}, True),
        ("No, I've lived in York since 2020", "User lives in York", "since 2020", {}, True),
        ("No, I've lived in York since 2020", "User lives in York", "2020", {}, True),
        ("I have lived in York for five years", "User lives in York", "for five years", {}, True),
        ("I started at Nordlicht in January", "User started at Nordlicht", "in January", {}, True),
        ("I moved to York in 2020", "User lives in York", "in 2020", {"ongoing": True}, True),
        ("I agreed a new rent of 2000 euros", "User's rent is 2000 euros", "2000", {}, True),
        ("不对，我从2020年起就住在杭州", "用户住在杭州", "2020年", {}, True),
        ("我自從2020年以來都住在台中", "用戶住在台中", "2020年", {}, True),
        ("Typo, I came to York in 1990", "User came to York", "in 1990", {}, True),
        ("I lived in Rome in 2015", "User lived in Rome", "in 2015", {}, False),
        ("Since you ask, I lived in Rome in 2015", "User lived in Rome", "in 2015", {}, False),
        ("I started at Acme in 2010 and left soon", "User started at Acme", "in 2010", {}, False),
        ("I began at Acme in 2010", "User began at Acme", "in 2010", {"ongoing": False}, False),
        ("我2015年住在北京", "用户住在北京", "2015年", {}, False),
    ],
)
@pytest.mark.parametrize("is_in_order", [True, False])
def test_the_later_statement_holds_unless_its_time_was_over(
    make_service, message, fact, when, more, wins, is_in_order
):
    told = {
        "I live in Leeds": {"text": "User lives in Leeds"},
        message: {"text": fact, "when": when, **more},
    }
    service = make_service(llm=fact_model(extract=stating(told), reconcile=AGAINST_ALL))
    said = [("I live in Leeds", "2025-03-01"), (message, "2025-04-10")]
    for text, at in said if is_in_order else reversed(said):
        service.memorize_sync(text, user=ANA, at=at)
    assert current(service) == [fact if wins else "User lives in Leeds"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("2025-06-11T01:00+09:00", "2025-06-10T20:00-01:00"),
        ("2025-06-11T00:30Z", "2025-06-11T01:30Z"),
    ],
)
def test_time_zones_do_not_reverse_the_order(make_service, first, second):
    told = {
        "I live in Leeds": {"text": "User lives in Leeds"},
        "I moved to York today": {"text": "User moved to York", "when": "today"},
    }
    llm = fact_model(extract=stating(told), reconcile=AGAINST_ALL)
    service = make_service(llm=llm, timezone="America/Chicago")
    for text, at in zip(told, (first, second), strict=True):
        service.memorize_sync(text, user=ANA, at=at)
    assert current(service) == ["User moved to York"]


@dataclass(frozen=True)
class Statement:
    town: str
    said_at: datetime
    kind: str
    day: date

    @property
    def text(self):
        return {
            "plain": f"My home is {self.town}",
            "start": f"My home has been {self.town} since {self.day}",
            "plan": f"My home will be {self.town} on {self.day}",
            "past": f"My home was {self.town} on {self.day}",
        }[self.kind]

    def was_over_before(self, other):
        return self.kind == "past" and self.day < other.said_at.date()

    def beats(self, other):
        if self.was_over_before(other) and other.was_over_before(self):
            return (self.day, self.said_at) > (other.day, other.said_at)
        if self.said_at > other.said_at:
            return not self.was_over_before(other)
        return other.was_over_before(self)


@st.composite
def statements(draw):
    hours = draw(st.lists(st.integers(0, 24 * 12), min_size=2, max_size=5, unique=True))
    drawn = []
    for number, hour in enumerate(hours):
        said_at = datetime(2025, 3, 1, tzinfo=UTC) + timedelta(hours=hour)
        kind = draw(st.sampled_from(["plain", "start", "plan", "past"]))
        days = draw(st.integers(1, 9)) * (1 if kind == "plan" else -1)
        drawn.append(Statement(f"town{number}", said_at, kind, said_at.date() + timedelta(days)))
    return drawn


@settings(max_examples=40)
@given(statements(), st.randoms())
def test_any_order_of_arrival_agrees_with_a_plain_model_of_the_rule(said, random):
    told = {
        one.text: {
            "text": f"home is {one.town}",
            "when": "".join(re.findall(r"[\d-]{10}", one.text)),
        }
        for one in said
    }
    llm = fact_model(extract=stating(told))
    with MemoryService(llm=llm, embeddings=HashingEmbeddings(32)) as service:
        for one in random.sample(said, len(said)):
            service.memorize_sync(one.text, user=ANA, at=one.said_at)
        (winner,) = (one for one in said if all(one.beats(o) for o in said if o is not one))
        assert current(service) == [f"home is {winner.town}"]
        (fact,) = facts(service.list_items(ANA))
        assert len(service.history(fact["id"], ANA)) == len(said)


@pytest.mark.parametrize("order", list(permutations([(2020, "Oslo"), (2022, "Bergen")])))
def test_of_two_reports_of_the_past_the_later_time_holds(make_service, order):
    told = {
        f"My home was {town} in {year}": {"text": f"home is {town}", "when": f"in {year}"}
        for year, town in order
    }
    service = make_service(llm=fact_model(extract=stating(told)))
    for month, text in enumerate(told, 1):
        service.memorize_sync(text, user=ANA, at=datetime(2025, month, 1, tzinfo=UTC))
    assert current(service) == ["home is Bergen"]


def test_reconciliation_sees_when_each_fact_was_said_and_its_date(make_service):
    told = {
        "I have lived in York since 2020": {"text": "User lives in York", "when": "since 2020"},
        "I lived in Rome in 2015": {"text": "User lived in Rome", "when": "in 2015"},
    }
    llm = fact_model(extract=stating(told))
    service = make_service(llm=llm)
    for text, at in zip(told, ("2025-01-05", "2025-02-06"), strict=True):
        service.memorize_sync(text, user=ANA, at=at)
    (data,) = (call.data for call in llm.calls if call.task == "reconcile")
    assert [(fact["said_on"], fact["date"]) for fact in data["known"] + data["new"]] == [
        ("2025-01-05", "2020-01-01 onwards"),
        ("2025-02-06", "2015-01-01 to 2015-12-31"),
    ]


@pytest.mark.parametrize("which", [0, 1], ids=["message", "fact"])
def test_an_edit_leaves_the_earlier_text_in_history_until_it_is_forgotten(with_model, which):
    service, _ = with_model()
    item = service.memorize_sync("[pet is Zorro]", user=ANA, at="2025-01-01")["items"][which]
    for text in ("pet is Yuki", "pet is Yuki", "pet is Xena"):
        service.update_item(item["id"], ANA, summary=text)
    first, second, now = history = service.history(item["id"], ANA)
    assert texts(history) == [item["summary"], "pet is Yuki", "pet is Xena"]
    assert [(v["outdated"], v["superseded_at"]) for v in (second, now)] == [
        (True, "2025-06-15"),
        (False, None),
    ]
    assert service.history(first["id"], ANA) == history
    assert service.history(first["id"], BEN) == []
    assert "Yuki" not in str(
        [service.list_items(ANA), service.retrieve_sync("pet Yuki", ANA)["items"]]
    )

    assert service.forget_sync(BEN, [second["id"]]) == 0
    assert service.forget_sync(ANA, [second["id"]]) == 1
    assert texts(service.history(item["id"], ANA)) == [item["summary"], "pet is Xena"]
    service.forget_sync(ANA, [item["id"]])
    assert service.history(first["id"], ANA) == []
    assert "Zorro" not in everything(service, ANA)


def test_an_edited_fact_keeps_its_place_among_the_facts_that_it_replaced(with_model):
    service, _ = with_model()
    for at, town in (("2024-01-01", "Porto"), ("2024-06-01", "Olso")):
        fact = service.memorize_sync(f"[home is {town}]", user=ANA, at=at)["items"][-1]
    service.update_item(fact["id"], ANA, summary="home is Oslo")
    assert texts(service.history(fact["id"], ANA)) == [
        f"home is {town}" for town in ("Porto", "Olso", "Oslo")
    ]


def test_earlier_texts_survive_a_backup_and_take_their_echoes_when_forgotten(
    make_service, tmp_path
):
    service, copy = make_service(), make_service()
    turn = ["My locker code is 48213", ("assistant", "Noted, 48213.")]
    said = service.memorize_sync(turn, user=ANA)["items"][0]
    service.update_item(said["id"], ANA, summary="I have a locker")
    service.export(tmp_path / "backup", ANA)
    copy.restore(tmp_path / "backup")
    assert texts(copy.history(said["id"], ANA)) == [turn[0], "I have a locker"]
    copy.forget_sync(ANA, [said["id"]])
    assert copy.list_items(ANA) == []


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_a_document_supersedes_a_document_and_never_the_user(make_service, order):
    service = make_service(llm=fact_model())
    sources = [
        ("Mind this [allergy is peanuts]", "2025-01-01"),
        ([Document("A page says [allergy is none]")], "2025-02-01"),
        ([Document("Another says [allergy is eggs]")], "2025-03-01"),
    ]
    for said, at in map(sources.__getitem__, order):
        service.memorize_sync(said, user=ANA, at=at)
    assert current(service) == ["allergy is peanuts", "allergy is eggs"]
    assert texts(service.profile(ANA)) == ["allergy is peanuts"]
    service.memorize_sync("Tested again [allergy is soy]", user=ANA, at="2025-04-01")
    assert current(service) == ["allergy is soy"]


def test_a_document_that_repeats_an_old_fact_does_not_end_the_users_new_one(make_service):
    service = make_service(llm=fact_model())
    service.memorize_sync("I rent [home is Lisbon]", user=ANA, at="2025-01-01")
    service.memorize_sync("We moved [home is Porto]", user=ANA, at="2025-02-01")
    service.memorize_sync([Document("An old CV [home is Lisbon]")], user=ANA, at="2025-03-01")
    assert texts(service.profile(ANA)) == ["home is Porto"]
