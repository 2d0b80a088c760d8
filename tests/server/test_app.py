import asyncio
import threading

import httpx
import pytest
from pydantic import BaseModel

from langchain_memu import UserConfig
from langchain_memu.server import create_app
from langchain_memu.testing import HashingEmbeddings, ScriptedChatModel
from tests.server.support import PREFIX, post
from tests.support import ANA, BEN, texts

SECRET = "at /srv/internal (rack 4)"
EMBEDDING = {
    "/conversations": {"query": "Q", "response": "A", **ANA},
    "/conversations/smart-filter": {"query": "Q", **ANA},
    "/memorize": {"messages": "I like coffee.", "user": ANA},
    "/remember": {"text": "I like tea.", "user": ANA},
    "/retrieve": {"queries": "What do I like?", "where": ANA},
}
CALLS = EMBEDDING | {
    "/conversations/x/review": {"quality_score": 1, **ANA},
    "/conversations/list": ANA,
    "/list": {"where": ANA},
    "/profile": {"where": ANA},
    "/update": {"where": ANA, "id": "x", "pinned": True},
    "/forget": {"where": ANA},
    "/forget/preview": {"where": ANA},
    "/history": {"where": ANA, "id": "x"},
    "/owners": {},
}


def fail(*_, **__):
    raise RuntimeError(SECRET)


def test_the_scope_fields_are_those_that_the_service_declares(make_service, client_of):
    class Tenant(BaseModel):
        org_id: int
        user_id: str | None = None

    client = client_of(make_service(user_config=UserConfig(model=Tenant)))
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert list(schemas["User"]["properties"]) == ["org_id", "user_id"]

    post(client, "/memorize", messages="I like tea.", user={"org_id": 1, **ANA})
    post(client, "/conversations", 201, query="Q", response="A", scope={"org_id": 1}, **ANA)
    assert post(client, "/list", where={"org_id__in": [1, 2]})["total"] == 1
    assert post(client, "/conversations/list", scope={"org_id": 1}, **ANA)["total"] == 1
    assert post(client, "/conversations/list", scope={"org_id": 2}, **ANA)["total"] == 0
    assert "org_id" in post(client, "/list", 422, where=ANA)["detail"]
    assert "agent_id" in post(client, "/list", 422, where={"org_id": 1, "agent_id": "a"})["detail"]


def test_options_left_out_keep_the_services_settings(make_service, client_of):
    service = make_service(retrieve_config={"item": {"top_k": 1}})
    service.memorize_sync(["I like tea.", "I like green tea."], user=ANA)
    found = post(
        client_of(service), "/retrieve", queries="tea", where=ANA, item={"ranking": "salience"}
    )
    assert len(found["items"]) == 1


def test_the_profile_is_listed_in_pages_and_only_for_its_user(service, client_of):
    client = client_of(service)
    service.remember_sync("Use metric units", user=ANA, memory_type="instruction")
    service.remember_sync("Be brief", user=ANA, memory_type="instruction", pinned=True)
    assert post(client, "/profile", where=ANA) == {"results": service.profile(ANA), "total": 2}
    assert texts(post(client, "/profile", where=ANA, limit=1)["results"]) == ["Be brief"]
    assert post(client, "/profile", where=BEN) == {"results": [], "total": 0}
    assert "user_id" in post(client, "/profile", 422, where={})["detail"]


def test_a_budget_brings_the_profile_unless_it_is_declined(service, client_of):
    client, request = client_of(service), {"queries": "Book me a restaurant", "where": ANA}
    service.remember_sync("Be brief", user=ANA, memory_type="instruction")
    [entry] = post(client, "/retrieve", **request, budget_tokens=200)["profile"]
    assert (entry["kind"], entry["quote"]) == ("instruction", "Be brief")
    assert post(client, "/retrieve", **request)["profile"] == []
    assert post(client, "/retrieve", **request, budget_tokens=200, profile=False)["profile"] == []
    for wrong in (-1, 32_001, "200", True):
        refusal = post(client, "/retrieve", 422, **request, budget_tokens=wrong)
        assert "budget_tokens" in refusal["detail"]


def test_top_k_caps_a_budget_only_if_the_client_sets_it(service, client_of):
    def count(**options):
        request = {
            "queries": "honey harvest",
            "where": ANA,
            "budget_tokens": 2000,
            "profile": False,
        }
        return len(post(client_of(service), "/retrieve", **request, **options)["items"])

    harvests = [f"Hive {n} gave {n + 20} kilos of honey at the harvest." for n in range(30)]
    service.memorize_sync(harvests, user=ANA)
    assert count() == count(item={"enabled": True}) > 10
    assert count(item={"top_k": 2}) == 2


@pytest.mark.parametrize("route", CALLS)
def test_a_failed_store_is_a_503(service, client_of, route, caplog):
    client = client_of(service)
    service.close()
    assert "closed" not in post(client, route, 503, **CALLS[route])["detail"]
    assert "closed" in caplog.text
    assert client.get("/health").status_code == 503


@pytest.mark.parametrize("route", EMBEDDING)
def test_a_failed_embedder_is_a_502_without_its_cause(make_service, client_of, route, caplog):
    service = make_service(embeddings=(embeddings := HashingEmbeddings()))
    service.memorize_sync("I like tea.", user=ANA)
    embeddings.embed_query = fail
    assert "internal" not in post(client_of(service), route, 502, **CALLS[route])["detail"]
    assert SECRET in caplog.text


def test_an_unforeseen_error_is_a_500_without_its_cause(make_service, client_of):
    reply = post(client_of(make_service(clock=fail)), "/memorize", 500, **CALLS["/memorize"])
    assert "internal" not in reply["detail"]


def test_a_failed_chat_model_is_a_warning_without_its_cause(make_service, client_of, caplog):
    client = client_of(make_service(llm=ScriptedChatModel([RuntimeError(SECRET)])))
    for route in ("/memorize", "/retrieve"):
        reply = post(client, route, **CALLS[route])
        assert texts(reply) == ["I like coffee."]
        assert "failed" in reply["warnings"][0]
        assert "internal" not in repr(reply)
        assert "rack" not in repr(reply)
    assert SECRET in caplog.text


def test_refused_credentials_are_a_502(make_service, client_of, openai):
    openai.script = [401]
    profile = {"base_url": openai.url, "api_key": "sk-secret", "chat_model": "m"}
    client = client_of(make_service(llm_profiles={"default": profile}))
    assert "refused" not in post(client, "/retrieve", 502, **CALLS["/retrieve"])["detail"]


async def test_writes_queued_behind_a_long_memorize_do_not_hold_up_other_users(make_service):
    started, finish = threading.Event(), threading.Event()

    class Slow(HashingEmbeddings):
        def embed_query(self, text):
            if text == "Slow.":
                started.set()
                finish.wait(60)
            return super().embed_query(text)

    transport = httpx.ASGITransport(create_app(make_service(embeddings=Slow())))
    async with httpx.AsyncClient(transport=transport, base_url=f"http://localhost{PREFIX}") as http:

        def call(route, **body):
            return asyncio.create_task(http.post(route, json=body))

        waiting = [call("/memorize", messages="Slow.", user=ANA)]
        await asyncio.to_thread(started.wait, 60)
        waiting += [call("/forget", where=ANA, ids=[]) for _ in range(60)]
        try:
            bens = await asyncio.wait_for(call("/memorize", messages="Quick.", user=BEN), 30)
            assert texts(bens.json()) == ["Quick."]
            assert not any(task.done() for task in waiting)
        finally:
            finish.set()
        assert {response.status_code for response in await asyncio.gather(*waiting)} == {200}


def test_factors_may_be_null_and_nothing_else(service, client_of):
    client, route = client_of(service), "/conversations/smart-filter"
    assert post(client, route, query="Q", factors=None, **ANA) == {"memories": []}
    post(client, route, 422, query="Q", factors={"clicks": 1}, **ANA)


def test_a_fact_is_remembered_corrected_and_pinned(service, client_of):
    client = client_of(service)
    fact = post(client, "/remember", text="Be brief", user=ANA, memory_type="instruction")
    assert fact == service.remember_sync("Be brief", user=ANA, memory_type="instruction")
    item = {"where": ANA, "id": fact["id"]}
    assert post(client, "/update", **item, pinned=True) == fact | {"pinned": True}
    assert [post(client, "/update", **item, summary="Be terse")] == service.list_items(ANA)
    assert "summary, pinned" in post(client, "/update", 422, **item)["detail"]
    assert "pinned" in post(client, "/update", 422, **item, pinned="no")["detail"]
    assert "no item" in post(client, "/update", 422, **item | {"where": BEN}, pinned=True)["detail"]
    assert "blank" in post(client, "/remember", 422, text=" ", user=ANA)["detail"]
    assert texts(service.list_items(ANA)) == ["Be terse"]


def test_each_layer_is_paged_with_its_total(service, client_of):
    for said in ("I keep bees.", "My sister is a pilot.", "I work at a bank."):
        service.memorize_sync(said, user=ANA)
    for layer in ("items", "categories", "resources"):
        whole = getattr(service, f"list_{layer}")(ANA)
        page = post(client_of(service), "/list", where=ANA, layer=layer, offset=1, limit=1)
        assert page == {"results": whole[1:2], "total": len(whole)}


@pytest.mark.parametrize(
    ("field", "named"),
    [
        *(('"role": ' + "[" * n + "]" * n, "100") for n in (101, 300, 5000)),
        ('"role": "user", "id": ' + "9" * 5000, "4,300"),
        ('"role": "user", "id": ' + "9" * 4000, "512"),
        ('"role": "user", "created_at": ' + "9" * 4000, "not a time"),
    ],
    ids=range(6),
)
def test_deep_nesting_and_huge_integers_are_refused_by_name(service, client_of, field, named):
    body = '{"user": {"user_id": "ana"}, "messages": {"content": "Hi", ' + field + "}}"
    headers = {"Content-Type": "application/json"}
    response = client_of(service).post(PREFIX + "/memorize", content=body, headers=headers)
    assert response.is_client_error
    assert named in response.json()["detail"]
