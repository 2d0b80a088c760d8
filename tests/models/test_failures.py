"""Each provider's way of refusing or cutting off a request is told from the others."""

import traceback

import httpx
import pytest
from langchain_core.documents import BaseDocumentCompressor
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_ollama import OllamaEmbeddings
from langchain_openai import OpenAIEmbeddings

from langchain_memu import ModelError
from tests.support import ANA, texts
from tests.support.provider_replies import (
    GOOD,
    KEY,
    anthropic,
    completion,
    error,
    incomplete_response,
    ollama,
)

FACTS = '{"facts": [{"text": "Ana keeps bees", "sources": ["1"]}]}'
GEMINI = error(400, "API key not valid. Please pass a valid API key.", status="INVALID_ARGUMENT")
BAD_KEYS = {
    "gemini": GEMINI,
    "gemini in a list": (400, [GEMINI[1]]),
    "gemini expired": error(400, "API key expired. Please renew the API key."),
    "xai": (400, {"code": "invalid-argument", "error": f"Incorrect API key provided: {KEY}"}),
    "dashscope": error(401, "Incorrect API key provided.", code="invalid_api_key"),
    "deepseek": error(401, f"Authentication Fails, Your api key: {KEY} is invalid"),
    "openrouter limit": error(403, "Key limit exceeded", code=403),
}
MODERATION = {"reasons": ["harassment"], "flagged_input": "my API key is invalid, you fool"}
FLAGGED = {
    "openrouter": error(403, "m requires moderation", code=403, metadata=MODERATION),
    "xai": (403, {"code": "permission-denied", "error": "Content violates usage guidelines."}),
    "azure": error(400, "The response was filtered.", code="content_filter"),
    "dashscope": error(400, "Input data may be inappropriate.", code="data_inspection_failed"),
    "deepseek": error(400, "Content Exists Risk"),
}
TOO_LARGE = {
    "dashscope": error(400, "batch size is invalid, it should not be larger than 10."),
    "text-embeddings-inference": (413, {"message": "batch size 64 > maximum allowed size 10"}),
    "validation": (422, {"detail": [{"msg": "List should have at most 10 items"}]}),
    "proxy": error(413, "Request Entity Too Large"),
}


def each(replies):
    return pytest.mark.parametrize("reply", replies.values(), ids=replies)


def assert_hides_key(caught):
    assert KEY not in "".join(traceback.format_exception(caught.value))


class HostedReranker(BaseDocumentCompressor):
    url: str
    api_key: str

    def compress_documents(self, documents, query, callbacks=None):
        headers = {"Authorization": f"Bearer {self.api_key}"}
        httpx.post(f"{self.url}/rerank", json={"query": query}, headers=headers).raise_for_status()
        return documents


@pytest.fixture
def rerank(make_service, openai):
    def run(reply):
        openai.script = [reply]
        service = make_service(reranker=HostedReranker(url=openai.url, api_key=KEY))
        service.memorize_sync(["I keep bees", "My bees swarmed"], user=ANA)
        return service.retrieve_sync("bees", ANA)

    return run


@pytest.fixture
def embed(make_service, openai):
    def run(reply, **profile):
        openai.script = [reply]
        profile = {"api_key": KEY, "base_url": openai.url, "embed_model": "e"} | profile
        service = make_service(llm_profiles={"embedding": profile})
        service.memorize_sync("I keep bees", user=ANA)
        return service.retrieve_sync("bees", ANA)

    return run


@each(BAD_KEYS)
def test_a_bad_key_raises_for_any_kind_of_model(connect, embed, rerank, reply):
    for call in (lambda one: connect("m", one).retrieve_sync("bees", ANA), embed, rerank):
        with pytest.raises(ModelError, match="Check the API key") as caught:
            call(reply)
        assert_hides_key(caught)


@pytest.mark.parametrize(
    ("llm", "reply"),
    [
        ("anthropic:m", error(401, f"invalid x-api-key {KEY}", type="authentication_error")),
        ("ollama:m", (401, {"error": f"unauthorized {KEY}"})),
        ("m", error(200, "User not found.", code=401)),
    ],
)
def test_a_bad_key_raises_through_any_client(ask, llm, reply):
    with pytest.raises(ModelError, match="Check the API key") as caught:
        ask(llm, reply)
    assert_hides_key(caught)


def test_a_key_in_an_embedders_headers_is_hidden(make_service, openai):
    openai.script = [401]
    client = {"headers": {"Authorization": f"Bearer {KEY}"}}
    embeddings = OllamaEmbeddings(model="e", base_url=openai.url, client_kwargs=client)
    with pytest.raises(ModelError, match="Check the API key") as caught:
        make_service(embeddings=embeddings).memorize_sync("I keep bees", user=ANA)
    assert_hides_key(caught)


@pytest.mark.parametrize("url", [f"http://me:{KEY}@host/v1", f"http://host/v1?key={KEY}&alt=json"])
def test_a_key_in_a_url_is_hidden(connect, url):
    context = connect("m", error(404, f"Nothing at {url}"), api_key=None).retrieve_sync("bees", ANA)
    assert "host/v1" in context["warnings"][0] and KEY not in context["warnings"][0]


def test_a_users_words_about_a_key_are_not_a_bad_key(ask):
    reply = 400, {"detail": [{"msg": "Input should be a list", "input": "my API key is invalid"}]}
    assert "the call failed" in ask("m", reply)["warnings"][0]


@each(
    FLAGGED
    | {
        "finish reason": completion(FACTS, "content_filter"),
        "refusal": completion(None, refusal="I cannot help with that."),
    }
)
@pytest.mark.parametrize("structured", [False, True])
def test_refused_content_is_a_warning_and_stays_unread(connect, openai, reply, structured):
    service = connect("m", reply, structured_output=structured)
    (warning,) = service.memorize_sync("I keep bees", user=ANA)["warnings"]
    assert "refused the content" in warning
    assert texts(service.list_items(ANA)) == ["I keep bees"]

    openai.script = [FACTS]
    service.memorize_sync("I keep bees", user=ANA)
    assert "Ana keeps bees" in texts(service.list_items(ANA))


@pytest.mark.parametrize(
    ("llm", "reply"),
    [
        ("m", (200, FLAGGED["openrouter"][1])),
        ("anthropic:m", anthropic(GOOD, "refusal")),
        ("gpt-5-codex", incomplete_response(GOOD, "content_filter")),
    ],
)
def test_a_filtered_reply_is_not_used(ask, llm, reply):
    context = ask(llm, reply)
    assert context["rewritten_query"] == "bees" and "refused the content" in context["warnings"][0]


@each(FLAGGED)
def test_refused_content_is_no_bad_key_to_a_reranker_or_an_embedder(rerank, embed, reply):
    context = rerank(reply)
    assert (len(context["items"]), len(context["warnings"])) == (2, 1)
    with pytest.raises(ModelError, match="refused the content"):
        embed(reply)


@each(TOO_LARGE)
def test_too_large_a_batch_names_the_setting_that_mends_it(embed, reply):
    def takes_ten(request):
        return reply if len(request["input"]) > 10 else ""

    with pytest.raises(ModelError, match="lower embed_batch_size"):
        embed(takes_ten)
    assert texts(embed(takes_ten, embed_batch_size=10)) == ["I keep bees"]


def test_an_embedder_object_is_told_of_its_own_batch_size(make_service, openai):
    openai.script = [TOO_LARGE["dashscope"]]
    embeddings = OpenAIEmbeddings(
        api_key=KEY, base_url=openai.url, check_embedding_ctx_length=False
    )
    with pytest.raises(ModelError, match=r"chunk_size.*embed_batch_size"):
        make_service(embeddings=embeddings).memorize_sync(["I row", "I ski"], user=ANA)


@pytest.mark.parametrize(("reply", "size"), [(404, 64), (500, 64), (400, 1)])
def test_other_failures_do_not_blame_the_batch(embed, reply, size):
    with pytest.raises(ModelError, match="Check its settings"):
        embed(reply, embed_batch_size=size)


@pytest.mark.parametrize(
    ("llm", "reply"),
    [
        ("m", completion(GOOD[:-9], "length")),
        ("m", completion(f"For example {GOOD}, but here", "length")),
        ("m", completion(GOOD, "model_length")),
        ("m", completion("", "length", reasoning_tokens=2)),
        ("m", completion("", "stop", reasoning_tokens=2)),
        ("gpt-5-codex", incomplete_response(GOOD, "max_output_tokens")),
        ("anthropic:m", anthropic(GOOD, "max_tokens")),
        ("anthropic:m", anthropic(GOOD, "model_context_window_exceeded")),
        ("ollama:m", ollama(GOOD, "length")),
    ],
)
@pytest.mark.parametrize("structured", [False, True])
def test_a_cut_off_reply_is_named_counted_and_not_used(ask, llm, reply, structured):
    context = ask(llm, reply, structured_output=structured)
    assert (context["rewritten_query"], context["trace"][0]["tokens"]) == ("bees", 42)
    assert "cut off at max_tokens" in context["warnings"][0]


def test_reasoning_with_no_reply_was_cut_off(ask):
    context = ask("deepseek:deepseek-reasoner", completion("", reasoning_content="The user"))
    assert "cut off" in context["warnings"][0]


@pytest.mark.parametrize(
    "metadata", [{"finish_reason": "MAX_TOKENS"}, {"stopReason": "max_tokens"}], ids=str
)
def test_no_fact_comes_from_a_cut_off_reply(make_service, metadata):
    model = GenericFakeChatModel(messages=iter([AIMessage(FACTS, response_metadata=metadata)]))
    service = make_service(llm=model)
    assert "cut off" in service.memorize_sync("I keep bees", user=ANA)["warnings"][0]
    assert texts(service.list_items(ANA)) == ["I keep bees"]


def test_a_finished_reply_from_a_reasoning_model_is_used(ask):
    assert ask("m", completion(reasoning_tokens=2))["rewritten_query"] == "my hive"
