"""Metadata, filters, expiry, shared scopes and redaction over HTTP."""

import json

import pytest

from langchain_memu import MemuStore, format_context
from tests.server.support import PREFIX, post
from tests.support import ANA, BEN, texts
from tests.support.facts import fact_model

HANDBOOK = {"user_id": "handbook"}
APOLLO = {"metadata.project": "apollo"}


@pytest.fixture
def client(service, client_of):
    client = client_of(service)
    for text, project in [("Bees", "apollo"), ("Wasps", "zeus"), ("Hornets", "apollo")]:
        post(client, "/memorize", messages=text, user=ANA, metadata={"project": project})
    return client


def post_text(client, route, body):
    return client.post(PREFIX + route, content=body, headers={"Content-Type": "application/json"})


def test_metadata_keeps_its_types_and_a_messages_own_is_laid_over_it(client):
    tags = {"n": 1, "x": 1.0, "flag": True, "zip": "1", "none": None}
    message = {"role": "user", "content": "Tea", "metadata": {"n": 2, "deep": {"a": 1}}}
    stored = post(client, "/memorize", messages=[message], user=BEN, metadata=tags)
    assert repr(stored["items"][0]["metadata"]) == repr(tags | {"n": 2})
    assert "'deep'" in stored["warnings"][0]
    fact = post(client, "/remember", text="Likes tea", user=BEN, metadata=tags)
    assert repr(fact["metadata"]) == repr(tags)
    assert post(client, "/remember", text="Likes jam", user=BEN, metadata=None)["metadata"] == {}


@pytest.mark.parametrize(("route", "field"), [("/memorize", "messages"), ("/remember", "text")])
def test_writes_take_an_expiry_and_refuse_bad_metadata_by_key(client, route, field):
    body = {field: "Tea", "user": BEN}
    too_many = {f"k{n}": n for n in range(33)}
    for tags in ({"k32": {"a": 1}}, {"k32": [1]}, {"k32": "x" * 1001}, {"k32": 2**64}, too_many):
        assert "'k32'" in post(client, route, 422, **body, metadata=tags)["detail"]
    not_finite = post_text(client, route, json.dumps(body | {"metadata": {"k": float("nan")}}))
    assert (not_finite.status_code, "'k'" in not_finite.text) == (422, True)
    assert "metadata" in post(client, route, 422, **body, metadata="x")["detail"]
    assert "expires_at" in post(client, route, 422, **body, expires_at="soon")["detail"]
    assert post(client, "/list", where=BEN)["total"] == 0

    post(client, route, **body, expires_at="2026-01-01")
    assert post(client, "/list", where=BEN)["results"][0]["expires_at"].startswith("2026-01-01")


def test_a_filter_narrows_retrieve_and_each_layer_with_its_total(service, client):
    found = post(client, "/retrieve", queries="Wasps and bees", where=ANA, filter=APOLLO)
    assert "Bees" in texts(found) and "Wasps" not in found["block"]
    for layer in ("items", "categories", "resources"):
        whole = getattr(service, f"list_{layer}")(ANA, APOLLO)
        page = post(client, "/list", where=ANA, layer=layer, filter=APOLLO, limit=1)
        assert page == {"results": whole[:1], "total": len(whole)}
        assert post(client, "/list", where=ANA, layer=layer, filter={"speaker": "x"})["total"] == 0
    assert [post(client, "/list", where=ANA, filter=f)["total"] for f in (None, {})] == [3, 3]


@pytest.mark.parametrize("route", ["/retrieve", "/list", "/forget", "/forget/preview"])
def test_a_bad_filter_is_refused_by_key(client, route):
    body = {"where": ANA} | ({"queries": "Bees"} if route == "/retrieve" else {})
    for given, named in [
        ('{"user_id": "ben"}', "user_id"),
        ('{"metadata.n": {"$like": 1}}', "$like"),
        ('{"metadata.n": NaN}', "metadata.n"),
        ('{"said_at": {"$lt": "soon"}}', "said_at"),
        ('{"$or": []}', "$or"),
        ('{"\\ud83d": 1}', "filter"),
        ("[]", "filter"),
        ('{"$and": [' * 200 + "{}" + "]}" * 200, "nesting"),
    ]:
        response = post_text(client, route, f'{json.dumps(body)[:-1]}, "filter": {given}}}')
        assert (response.status_code, named in response.json()["detail"]) == (422, True), given
    assert post(client, "/list", where=ANA)["total"] == 3


@pytest.mark.parametrize("route", ["/forget", "/forget/preview"])
def test_an_empty_or_null_filter_never_means_everything(client, route):
    for given in (None, {}, "", False, {"$and": [{}]}):
        post(client, route, 422, where=ANA, filter=given)
    post(client, route, 422, where=ANA, ids=None, filter=APOLLO)
    assert post(client, "/forget", where=ANA, ids=[], filter=APOLLO) == {"removed": 0}
    assert post(client, "/list", where=ANA)["total"] == 3


def test_a_preview_is_paged_and_tells_what_forget_removes(service, client):
    page = post(client, "/forget/preview", where=ANA, filter=APOLLO, offset=1)
    assert page == {"results": service.preview_forget(ANA, filter=APOLLO)[1:], "total": 2}
    assert post(client, "/forget/preview", where=ANA)["total"] == 3
    assert "limit" in post(client, "/forget", 422, where=ANA, limit=1)["detail"]
    assert post(client, "/forget", where=ANA, filter=APOLLO) == {"removed": 2}
    assert texts(service.list_items(ANA)) == ["Wasps"]


def test_history_and_a_preview_show_the_fact_that_was_superseded(make_service, client_of):
    client = client_of(service := make_service(llm=fact_model()))
    service.memorize_sync("[home is Porto]", user=ANA, at="2024-01-01")
    service.memorize_sync("[home is Oslo]", user=ANA, at="2025-01-01")
    *_, fact = post(client, "/forget/preview", where=ANA, filter={"said_at": "2025-01-01"})[
        "results"
    ]
    assert texts(fact["restores"]) == ["home is Porto"]
    versions = post(client, "/history", where=ANA, id=fact["id"])
    assert versions == {"results": service.history(fact["id"], ANA), "total": 2}
    assert post(client, "/history", where=BEN, id=fact["id"]) == {"results": [], "total": 0}


def test_shared_items_are_labelled_in_the_reply_and_its_block(client):
    post(client, "/memorize", messages="Bees need a permit.", user=HANDBOOK, modality="document")
    request = {"queries": "Bees", "where": ANA}
    for options in ({}, {"budget_tokens": 300}):
        found = post(client, "/retrieve", **request, **options, shared=[HANDBOOK])
        assert [i["scope"] for i in found["items"] if i.get("shared")] == [HANDBOOK]
        assert found["block"] == format_context(found) and "shared from handbook" in found["block"]
    assert "permit" not in repr(post(client, "/retrieve", **request, shared=None))
    assert post(client, "/retrieve", queries="Bees", where=BEN)["block"] == ""


@pytest.mark.parametrize(
    "scope",
    [{}, "ALL_SCOPES", None, {"agent_id": "a"}, {"org": 1}, {"user_id__in": list(range(101))}],
)
def test_shared_takes_no_scope_that_where_refuses(client, scope):
    post(client, "/retrieve", 422, queries="Bees", where=scope)
    assert (
        "shared"
        in post(client, "/retrieve", 422, queries="Bees", where=BEN, shared=[scope])["detail"]
    )


def test_only_retrieve_takes_shared(client):
    for route in ("/list", "/forget", "/forget/preview"):
        assert "shared" in post(client, route, 422, where=BEN, shared=[ANA])["detail"]


def test_store_entries_are_recalled_on_request(service, client):
    MemuStore(service, owner=1).put(("memories", "ben"), "k", {"content": "Ben plays the oboe"})
    request = {"queries": "Who plays the oboe?", "where": BEN}
    assert post(client, "/retrieve", **request)["items"] == []
    assert "oboe" in post(client, "/retrieve", **request, store_entries=True)["block"]


def test_owners_are_paged_and_not_served_to_another_machine(service, client, client_of):
    service.remember_sync("Likes tea", user=BEN)
    assert post(client, "/owners") == {"results": ["ana", "ben"], "total": 2}
    assert post(client, "/owners", offset=1, limit=1) == {"results": ["ben"], "total": 2}
    post(client_of(service, client=("192.0.2.1", 1)), "/owners", 403)


def test_what_redaction_drops_is_null_and_its_failure_stores_nothing(make_service, client_of):
    client = client_of(make_service(redact={"Drop": None, "Fine": "Fine"}.__getitem__))
    assert post(client, "/remember", text="Drop", user=ANA) is None
    assert post(client, "/conversations", query="Fine", response="Drop", **ANA) == {
        "memory_id": None
    }
    assert (
        "4111" not in post(client, "/memorize", 500, messages=["Fine", "4111"], user=ANA)["detail"]
    )
    assert post(client, "/owners")["total"] == 0


def test_openapi_describes_the_fields(client):
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    forget, retrieve = (schemas[name]["properties"] for name in ("Forget", "Retrieve"))
    assert (forget["filter"]["type"], forget["filter"]["minProperties"]) == ("object", 1)
    shared, _ = retrieve["shared"]["anyOf"]
    assert (shared["items"]["$ref"], shared["maxItems"]) == (retrieve["where"]["$ref"], 16)
    assert schemas["Memorize"]["properties"]["metadata"]["anyOf"][0]["maxProperties"] == 32
    assert "block" in schemas["Context"]["required"]
