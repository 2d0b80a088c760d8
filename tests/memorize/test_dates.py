from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import ANA, texts
from tests.support.facts import fact_model, facts

QUIET = {"route_intention": False, "sufficiency_check": False}
WEDNESDAY = "2025-03-12"


def reply(text, when, kind="event"):
    return {"facts": [{"text": text, "type": kind, "sources": ["1"], "when": when}]}


@pytest.fixture
def date_of(make_service):
    """Stores a message with the model's one fact, and returns the fact's date."""
    script = {}
    llm = fact_model(extract=lambda call: script["reply"], reconcile={"decisions": []})
    service = make_service(llm=llm)

    def run(message, when, fact=None, kind="event", at=WEDNESDAY):
        script["reply"] = reply(fact or message, when, kind)
        user = {"user_id": str(script.setdefault("calls", 0))}
        script["calls"] += 1
        (stored,) = facts(service.memorize_sync(message, user=user, at=at)["items"])
        return stored["happened_at"]

    return run


def check(date_of, rows):
    assert [(*row[:-1], date_of(*row[:-1])) for row in rows] == rows


def test_a_plan_lies_ahead_and_a_report_behind(date_of):
    check(date_of, [
        ("I will have a check-up on 20 March", "on 20 March", "2025-03-20"),
        ("I will have a check-up on Friday", "on Friday", "2025-03-14"),
        ("I will have a check-up in April", "April", "2025-04-01"),
        ("I had a check-up on 20 March", "20 March", "2024-03-20"),
        ("I had a check-up on Friday", "Friday", "2025-03-07"),
        ("I have a check-up on Friday", None, "2025-03-14"),
        ("I start at Nordlicht on 5 May", "5 May", "User works at Nordlicht", "profile",
         "2025-05-05"),
        ("I booked a flight yesterday for 20 March", "20 March", "User booked a flight",
         "2025-03-20"),
        ("I booked a flight yesterday for 20 March", "yesterday", "2025-03-11"),
        ("I swam on Friday and I will run on Friday", "on Friday", "User swam", "2025-03-07"),
        ("I swam on Friday and I will run on Friday", "on Friday", "User will run", "2025-03-14"),
        ("I had the flu from 10 to 14 February", None, "2025-02-10"),
        ("We postponed the party to June", "June", "2025-06-01"),
        ("My birthday is on 5 March", "5 March", None, "profile", "2026-03-05"),
        ("我周五体检", "周五", "2025-03-14"),
        ("我週五做了體檢", "週五", "2025-03-07"),
        ("我上週五做了體檢", "上周五", "2025-03-07"),
        ("我20号要体检", "20号", "2025-03-20"),
    ])  # fmt: skip


def test_the_facts_tense_decides_where_the_message_has_none(date_of):
    check(date_of, [
        ("Dentist on Friday", "on Friday", "User will see the dentist", "2025-03-14"),
        ("Dentist on Friday", "on Friday", "User saw the dentist", "2025-03-07"),
        ("I decided to move in June", "in June", "User will move", "2025-06-01"),
    ])  # fmt: skip


def test_a_date_in_doubt_is_not_stored(date_of):
    check(date_of, [
        ("Dentist on Friday", "on Friday", None),
        ("I decided to move in June", "in June", None),
        ("I booked a flight on 20 March", "on 20 March", None),
        ("I got a job starting 5 May", "5 May", None),
        ("I paid the rent for July", "July", None),
        ("The invoice is dated 10 March", "10 March", None),
        ("I swim on Fridays", "on Friday", None),
        ("I work Monday to Friday", "Monday to Friday", None, "behavior", None),
        ("我每周五游泳", "周五", None),
        ("I was born on 5 May", "5 May", None),
        ("I ran yesterday and I swim tomorrow", None, None),
    ])  # fmt: skip


def test_a_time_that_the_message_does_not_bear_out_gives_no_date(date_of):
    check(date_of, [
        ("I agreed a new rent of 2000 euros", "2000", None),
        ("I agreed a new rent of 2000 euros", None, None),
        ("I agreed a new rent of 2000", "in 2000", None),
        ("I wrote it in 2020 words", "in 2020", None),
        ("我的房租是2000元", "2000", None),
        ("他给我2000年薪", "2000年", None),
        ("I saw the dentist", "yesterday", None),
        ("I saw the dentist", "2025-03-11", None),
        ("I saw the dentist yesterday", "2025-01-05", None),
        ("I read USA Today", "today", None),
        ("April called me", "April", None),
        ("如今天气变暖了", "今天", None),
    ])  # fmt: skip


def test_a_date_that_the_model_reworded_or_worked_out_is_checked_against_the_message(date_of):
    check(date_of, [
        ("I moved to York in 2020", "2020", "2020-01-01"),
        ("I moved last week", "2025-03-05", "2025-03-05"),
        ("I will fly on 20 March", "March 20th", "2025-03-20"),
        ("I will fly on 20 March", "2024-03-20", "2025-03-20"),
        ("Dentist on Friday", "2025-03-14", "2025-03-14"),
        ("I moved on 01/02/2024", "2024-02-01", "2024-02-01"),
        ("I fly the day after tomorrow", "tomorrow", "2025-03-14"),
        ("I'm away from 10 to 14 April", "14 April", "2025-04-10"),
    ])  # fmt: skip


def test_a_plan_is_never_before_the_day_it_was_said_nor_a_report_after(date_of):
    @given(
        st.dates(date(1990, 1, 1), date(2090, 1, 1)),
        st.sampled_from(["on Friday", "on 20 March", "on the 31st", "this Monday", "on 1 January"]),
    )
    def holds(day, when):
        assert date_of(f"I will fly {when}", when, at=day) >= day.isoformat()
        assert date_of(f"I flew {when}", when, at=day) <= day.isoformat()

    holds()


def test_an_amount_does_not_make_the_newer_fact_the_older(make_service):
    replies = [reply("rent is 1800", None, "profile"), reply("rent is 2000", "2000", "profile")]
    service = make_service(llm=fact_model(extract=replies))
    service.memorize_sync("My rent is 1800 euros", user=ANA, at="2024-01-10")
    service.memorize_sync("I agreed a new rent of 2000 euros", user=ANA, at=WEDNESDAY)
    assert [(f["summary"], f["happened_at"]) for f in facts(service.list_items(ANA))] == [
        ("rent is 2000", None)
    ]


@pytest.mark.parametrize("when", ["between 10 April and 14 April", "10–14 April", "4月10日到14日"])
def test_a_span_covers_its_middle(make_service, when):
    service = make_service(
        llm=fact_model(extract=reply("User will be in Rome", when)), retrieve_config=QUIET
    )
    service.memorize_sync(f"I will be in Rome {when}", user=ANA, at=WEDNESDAY)

    def date_signal(day):
        found = service.retrieve_sync(f"Where am I on {day}?", ANA, as_of=WEDNESDAY, explain=True)
        return found["items"][0]["signals"].get("speaks_of_date", 0)

    assert [date_signal(f"{day} April") > 0 for day in (9, 12, 15)] == [False, True, False]


@pytest.mark.parametrize(
    ("at", "day"), [("2025-06-11T01:30:00+00:00", "10"), ("2025-06-11T01:30:00+08:00", "11")]
)
def test_today_is_in_the_services_zone_unless_the_stamp_names_another(make_service, at, day):
    llm = fact_model(extract=reply("User ran", "today"))
    service = make_service(llm=llm, timezone="America/Chicago")
    (fact,) = facts(service.memorize_sync("I ran today", user=ANA, at=at)["items"])
    assert (fact["happened_at"], fact["said_at"]) == (f"2025-06-{day}", at)


@pytest.mark.parametrize(
    "day",
    ["2024-03-01", "1 March 2024", "Fri, March 1st, 2024", "1-Mar-2024", "2024年3月1日", "20240301",
     " 2024/3/1 ", date(2024, 3, 1)],
)  # fmt: skip
def test_as_of_a_day_in_any_spelling_is_the_end_of_that_day(service, day):
    service.memorize_sync("tea at night", user=ANA, at="2024-03-01T23:59:59")
    service.memorize_sync("tea next day", user=ANA, at="2024-03-02")
    assert texts(service.retrieve_sync("tea", ANA, as_of=day)) == ["tea at night"]
    assert texts(service.retrieve_sync("tea", ANA, as_of="1 March 2024 00:00")) == []


@pytest.mark.parametrize("day", [date(2025, 3, 9), date(2025, 11, 2)])
def test_as_of_a_day_when_the_clocks_change_ends_at_its_midnight(make_service, day):
    service = make_service(timezone="America/Chicago")
    service.memorize_sync("tea at night", user=ANA, at=f"{day}T23:30")
    service.memorize_sync("tea next day", user=ANA, at=f"{day + timedelta(1)}T00:30")
    assert texts(service.retrieve_sync("tea", ANA, as_of=day)) == ["tea at night"]
