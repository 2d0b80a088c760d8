from datetime import UTC, datetime

import pytest

from tests.support import ANA, texts
from tests.support.facts import fact_model

QUIET = {"route_intention": False, "sufficiency_check": False}
# The query, and then each message with its fact and the fact's time. The first lies ahead.
CASES = [
    ("any birthdays soon?",
     ("Mia's birthday is on 20 June", "Mia has a birthday", "on 20 June"),
     ("Tom's birthday was on 2 June", "Tom had a birthday", "on 2 June"),
     ("My birthday is on 5 December", "User has a birthday", "on 5 December")),
    ("what's coming up next week?",
     ("I have a concert on 18 June", "User has a concert", "on 18 June"),
     ("I had a concert last week", "User had a concert", "last week")),
    ("what do I have on Friday?",
     ("I have a check-up on 20 June", "User has a check-up", "on 20 June"),
     ("I had a check-up on Friday", "User had a check-up", "on Friday")),
    ("Do I have any upcoming trips?",
     ("Yesterday I booked a trip to Oslo for 3 September", "User has a trip", "3 September"),
     ("I took a trip to Rome in May", "User took a trip to Rome", "in May")),
    ("最近有什么安排",
     ("我下周三要去体检", "用户要去体检", "下周三"),
     ("我上周三安排了体检", "用户安排了体检", "上周三")),
    ("下週有什麼安排",
     ("我6月18日要去體檢", "用戶要去體檢", "6月18日"),
     ("我上週三去了體檢", "用戶去了體檢", "上週三")),
]  # fmt: skip


@pytest.mark.parametrize("with_facts", [False, True])
@pytest.mark.parametrize("case", CASES, ids=[case[0] for case in CASES])
def test_what_lies_ahead_ranks_above_its_like_in_the_past(
    make_service, local_model, case, with_facts
):
    query, *said = case
    replies = [
        {"facts": [{"text": fact, "type": "event", "sources": ["1"], "when": when}]}
        for _, fact, when in said
    ]
    llm = fact_model(extract=replies, reconcile={"decisions": []}) if with_facts else None
    service = make_service(embeddings=local_model, llm=llm, retrieve_config=QUIET)
    for message, _, _ in said:
        service.memorize_sync(message, user=ANA, at="2025-06-14")
    assert texts(service.retrieve_sync(query, ANA))[0] in said[0]


def test_a_birthday_comes_round_every_year(service):
    service.memorize_sync("Mia's birthday is on 20 June", user=ANA, at="2022-01-10")
    service.memorize_sync("Tom's birthday is on 2 June", user=ANA, at="2025-05-10")
    service.memorize_sync("My birthday party is on 21 June", user=ANA, at="2024-06-10")
    assert "Mia" in texts(service.retrieve_sync("Any birthdays soon?", ANA))[0]


def test_a_task_for_tomorrow_does_not_lower_what_is_past(service):
    service.memorize_sync("I gave up meat last year", user=ANA)
    (item,) = service.retrieve_sync("What should I cook tomorrow?", ANA, explain=True)["items"]
    assert "speaks_of_date" not in item["signals"]


@pytest.mark.parametrize("as_of", [None, "2025-06-11", "2025-06-12T02:00Z"])
def test_messages_stamped_in_utc_are_matched_by_the_services_day(make_service, as_of):
    service = make_service(
        timezone="America/Chicago", clock=lambda: datetime(2025, 6, 12, 2, tzinfo=UTC)
    )
    service.memorize_sync("I cooked soup today", user=ANA, at="2025-06-11T01:30Z")
    service.memorize_sync("I cooked rice today", user=ANA, at="2025-06-11T18:00Z")
    service.memorize_sync("I cooked eggs today", user=ANA, at="2025-06-10T01:30Z")
    found = service.retrieve_sync("What did I cook yesterday?", ANA, as_of=as_of, explain=True)
    dated = [i["summary"] for i in found["items"] if "speaks_of_date" in i["signals"]]
    assert set(dated) == {"I cooked soup today"}


def test_a_detail_of_a_coming_event_may_have_been_told_of_in_the_past(service):
    answer = "Yesterday Ana said the dress code for the gala is black tie"
    service.memorize_sync([answer, "I have a check-up on Friday"], user=ANA)
    found = service.retrieve_sync("What is the dress code for the gala on Friday?", ANA)
    assert texts(found)[0] == answer
