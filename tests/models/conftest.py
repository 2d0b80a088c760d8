import asyncio
import os

import pytest

from tests.support import ANA
from tests.support.provider_replies import KEY


@pytest.fixture(autouse=True)
def no_provider_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "AZURE_OPENAI_", "DEEPSEEK_", "OLLAMA_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")


@pytest.fixture
def connect(make_service, openai):
    """Builds a service whose chat model is the real client for `llm`, on the loopback server."""

    def make(llm, *script, **profile):
        openai.script = list(script)
        profile = {"api_key": KEY, "base_url": openai.url} | profile
        return make_service(llm=llm, llm_profiles={"default": profile})

    return make


@pytest.fixture(params=["sync", "async"])
def ask(request, connect):
    """Routes one query through that client."""

    def run(llm, *script, **profile):
        service = connect(llm, *script, **profile)
        if request.param == "sync":
            return service.retrieve_sync("bees", ANA)
        return asyncio.run(service.retrieve("bees", ANA))

    return run
