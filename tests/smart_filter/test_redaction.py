"""The redact hook, and retention, on pairs."""

import io

import pytest

from langchain_memu import InputError, SmartMemoryManager
from langchain_memu.testing import HashingEmbeddings
from tests.smart_filter.support import ask, ids, reviewed
from tests.support import ANA


def redact(text):
    if "boom" in text:
        raise LookupError("The scanner is down.")
    return None if "secret" in text else text.replace("4111", "[card]")


@pytest.fixture
def embedded():
    return []


@pytest.fixture
def service(make_service, embedded):
    class Recording(HashingEmbeddings):
        def embed_query(self, text):
            embedded.append(text)
            return super().embed_query(text)

    return make_service(redact=redact, embeddings=Recording())


def test_redacted_text_is_neither_embedded_nor_stored(service, manager, embedded):
    reviewed(manager, "refund 4111", corrected_response="Sent to 4111")
    [pair] = ask(manager, "refund to 4111")
    assert (pair["query"], pair["response"]) == ("refund [card]", "Sent to [card]")
    assert manager.as_retriever("ana").invoke("my 4111")
    assert {"refund [card]", "refund to [card]", "my [card]"} <= set(embedded)
    service.export(file := io.StringIO(), ANA)
    assert "On refund [card]" in file.getvalue()
    assert " 4111" not in file.getvalue() + repr(embedded)


def test_the_original_response_still_undoes_a_correction(manager):
    memory_id = reviewed(manager, "4111", corrected_response="No")
    assert not manager.review_sync(memory_id, "ana", 1, "On 4111")["expert_corrected"]


@pytest.mark.parametrize("pair", [("{}", "Yes"), ("Refund?", "{}")])
def test_a_pair_is_stored_whole_or_not_at_all(manager, embedded, pair):
    assert manager.add_conversation_sync(*(t.format("secret") for t in pair), "ana") is None
    with pytest.raises(LookupError):
        manager.add_conversation_sync(*(t.format("boom") for t in pair), "ana")
    assert (manager.list_conversations("ana"), embedded) == ([], [])


@pytest.mark.parametrize(("text", "error"), [("secret", InputError), ("boom", LookupError)])
def test_a_review_is_not_recorded_without_its_correction(manager, text, error):
    memory_id = manager.add_conversation_sync("Refund?", "No", "ana")
    with pytest.raises(error):
        manager.review_sync(memory_id, "ana", 1, text, share=True)
    assert ids(manager.list_conversations("ana", pending=True)) == [memory_id]


def test_a_query_of_which_nothing_is_left_finds_nothing(manager, embedded):
    reviewed(manager, "refund")
    embedded.clear()
    assert ask(manager, "secret refund") == manager.as_retriever("ana").invoke("secret") == []
    with pytest.raises(LookupError):
        ask(manager, "boom")
    assert embedded == []


def test_pairs_outlive_retention_and_a_forget_by_filter(make_service):
    manager = SmartMemoryManager(service := make_service(memorize_config={"retention_days": 1}))
    memory_id = reviewed(manager, "refund", at="2020-01-01")
    service.purge()
    service.forget_sync(ANA, filter={"said_at": {"$lt": "2025-01-01"}})
    assert ids(ask(manager)) == [memory_id]
