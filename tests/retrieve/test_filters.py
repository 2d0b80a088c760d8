"""A filter gives what filtering the whole list by hand gives, with an index and without."""

import operator
import random
from datetime import UTC, datetime, timedelta

import pytest

from langchain_memu import InputError, format_context
from tests.support import ANA, BEN, texts
from tests.support.facts import fact_model

NO_INDEX = {"index_budget_mb": 0}
APOLLO, GEMINI = {"project": "apollo"}, {"project": "gemini"}
IN_APOLLO = {"metadata.project": "apollo"}
START = datetime(2025, 1, 1, tzinfo=UTC)
# The store's own keys, and what looks like an operator, are ordinary metadata.
KEYS = ["project", "user_id", "scope.user_id", "kind", "shelf", "expires", "$or", "项目"]
VALUES = ["apollo", "ben", "item", "", "1", 0, 1, 1.0, 2.5, True, False]
ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
CHOICES = {
    "memory_type": ["message", "passage", "profile", "event"],
    "category": ["goals", "preferences", "knowledge", "none"],
    "speaker": ["user", "assistant", "Mira"],
    "conversation_id": ["c0", "c1", "c2", "c9"],
    "said_at": [(START + timedelta(days=n)).isoformat() for n in range(12)],
}


def stock(service, draw):
    def tags():
        return {key: draw.choice([*VALUES, None]) for key in draw.sample(KEYS, 3)}

    for number in range(12):
        at, user = START + timedelta(days=number), draw.choice([ANA, ANA, BEN])
        said = [
            {"role": "user", "content": f"[thing{number % 4} is {number % 3}]", "metadata": tags()},
            {
                "role": "assistant",
                "content": f"Bees, {number}",
                "name": draw.choice([None, "Mira"]),
            },
        ]
        service.memorize_sync(said, user=user, conversation_id=f"c{number % 3}", at=at)
        service.memorize_sync(
            f"Page {number}", user=user, modality="document", at=at, metadata=tags()
        )
        service.remember_sync(f"Fact {number}", user=user, at=at, metadata=tags())


def any_filter(draw, depth=0):
    if depth < 2 and draw.random() < 0.4:
        parts = [any_filter(draw, depth + 1) for _ in range(draw.randint(1, 3))]
        return {draw.choice(["$and", "$or"]): parts}
    found = {}
    for _ in range(draw.choice([1, 1, 2])):
        field = draw.choice([*CHOICES, *(f"metadata.{key}" for key in KEYS)])
        values = CHOICES.get(field, VALUES)
        name = draw.choice([None, "$eq", "$ne", "$in", "$nin", *ORDERINGS])
        value = draw.choice([v for v in values if name not in ORDERINGS or type(v) is not bool])
        value = draw.sample(values, 2) if name in ("$in", "$nin") else value
        found[field] = {name: value} if name else value
    return found


def by_hand(item, conversations, given):
    def kind(value):
        return float if type(value) is int else type(value)

    def holds(field, name, wanted):
        own = {
            "category": item["categories"],
            "conversation_id": [conversations[item["resource_id"]]],
        }.get(field, [item.get(field, item["metadata"].get(field.removeprefix("metadata.")))])
        wanted = wanted if name in ("$in", "$nin") else [wanted]
        compare = ORDERINGS.get(name, operator.eq)
        found = any(kind(a) is kind(b) and compare(a, b) for a in own for b in wanted)
        return found != (name in ("$ne", "$nin"))

    def meets(field, tests):
        if field in ("$and", "$or"):
            return (all if field == "$and" else any)(by_hand(item, conversations, f) for f in tests)
        tests = tests if isinstance(tests, dict) else {"$eq": tests}
        return all(holds(field, name, wanted) for name, wanted in tests.items())

    return all(meets(field, tests) for field, tests in given.items())


@pytest.mark.parametrize(("seed", "database"), [(0, None), (1, None), (2, NO_INDEX)])
def test_any_filter_gives_what_filtering_the_list_by_hand_gives(make_service, seed, database):
    draw, writer = random.Random(seed), make_service(database_config=database, llm=fact_model())
    stock(writer, draw)
    service = make_service()
    service.store = writer.store
    everything, others = service.list_items(ANA), service.list_items(BEN)
    conversations = {r["id"]: r["conversation_id"] for r in service.list_resources(ANA)}
    conversations = dict.fromkeys(i["resource_id"] for i in everything) | conversations
    said = [item for item in everything if item["memory_type"] in ("message", "passage")]
    sizes = set()
    for _ in range(20 if database else 100):
        given = any_filter(draw)
        wanted = {item["id"] for item in everything if by_hand(item, conversations, given)}
        sizes.add(len(wanted))
        assert {item["id"] for item in service.list_items(ANA, given)} == wanted, given
        context = service.retrieve_sync("bees", ANA, filter=given, item={"top_k": 100})
        found = {item["id"] for item in context["items"]}
        # A fact and its source message are not both returned.
        assert wanted - {i["id"] for i in everything if "thing" in i["summary"]} <= found <= wanted
        going = {item["id"] for item in service.preview_forget(ANA, filter=given)}
        assert wanted <= going
        assert all("thing" in i["summary"] for i in said if i["id"] in going - wanted)
    assert len(sizes) > 5
    service.forget_sync(ANA, filter={"metadata.user_id": {"$ne": "nobody"}})
    assert (service.list_items(ANA), service.list_items(BEN)) == ([], others)


@pytest.mark.parametrize("database", [None, NO_INDEX])
def test_a_filter_applies_before_the_cut_to_the_nearest(make_service, database):
    service = make_service(database_config=database)
    service.memorize_sync([f"Bees make honey {n}" for n in range(350)], user=ANA, metadata=GEMINI)
    service.memorize_sync("The launch is delayed", user=ANA, metadata=APOLLO)
    context = service.retrieve_sync("Bees make honey", ANA, filter=IN_APOLLO)
    assert texts(context["items"]) == ["The launch is delayed"]


@pytest.mark.parametrize("database", [None, NO_INDEX])
@pytest.mark.parametrize("budget", [None, 500])
def test_what_is_filtered_out_is_in_no_layer(make_service, database, budget):
    service = make_service(llm=fact_model(), database_config=database)
    for text, tags in [("I am allergic. [code is SECRET]", GEMINI), ("[launch is May]", APOLLO)]:
        service.memorize_sync(text, user=ANA, conversation_id="c", metadata=tags)
    service.remember_sync("SECRET too", user=ANA, metadata=GEMINI, pinned=True)
    service.consolidate_sync(ANA)
    assert "Written: code is SECRET" in str(service.list_categories(ANA))
    options = {"route_intention": False, "sufficiency_check": False, "budget_tokens": budget}
    context = service.retrieve_sync("code launch", ANA, filter=IN_APOLLO, **options)
    assert "launch is May" in format_context(context)
    listed = [service.list_categories(ANA, IN_APOLLO), service.list_resources(ANA, IN_APOLLO)]
    assert "SECRET" not in str([context, listed])


def test_a_date_stands_for_its_whole_day_in_the_zone_of_the_service(make_service):
    service = make_service(timezone="Asia/Shanghai")
    for at in ["2025-03-01T23:59", "2025-03-02T00:00", "2025-03-02T23:59", "2025-03-03T00:00"]:
        service.memorize_sync(at, user=ANA, at=at)
    counts = {
        name: len(service.list_items(ANA, {"said_at": {name: "2025-03-02"}}))
        for name in ["$eq", "$ne", *ORDERINGS]
    }
    assert counts == {"$eq": 2, "$ne": 2, "$gt": 1, "$gte": 3, "$lt": 1, "$lte": 3}


def test_a_filter_sees_later_writes_and_is_paged(service):
    for number in range(6):
        service.memorize_sync(f"Note {number}", user=ANA, metadata={"n": number})
        assert len(service.list_items(ANA, {"metadata.n": {"$gte": 0}})) == number + 1
    assert texts(service.list_items(ANA, {"metadata.n": {"$gt": 1}}, 2, 1)) == ["Note 3", "Note 4"]


def test_a_retriever_takes_a_filter(service):
    for tags in (APOLLO, GEMINI):
        service.memorize_sync(f"Launch {tags['project']}", user=ANA, metadata=tags)
    (document,) = service.as_retriever(ANA).invoke("launch", filter=IN_APOLLO)
    assert document.metadata["metadata"] == APOLLO


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"user_id": "ben"}, "user_id"),
        ({"project": "apollo"}, "project"),
        ({"scope.user_id": "ben"}, "scope.user_id"),
        ({"$not": {"speaker": "user"}}, r"\$not"),
        ({"speaker": {"$like": "u%"}}, r"\$like"),
        ({"speaker": {}}, "speaker"),
        ({"speaker": None}, "speaker"),
        ({"speaker": ["user"]}, r"speaker.*\$in"),
        ({"speaker": {"$nin": []}}, "speaker"),
        ({"speaker": {"$in": "user"}}, "speaker"),
        ({"metadata.": 1}, "metadata key"),
        ({"metadata.a": {"b": 1}}, "metadata.a"),
        ({"metadata.a": {"$gt": True}}, "metadata.a"),
        ({"metadata.a": float("nan")}, "metadata.a"),
        ({"metadata.a": 10**5000}, "metadata.a"),
        ({"memory_type": "fact"}, "memory_type"),
        ({"said_at": {"$lt": "last week"}}, "said_at"),
        ({"$and": []}, r"\$and"),
        ({"$or": [{}]}, r"\$or"),
        ({"$or": [{"speaker": "user"}] * 2000}, "conditions"),
        ("speaker = 'user'", "filter"),
        ([], "filter"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_filter_is_named_and_removes_nothing(service, given, named):
    service.memorize_sync("Bees", user=ANA)
    for call in (service.list_items, service.forget_sync, service.preview_forget):
        with pytest.raises(InputError, match=named):
            call(ANA, filter=given)
    with pytest.raises(InputError, match=named):
        service.retrieve_sync("bees", ANA, filter=given)
    assert len(service.list_items(ANA)) == 1


def test_an_empty_filter_reads_everything_and_forgets_nothing(service):
    service.memorize_sync("Bees", user=ANA)
    with pytest.raises(InputError, match="filter is empty"):
        service.forget_sync(ANA, filter={})
    assert texts(service.list_items(ANA, {})) == ["Bees"]
