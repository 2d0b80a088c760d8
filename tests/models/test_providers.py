"""A profile's settings reach the server, or are refused."""

import asyncio
import traceback

import pytest
from langchain.chat_models.base import _BUILTIN_PROVIDERS

from langchain_memu import ConfigError
from langchain_memu.domain.config import Profile
from langchain_memu.models.endpoints import openai_chat
from langchain_memu.models.providers import names_provider
from tests.support import ANA
from tests.support.provider_replies import GOOD, KEY, anthropic, completion, ollama

REPLIES = {
    "ollama:llama3:8b": ollama(),
    "anthropic:claude-haiku-4-5": anthropic(),
    "deepseek:deepseek-chat": completion(),
    "azure_openai:gpt-4o": completion(),
}
OLLAMA, ANTHROPIC, DEEPSEEK, AZURE = REPLIES


def caps(request):
    return {key: value for key, value in request.items() if key.startswith("max_")}


@pytest.mark.parametrize("name", ["deepseek-chat", "llama3:8b", "gpt-oss:20b", "openai:olmo2"])
@pytest.mark.parametrize("structured", [False, True])
def test_a_custom_server_gets_max_tokens(ask, openai, name, structured):
    assert ask(name, GOOD, max_tokens=50, structured_output=structured)["warnings"] == []
    assert caps(openai.requests[0]) == {"max_tokens": 50}


@pytest.mark.parametrize("variable", ["OPENAI_BASE_URL", "OPENAI_API_BASE"])
@pytest.mark.parametrize("name", ["qwen", "llama3:8b"])
def test_the_environment_can_name_a_custom_server(ask, openai, monkeypatch, variable, name):
    monkeypatch.setenv(variable, openai.url)
    ask(name, GOOD, base_url=None, max_tokens=50)
    assert (openai.requests[0]["model"], caps(openai.requests[0])) == (name, {"max_tokens": 50})


@pytest.mark.parametrize("name", ["o3-mini", "gpt-5-mini", "openai/o1"])
def test_openais_reasoning_models_get_max_completion_tokens_behind_a_proxy(ask, openai, name):
    ask(name, GOOD, max_tokens=50)
    assert caps(openai.requests[0]) == {"max_completion_tokens": 50}


@pytest.mark.parametrize(
    ("url", "cap"),
    [
        (None, "max_completion_tokens"),
        ("https://api.openai.com/v1", "max_completion_tokens"),
        ("https://eu.api.openai.com/v1", "max_completion_tokens"),
        ("https://acme.openai.azure.com/openai/v1/", "max_completion_tokens"),
        ("https://api.deepseek.com", "max_tokens"),
        ("https://notopenai.com/api.openai.com", "max_tokens"),
    ],
)
def test_the_host_decides_the_name_of_the_cap(url, cap):
    # The request is only built, since these hosts are real.
    model = openai_chat("mine", Profile(api_key=KEY, base_url=url, max_tokens=50))
    assert caps(model._get_request_payload("hello")) == {cap: 50}


@pytest.mark.parametrize(
    ("llm", "path", "cap"),
    [
        (OLLAMA, "/api/chat", "num_predict"),
        (ANTHROPIC, "/v1/messages", "max_tokens"),
        (DEEPSEEK, "/v1/chat/completions", "max_tokens"),
        (AZURE, "/v1/openai/deployments/gpt-4o/chat/completions", "max_completion_tokens"),
    ],
)
def test_a_provider_gets_the_url_the_key_and_the_cap(ask, openai, llm, path, cap):
    assert ask(llm, REPLIES[llm], max_tokens=50)["rewritten_query"] == "my hive"
    (request,) = openai.requests
    assert (request["path"].partition("?")[0], request["model"]) == (path, llm.partition(":")[2])
    assert request.get("options", request)[cap] == 50
    assert KEY in request["key"]


@pytest.mark.parametrize(
    ("llm", "field"), [(OLLAMA, "format"), (ANTHROPIC, "output_config"), (AZURE, "response_format")]
)
def test_a_provider_gets_the_schema(connect, openai, llm, field):
    service = connect(llm, REPLIES[llm], structured_output=True)
    assert service.retrieve_sync("bees", ANA)["rewritten_query"] == "my hive"
    service.memorize_sync("I keep bees", user=ANA)
    route, extract = openai.requests
    assert "rewritten_query" in str(route[field]) and "facts" in str(extract[field])


@pytest.mark.parametrize("llm", REPLIES)
def test_a_provider_times_out(ask, openai, llm):
    (warning,) = ask(llm, None, timeout=0.3, max_retries=0)["warnings"]
    assert "Timeout" in warning
    assert len(openai.requests) == 1


@pytest.mark.parametrize("llm", [ANTHROPIC, DEEPSEEK, AZURE])
def test_a_provider_retries_as_often_as_asked(ask, openai, llm):
    ask(llm, 500, max_retries=3)
    assert len(openai.requests) == 4


def test_ollama_works_in_one_event_loop_after_another(connect):
    service = connect(OLLAMA, ollama())
    for _ in range(3):
        assert asyncio.run(service.retrieve("bees", ANA))["warnings"] == []


@pytest.mark.parametrize(
    ("llm", "setting"), [(OLLAMA, {"max_retries": 2}), (DEEPSEEK, {"structured_output": True})]
)
def test_a_setting_that_cannot_be_applied_is_named(connect, llm, setting):
    with pytest.raises(ConfigError, match=f"does not take {next(iter(setting))}"):
        connect(llm, **setting)


@pytest.mark.parametrize(
    ("llm", "variable"),
    [
        (OLLAMA, "OLLAMA_API_KEY"),
        (ANTHROPIC, "ANTHROPIC_API_KEY"),
        (ANTHROPIC, "ANTHROPIC_AUTH_TOKEN"),
        (DEEPSEEK, "DEEPSEEK_API_KEY"),
        (AZURE, "AZURE_OPENAI_API_KEY"),
    ],
)
def test_a_providers_key_is_not_sent_to_another_server(connect, openai, monkeypatch, llm, variable):
    monkeypatch.setenv(variable, KEY)
    connect(llm, REPLIES[llm], api_key=None).retrieve_sync("bees", ANA)
    assert KEY not in openai.requests[0]["key"]


@pytest.mark.parametrize("name", ["llama3:8b", "mistral:7b", "ft:gpt-4o:acme", "meta/llama:free"])
def test_a_models_own_colon_is_kept(ask, openai, name):
    assert ask(name, GOOD)["warnings"] == []
    assert openai.requests[0]["model"] == name


def test_a_chat_model_in_the_profile_is_sent_as_it_is(ask, openai):
    ask(None, GOOD, chat_model=ANTHROPIC)
    assert openai.requests[0]["model"] == ANTHROPIC


def test_every_provider_that_langchain_knows_is_recognised(openai):
    profile = Profile(base_url=openai.url)
    missed = [name for name in _BUILTIN_PROVIDERS if not names_provider(f"{name}:m", profile)]
    assert missed == ["openai"]


@pytest.mark.parametrize(("llm", "cause"), [("llama3:8b", "base_url"), (AZURE, "endpoint")])
def test_a_model_that_cannot_be_made_says_why_without_its_key(connect, llm, cause):
    with pytest.raises(ConfigError, match=cause) as caught:
        connect(llm, base_url=None)
    assert KEY not in "".join(traceback.format_exception(caught.value))
