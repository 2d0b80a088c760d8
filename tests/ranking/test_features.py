"""What is read from an item when it is written never changes what a read returns."""

import json
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

import pytest

from langchain_memu import format_context
from langchain_memu.domain.records import Item
from langchain_memu.ranking import features

ANA = {"user_id": "ana"}
LIVES = sorted((Path(__file__).parents[2] / "benchmarks/data/lives").glob("*.json"))
NOW = datetime(2025, 6, 2, 23, 30, tzinfo=UTC)
SAID = [
    "I am allergic to peanuts. Anyway, what is the capital of Peru?",
    "From now on, always answer in metric units.",
    "My dentist appointment is tomorrow, with Doctor Okafor.",
    "I have three cats.",
    "我对海鲜过敏。下周五要去上海出差。",
]
QUERIES = [
    "What should I cook?",
    "What do I have tomorrow?",
    "How many cats?",
    "Which dentist?",
]


def answers(service):
    found = []
    for query in QUERIES:
        for options in ({}, {"budget_tokens": 300}):
            context = service.retrieve_sync(query, ANA, explain=True, **options)
            found += [context["items"], context["categories"], format_context(context)]
    return found


@pytest.fixture
def reopened(make_service, tmp_path):
    with make_service(path=tmp_path, clock=lambda: NOW) as writer:
        writer.memorize_sync(SAID, user=ANA)
        writer.remember_sync("Ana lives in Porto.", user=ANA)

    def answers_after_opening(**settings):
        with make_service(path=tmp_path, clock=lambda: NOW, **settings) as service:
            return answers(service)

    return answers_after_opening


@pytest.mark.parametrize("zone", ["UTC", "Asia/Shanghai"])
def test_features_of_another_version_give_the_same_answers(reopened, monkeypatch, zone):
    from_stored = reopened(timezone=zone)
    monkeypatch.setattr(features, "VERSION", features.VERSION + 1)
    assert reopened(timezone=zone) == from_stored


def test_a_reopened_store_reads_no_text_again(reopened, monkeypatch):
    expected = reopened()
    for name in ("read_statement", "item_dates"):
        monkeypatch.setattr(features, name, None)
    for name in list(features.DETAILS):
        monkeypatch.setitem(features.DETAILS, name, None)
    assert reopened() == expected


def test_an_edited_item_does_not_keep_the_features_of_its_old_text(service):
    (item,) = service.memorize_sync("I am allergic to peanuts.", user=ANA)["items"]
    service.update_item(item["id"], ANA, summary="Thanks!")
    assert service.profile(ANA) == []


def test_a_fact_that_is_given_another_type_does_not_keep_the_features_of_its_old_one(service):
    for memory_type in ("profile", "instruction"):
        service.remember_sync("Answer briefly", user=ANA, memory_type=memory_type)
    assert [entry["kind"] for entry in service.profile(ANA)] == ["instruction"]


@pytest.mark.parametrize("at", ["0002-01-01", "9998-12-31"])
def test_dates_beyond_the_calendar_do_not_fail_a_write(service, at):
    said = ["It was 50 years ago, last May.", "In 90 years, next week.", "十年前，三年后"]
    assert len(service.memorize_sync(said, user=ANA, at=at)["items"]) == 3


def test_the_version_was_raised_with_the_rules():
    read = sha256()
    for life in LIVES:
        for thread in json.loads(life.read_bytes())["threads"]:
            for turn in thread["turns"]:
                item = Item(
                    id="",
                    scope={},
                    memory_type="message",
                    role="user",
                    text=turn["user"],
                    said_at=NOW,
                    resource_id="",
                    position=0,
                    categories={},
                )
                _, flags, dates, _, parts = features.encode(item, NOW.toordinal()).split(";")
                labelled = [[s, e, p.index(max(p)), *rest] for s, e, p, *rest in json.loads(parts)]
                read.update(
                    json.dumps([flags[:-1], dates, sorted(labelled)], sort_keys=True).encode()
                )
    assert (features.VERSION, read.hexdigest()[:12]) == (1, "efdb4b9d20ea")
