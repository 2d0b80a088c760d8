import asyncio

import pytest

from langchain_memu import ConfigError, MemoryService, StoreError
from langchain_memu.testing import HashingEmbeddings, ScriptedChatModel
from tests.support import ANA, run_python, texts


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"retrieve_config": {"methd": "rag"}}, "unknown key 'methd'; use method"),
        ({"retrieve_config": {"item": {"top_k": 0}}}, "item.top_k"),
        ({"retrieve_config": {"method": "llm"}}, "needs a chat model"),
        ({"memorize_config": {"categories": [{"name": "a"}, {"name": "a"}]}}, "same name"),
        ({"database_config": {"metadata_store": {"provider": "chroma"}}}, "exactly one"),
        ({"database_config": {"metadata_store": {"path": "x"}}}, "chroma"),
        ({"database_config": {"metadata_store": {"provider": "chroma", "url": "x"}}}, "looks like"),
        ({"path": "x", "database_config": {"metadata_store": {}}}, "once"),
        ({"llm_profiles": {"default": {"api_key": "k"}}}, "chat_model"),
        ({"llm_profiles": {"other": {}}}, "unknown key"),
        ({"llm": "gpt-4o-mini"}, "No API key"),
        ({"llm": ""}, "blank"),
        ({"path": ""}, "blank"),
        ({"clock": 5}, "function"),
        ({"llm": 3}, "chat model"),
        ({"embeddings": 3}, "Embeddings"),
        ({"prompts": {"rout": "x"}}, "unknown key"),
        ({"timezone": "Mars/Olympus"}, "timezone"),
    ],
)
def test_a_bad_setting_is_named(make_service, arguments, message):
    with pytest.raises(ConfigError, match=message):
        make_service(**arguments)


def test_a_key_in_the_environment_does_not_switch_on_a_hosted_model(make_service, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-unused")
    with pytest.raises(ConfigError, match="needs a chat model"):
        make_service().retrieve_sync("bees", ANA, method="llm")


async def test_blocking_calls_work_inside_a_running_event_loop(make_service):
    service = make_service(llm=ScriptedChatModel({"route": {"needs_retrieval": True}}))
    service.memorize_sync("I keep bees", user=ANA)
    assert texts(service.retrieve_sync("bees", ANA)) == ["I keep bees"]


async def test_sync_and_async_agree(make_service):
    results = []
    for is_async in (False, True):
        service = make_service(llm=ScriptedChatModel({"sufficiency": {"sufficient": False}}))
        if is_async:
            stored = await service.memorize(["I keep bees", "I row"], user=ANA)
            context = await service.retrieve("bees", ANA)
        else:
            stored = service.memorize_sync(["I keep bees", "I row"], user=ANA)
            context = service.retrieve_sync("bees", ANA)
        for stage in context["trace"]:
            del stage["milliseconds"]
        results.append((stored, context))
    assert results[0] == results[1]


async def test_async_calls_leave_the_event_loop_free(make_service):
    loop = asyncio.get_running_loop()

    class NeedsTheLoop(HashingEmbeddings):
        def embed_query(self, text):
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result(timeout=5)
            return super().embed_query(text)

    service = make_service(embeddings=NeedsTheLoop())
    await service.memorize("I keep bees", user=ANA)
    assert texts(await service.retrieve("bees", ANA)) == ["I keep bees"]


def test_services_in_memory_are_private(make_service):
    make_service().memorize_sync("I keep bees", user=ANA)
    assert make_service().list_items(ANA) == []


def test_a_shared_store_brings_its_embedder_and_outlives_its_first_service(make_service):
    first, second = make_service(), make_service(embeddings=HashingEmbeddings(16))
    first.memorize_sync("I keep bees", user=ANA)
    second.store = first.store
    second.memorize_sync("I row", user=ANA)
    assert texts(first.retrieve_sync("row", ANA)) == ["I row", "I keep bees"]
    first.close()
    assert texts(second.retrieve_sync("bees", ANA)) == ["I keep bees", "I row"]


def test_a_closed_service_says_so():
    with MemoryService(embeddings=HashingEmbeddings()) as service:
        pass
    service.close()
    with pytest.raises(StoreError, match="closed"):
        service.retrieve_sync("bees", ANA)


def test_importing_the_package_loads_nothing_heavy():
    done = run_python(
        "import sys, langchain_memu, langchain_memu.cli;"
        "print({'chromadb', 'langgraph', 'langchain_core', 'numpy', 'pydantic'} & set(sys.modules))"
    )
    assert done.stdout.strip() == "set()", done.stderr
