import pytest

from langchain_memu import InputError
from langchain_memu.testing import ScriptedChatModel
from tests.support import ANA, texts


def memory(key, text, **fields):
    usual = {"user_id": "a1", "created_at": "2025-06-01T01:30:00-07:00", "updated_at": None}
    return {"id": key, "memory": text, "hash": "0", "metadata": None, **usual, **fields}


TWO = [memory("1", "Is vegetarian"), memory("2", "Lives in Oslo")]


@pytest.mark.parametrize(
    "content",
    [TWO, {"results": TWO}, {"count": 2, "next": None, "results": TWO}, {"memories": TWO}],
)
def test_memories_become_dated_facts(load, content):
    facts = [(i["memory_type"], i["summary"], i["said_at"]) for i in load("a.json", content)]
    assert facts == [("profile", one["memory"], one["created_at"]) for one in TWO]


def test_they_are_redacted_and_tagged_with_no_model_call(make_service):
    llm = ScriptedChatModel()
    service = make_service(llm=llm, redact=lambda text: text.replace("Oslo", "[city]"))
    own = {"metadata": {"from": "Oslo", "deep": {}}, "categories": ["home", "bio"], "run_id": "r"}
    given = {"results": [TWO[1] | own], "next": "page 2"}
    result = service.memorize_sync(given, user=ANA, metadata={"old": True}, expires_at="2026-01-01")
    (fact,) = result["items"]
    assert (fact["summary"], fact["expires_at"][:10]) == ("Lives in [city]", "2026-01-01")
    tags = {"old": True, "from": "[city]", "categories": "home, bio", "run_id": "r"}
    assert fact["metadata"] == tags
    pages, nested = result["warnings"]
    assert "more pages" in pages and "'deep'" in nested
    assert llm.calls == []


def test_retention_and_their_own_deadlines_apply(make_service):
    service = make_service(memorize_config={"retention_days": 30})
    memories = [
        memory("1", "Old", created_at="2024-01-01"),
        memory("2", "Lapsed", expiration_date="2025-06-14"),
        memory("3", "Today", expiration_date="2025-06-15"),
        memory("4", "Kept", expiration_date="2030-01-01"),
    ]
    result = service.memorize_sync(memories, user=ANA)
    ends = {item["summary"]: item["expires_at"][:10] for item in result["items"]}
    assert (ends, len(result["warnings"])) == ({"Today": "2025-06-15", "Kept": "2025-07-01"}, 2)


def test_a_later_export_adds_and_rewords_and_an_earlier_one_changes_nothing(service):
    service.memorize_sync(TWO, user=ANA)
    assert service.memorize_sync(TWO, user=ANA)["items"] == []
    later = [TWO[0], memory("2", "Lives in Rome", updated_at="2025-06-09"), memory("3", "Rows")]
    moved, _ = service.memorize_sync(later, user=ANA)["items"]
    service.memorize_sync(TWO, user=ANA)
    assert texts(service.list_items(ANA)) == ["Is vegetarian", "Rows", "Lives in Rome"]
    assert texts(service.history(moved["id"], ANA)) == ["Lives in Oslo", "Lives in Rome"]
    assert texts(service.retrieve_sync("Who lives in Rome?", ANA))[0] == "Lives in Rome"


@pytest.mark.parametrize("reopens", [False, True])
def test_importing_again_undoes_no_forget_and_no_correction(make_service, tmp_path, reopens):
    service = make_service(path=tmp_path)
    diet, home = service.memorize_sync(TWO, user=ANA)["items"]
    service.forget_sync(ANA, ids=[diet["id"]])
    service.update_item(home["id"], ANA, summary="Lives in Bergen")
    if reopens:
        service.close()
        service = make_service(path=tmp_path)
    assert "forgotten" in service.memorize_sync(TWO, user=ANA)["warnings"][0]
    assert texts(service.list_items(ANA)) == ["Lives in Bergen"]
    assert len(service.list_resources(ANA)) == 1
    service.memorize_sync(TWO[:1], user=ANA, conversation_id="again")
    assert len(service.list_items(ANA)) == 2


def test_the_same_words_are_one_fact_and_the_assistants_stay_its_own(service):
    service.remember_sync("Is vegetarian", user=ANA)
    advice = memory("3", "Suggested tofu", attributed_to="assistant")
    service.memorize_sync([TWO[0], memory("2", "is vegetarian."), advice], user=ANA)
    found = [(item["speaker"], item["reinforcement_count"]) for item in service.list_items(ANA)]
    assert found == [("user", 3), ("assistant", 1)]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (memory("3", "Rows", user_id="b2"), r"2 different user_ids \('a1', 'b2'\)"),
        (memory("3", "Rows", user_id=None), "2 different user_ids"),
        (memory("3", None), 'Entry 3 .*no text under "memory"'),
        (memory("3", "Rows", created_at="soon"), "not a time"),
        (memory("1", "Rows"), "have the id '1'"),
        ({"messages": ["Hi"]}, "both conversations and memories"),
    ],
)
def test_a_bad_export_stores_nothing(service, other, message):
    with pytest.raises(InputError, match=message):
        service.memorize_sync([*TWO, other], user=ANA)
    assert service.list_items(ANA) == []
