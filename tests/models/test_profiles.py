import asyncio
import traceback

import pytest
from langchain_openai import ChatOpenAI

from langchain_memu import ConfigError, ModelError
from tests.support import ANA, texts

KEY = "sk-very-secret"
GOOD = '{"needs_retrieval": true, "rewritten_query": "my hive"}'


@pytest.fixture(params=["sync", "async"])
def route(request, make_service, openai):
    """Routes one query through the real OpenAI client."""

    def run(*script, **profile):
        openai.script = list(script)
        profile = {"api_key": KEY, "base_url": openai.url, "chat_model": "small"} | profile
        service = make_service(llm_profiles={"default": profile})
        if request.param == "sync":
            return service.retrieve_sync("bees", ANA)
        return asyncio.run(service.retrieve("bees", ANA))

    return run


def test_a_good_reply_is_used_and_its_tokens_counted(route, openai):
    context = route(GOOD)
    assert (context["rewritten_query"], context["trace"][0]["tokens"]) == ("my hive", 42)
    (request,) = openai.requests
    assert (request["key"], request["model"]) == (f"Bearer {KEY}", "small")
    assert not {"temperature", "response_format"} & request.keys()


def test_native_structured_output_is_an_option(route, openai):
    assert route(GOOD, structured_output=True)["rewritten_query"] == "my hive"
    assert openai.requests[0]["response_format"]["type"] == "json_schema"


@pytest.mark.parametrize("status", [401, 403])
def test_refused_credentials_raise_without_showing_the_key(route, openai, status):
    with pytest.raises(ModelError, match="credentials") as caught:
        route(status)
    assert KEY not in "".join(traceback.format_exception(caught.value))
    assert len(openai.requests) == 1


@pytest.mark.parametrize("status", [429, 500])
def test_a_passing_fault_is_retried(route, status):
    context = route(status, GOOD)
    assert (context["rewritten_query"], context["warnings"]) == ("my hive", [])


@pytest.mark.parametrize(
    ("reply", "requests"), [(429, 2), (500, 2), (None, 2), (b"<html>", 1), (b"{}", 1), ("prose", 1)]
)
def test_a_lasting_fault_is_a_warning(route, openai, reply, requests):
    context = route(reply, max_retries=1, timeout=0.3 if reply is None else 30)
    assert (context["rewritten_query"], len(context["warnings"])) == ("bees", 1)
    assert len(openai.requests) == requests
    assert KEY not in str(context)


def test_one_service_works_in_one_event_loop_after_another(make_service, openai):
    openai.script = [GOOD]
    profile = {"base_url": openai.url, "chat_model": "small", "max_retries": 0}
    service = make_service(llm_profiles={"default": profile})
    for _ in range(3):
        assert asyncio.run(service.retrieve("bees", ANA))["warnings"] == []


def test_the_environments_key_is_not_sent_to_another_server(route, openai, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    route(GOOD, api_key=None)
    assert KEY not in openai.requests[0]["key"]


def test_a_bad_profile_does_not_show_its_key(make_service):
    profile = {"api_key": KEY, "chat_modle": "small"}
    with pytest.raises(ConfigError, match="chat_modle") as caught:
        make_service(llm_profiles={"default": profile})
    assert KEY not in "".join(traceback.format_exception(caught.value))


def test_an_embedding_profile_sends_text_in_batches(make_service, openai):
    profile = {"api_key": KEY, "base_url": openai.url, "embed_model": "e", "embed_batch_size": 4}
    service = make_service(llm_profiles={"embedding": profile})
    service.memorize_sync([*(f"note {n}" for n in range(9)), "I keep bees"], user=ANA)
    assert texts(service.retrieve_sync("bees", ANA))[0] == "I keep bees"
    assert max(len(request["input"]) for request in openai.requests) == 4

    openai.script = [401]
    with pytest.raises(ModelError) as caught:
        service.memorize_sync("I row", user=ANA)
    assert KEY not in "".join(traceback.format_exception(caught.value))
    assert len(service.list_items(ANA)) == 10


def test_a_wrapped_models_key_stays_out_of_warnings(make_service, openai):
    openai.script = [500]
    model = ChatOpenAI(model="small", api_key=KEY, base_url=openai.url, max_retries=0)
    service = make_service(llm=model.bind(seed=1).with_fallbacks([model]))
    (warning,) = service.retrieve_sync("bees", ANA)["warnings"]
    assert "Bearer ***" in warning
