import io
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from langchain_core.documents import Document
from langchain_core.messages import HumanMessage, messages_to_dict

from langchain_memu import InputError
from tests.support import ANA, texts
from tests.support.facts import fact_model, facts

APOLLO, GEMINI = {"project": "apollo"}, {"project": "gemini"}
OWN = {"project": "own", "n": 1}
TAGGED = HumanMessage("Hi", additional_kwargs={"metadata": OWN})


def tags(items):
    return [item["metadata"] for item in items]


@pytest.mark.parametrize(
    "given",
    [
        {"role": "user", "content": "Hi", "metadata": OWN},
        TAGGED,
        messages_to_dict([TAGGED]),
        HumanMessage("Hi", metadata=OWN),
        Document("Hi", metadata=OWN),
    ],
)
def test_a_message_or_document_lays_its_own_metadata_over_the_calls(service, given):
    result = service.memorize_sync(given, user=ANA, metadata=APOLLO | {"team": "red"})
    assert tags(result["items"]) == [OWN | {"team": "red"}]
    assert tags(service.retrieve_sync("Any news?", ANA)["items"]) == [OWN | {"team": "red"}]


def test_each_passage_keeps_the_number_of_its_page(service):
    pages = [Document(f"Page {n}. " * 150, metadata={"source": "a.pdf", "page": n}) for n in (1, 2)]
    items = service.memorize_sync(pages, user=ANA)["items"]
    assert len(items) > 2
    assert all(f"Page {item['metadata']['page']}." in item["summary"] for item in items)


def test_values_keep_their_types_through_reopening_export_and_restore(make_service, tmp_path):
    given = {"i": 1, "f": 1.0, "b": True, "s": "1", "none": None, "big": 2**62, "键": "值\0"}
    with make_service(path=tmp_path) as service:
        service.memorize_sync("Bees", user=ANA, metadata=given, expires_at="2030-01-01")
    reopened, restored, file = make_service(path=tmp_path), make_service(), io.StringIO()
    reopened.export(file, ANA)
    restored.restore(io.StringIO(file.getvalue()))
    for service in (reopened, restored):
        (item,) = service.list_items(ANA)
        assert (repr(item["metadata"]), item["expires_at"][:10]) == (repr(given), "2030-01-01")


def test_dates_paths_and_numpy_numbers_become_json(service):
    given = {"day": date(2025, 1, 2), "file": Path("a.txt"), "n": np.int64(3)}
    fact = service.remember_sync("Bees", user=ANA, metadata=given)
    assert repr(fact["metadata"]) == repr({"day": "2025-01-02", "file": "a.txt", "n": 3})


def test_changing_a_result_changes_nothing_stored(service):
    given = dict(APOLLO)
    service.memorize_sync("Bees", user=ANA, metadata=given)["items"][0]["metadata"].clear()
    given.clear()
    assert tags(service.list_items(ANA)) == [APOLLO]


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"tags": ["a"]}, "'tags'"),
        ({"owner": {"name": "Ana"}}, "'owner'"),
        ({"note": "x" * 1001}, "'note'"),
        ({"score": float("inf")}, "'score'"),
        ({"n": 10**5000}, "'n'"),
        ({"k" * 65: 1}, "kkk"),
        ({7: 1}, "7"),
        ({f"k{n}": n for n in range(33)}, "'k32'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_metadata_fails_a_call_but_only_warns_on_a_document(service, given, named):
    for write in (service.memorize_sync, service.remember_sync):
        with pytest.raises(InputError, match=named):
            write("Bees", user=ANA, metadata=given)
    assert service.list_items(ANA) == []
    result = service.memorize_sync([Document("Bees", metadata=given)] * 2, user=ANA)
    (warning,) = result["warnings"]
    assert named in warning
    assert texts(service.list_items(ANA)) == ["Bees"]


@pytest.mark.parametrize("second", [{"level": "public"}, {}])
@pytest.mark.parametrize("sources", [["1", "2"], ["2"]], ids=["two sources", "context"])
def test_a_fact_passes_a_filter_only_if_all_that_it_was_made_from_does(
    make_service, second, sources
):
    reply = {"facts": [{"text": "Is moving to Zanzibar", "sources": sources}]}
    service = make_service(llm=fact_model(extract=reply))
    said = [
        {"role": "user", "content": "Zanzibar is the site", "metadata": {"level": "secret"}},
        {"role": "user", "content": "I am moving there", "metadata": second},
    ]
    service.memorize_sync(said, user=ANA, metadata=APOLLO)
    (fact,) = facts(service.list_items(ANA, {"metadata.project": "apollo"}))
    assert fact["metadata"] == APOLLO | (second if sources == ["2"] else {})
    assert texts(service.list_items(ANA, {"metadata.level": {"$ne": "secret"}})) == [
        "I am moving there"
    ]
    service.forget_sync(ANA, filter={"metadata.level": "secret"})
    assert texts(service.list_items(ANA)) == ["I am moving there"]


def test_equal_documents_with_other_metadata_are_each_kept(service):
    for _ in range(2):
        service.memorize_sync([Document("Refunds", metadata={"n": n}) for n in (1, 2, 2)], user=ANA)
    assert tags(service.list_items(ANA)) == [{"n": 1}, {"n": 2}]


def test_a_message_that_is_resent_with_new_text_keeps_its_metadata_and_deadline(service):
    said, call = (
        {"role": "user", "id": "1", "content": "Bees"},
        {"user": ANA, "conversation_id": "c"},
    )
    service.memorize_sync(said, metadata=APOLLO, expires_at="2030-01-01", **call)
    (item,) = service.memorize_sync(said | {"content": "Wasps"}, metadata={"n": 1}, **call)["items"]
    assert (item["metadata"], item["expires_at"][:4]) == (APOLLO | {"n": 1}, "2030")


@pytest.mark.parametrize("method", ["memorize_sync", "remember_sync"])
def test_the_same_text_is_kept_once_for_each_set_of_tags(service, method):
    for given in (APOLLO, GEMINI, APOLLO):
        getattr(service, method)("The launch is in May", user=ANA, metadata=given)
    assert tags(service.list_items(ANA)) == [APOLLO, GEMINI]


def test_resending_a_thread_does_not_retag_its_earlier_messages(service):
    service.memorize_sync(["One"], user=ANA, conversation_id="c", metadata=APOLLO)
    service.memorize_sync(["One", "Two"], user=ANA, conversation_id="c", metadata=GEMINI)
    assert tags(service.list_items(ANA)) == [APOLLO, GEMINI]


def test_importing_a_document_again_updates_its_own_metadata_and_its_facts(make_service):
    service = make_service(llm=fact_model())
    for own in ({}, {"page": 4}):
        service.memorize_sync(Document("[launch is May]", metadata=own), user=ANA)
    assert tags(service.list_items(ANA)) == [{"page": 4}] * 2


def test_an_edit_keeps_the_metadata(service):
    (item,) = service.memorize_sync("Bees", user=ANA, metadata=APOLLO)["items"]
    assert service.update_item(item["id"], ANA, summary="Wasps")["metadata"] == APOLLO
