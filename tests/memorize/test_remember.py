import io
import json

import pytest

from langchain_memu import ALL_SCOPES, InputError, ScopeError
from langchain_memu.testing import HashingEmbeddings
from tests.support import ANA, BEN, tasks, texts
from tests.support.facts import everything, extract, fact_model, facts

QUIET = {"route_intention": False, "sufficiency_check": False}
ONE, TWO = ANA | {"session_id": "1"}, ANA | {"session_id": "2"}


class Counting(HashingEmbeddings):
    calls = 0

    def embed_query(self, text):
        self.calls += 1
        return super().embed_query(text)


@pytest.fixture(params=[512, 0], ids=["indexed", "over budget"])
def make(make_service, request):
    def build(llm=None, **arguments):
        database = {"index_budget_mb": request.param}
        return make_service(
            llm=llm or fact_model(), retrieve_config=QUIET, database_config=database, **arguments
        )

    return build


def records(service):
    service.export(file := io.StringIO(), ALL_SCOPES)
    return [json.loads(line)["record"] for line in file.getvalue().splitlines()[1:-1]]


def pinned(service):
    """The text of each pinned record."""
    return sorted(record["text"] for record in records(service) if record.get("pinned"))


async def test_a_remembered_fact_is_in_every_read_and_needs_no_model(make):
    service = make(llm := fact_model())
    fact = await service.remember("I am allergic to shellfish", user=ANA, at="2024-03-01")
    assert llm.calls == []
    assert fact.pop("pinned") is False
    assert (fact["memory_type"], fact["speaker"], fact["message_ids"]) == ("profile", "user", [])
    assert service.list_items(ANA) == [fact]
    assert texts(service.history(fact["id"], ANA)) == [fact["summary"]]
    assert texts(service.retrieve_sync("shellfish", ANA)) == [fact["summary"]]
    assert texts(service.retrieve_sync("shellfish", ANA, as_of="2024-02-01")) == []
    (resource,) = service.list_resources(ANA)
    assert (resource["id"], resource["caption"]) == (fact["resource_id"], fact["summary"])
    assert {category["summary"] for category in service.list_categories(ANA)} == {fact["summary"]}
    assert "shellfish" not in everything(service, BEN)


def test_repeating_stores_nothing_twice_but_can_pin_or_retype(make):
    service = make()
    first = service.remember_sync("Use metric", user=ANA, at="2024-01-01")
    before = records(service)
    assert service.remember_sync(" use metric. ", user=ANA) == first
    assert records(service) == before
    changed = service.remember_sync("Use metric", user=ANA, memory_type="instruction", pinned=True)
    assert changed == first | {"pinned": True, "memory_type": "instruction"}
    assert service.remember_sync("Use metric", user=ANA, memory_type="instruction") == changed
    assert len(records(service)) == len(before)


def test_each_session_sees_its_own_mention_and_the_user_sees_one_fact(make):
    service = make()
    for scope in (ONE, TWO):
        assert service.remember_sync("I keep bees", user=scope)["scope"] == scope
    assert [item["reinforcement_count"] for item in service.list_items(ANA)] == [2]
    assert service.forget_sync(ONE) == 1
    (left,) = service.list_items(ANA)
    assert service.forget_sync(ANA, [left["id"]]) == 1
    assert records(service) == []


@pytest.mark.parametrize("key", ["id", "resource_id", None])
def test_forgetting_leaves_nothing_behind(make, key):
    service = make()
    service.remember_sync("I row", user=BEN)
    before = records(service)
    fact = service.remember_sync("I keep bees", user=ANA, pinned=True)
    assert service.forget_sync(BEN, [fact["id"], fact["resource_id"]]) == 0
    assert service.forget_sync(ANA, key and [fact[key]]) == 1
    assert records(service) == before
    assert service.remember_sync("I keep bees", user=ANA)["pinned"] is False


def test_forgetting_takes_the_replies_that_repeat_it(make):
    service = make()
    fact = service.remember_sync("My locker code is 83921", user=ANA, at="2024-01-01")
    service.memorize_sync([("user", "Remind me?"), ("assistant", "It is 83921.")], user=ANA)
    service.forget_sync(ANA, [fact["id"]])
    assert texts(service.list_items(ANA)) == ["Remind me?"]


def test_a_later_fact_supersedes_it_until_it_is_remembered_again(make):
    service = make()
    fact = service.remember_sync("home is Porto", user=ANA, at="2024-01-10")
    service.memorize_sync("[home is Oslo]", user=ANA, at="2024-06-10")
    assert service.remember_sync("home is Porto", user=ANA, at="2024-01-10")["outdated"]
    assert texts(facts(service.list_items(ANA))) == ["home is Oslo"]
    assert texts(service.retrieve_sync("home", ANA, as_of="2024-03-01")) == ["home is Porto"]
    for _ in range(2):
        assert not service.remember_sync("home is Porto", user=ANA)["outdated"]
    assert texts(facts(service.list_items(ANA))) == ["home is Porto"]
    cities = [text.split()[-1] for text in texts(service.history(fact["id"], ANA))]
    assert cities == ["Porto", "Oslo", "Porto"]
    assert "Written: home is Oslo" not in everything(service, ANA)


def test_a_later_fact_reinforces_it_and_is_forgotten_with_it(make):
    service = make()
    fact = service.remember_sync("home is Porto", user=ANA, at="2024-01-10")
    service.memorize_sync("[home is Porto still]", user=ANA)
    (found,) = facts(service.list_items(ANA))
    assert (found["id"], found["reinforcement_count"]) == (fact["id"], 2)
    service.forget_sync(ANA, [fact["id"]])
    assert records(service) == []


def test_a_documents_fact_does_not_stand_for_a_remembered_one(make):
    service = make()
    service.memorize_sync("[units are metric]", user=ANA, modality="document", at="2024-01-01")
    assert service.remember_sync("units are metric", user=ANA)["speaker"] == "user"


def test_a_models_summary_does_not_hide_a_remembered_fact(make):
    service = make(memorize_config={"categories": [{"name": "goals", "description": "aims"}]})
    service.memorize_sync("[sport is rowing]", user=ANA)
    service.remember_sync("pet is a cat", user=ANA)
    assert "cat" in service.list_categories(ANA)[0]["summary"]
    service.memorize_sync("[food is rice]", user=ANA)
    summary = service.list_categories(ANA)[0]["summary"]
    assert all(word in summary for word in ("Written:", "rowing", "cat", "rice"))


def test_a_long_fact_is_kept_whole_and_shown_to_the_model_in_part(make):
    service = make(llm := fact_model())
    text = "diary is " + "long " * 5000 + "indeed"
    assert service.remember_sync(text, user=ANA)["summary"] == text
    service.memorize_sync("[sport is rowing]", user=ANA)
    assert "reconcile" in tasks(llm)
    assert all(len(call.messages[-1].text) < 10_000 for call in llm.calls)


def test_a_corrected_fact_keeps_its_pin_and_its_old_text_is_a_new_fact(make):
    service = make()
    fact = service.remember_sync("I keep bees", user=ANA, pinned=True)
    assert "pinned" not in service.update_item(fact["id"], ANA, summary="I keep goats")
    earlier, _ = service.history(fact["id"], ANA)
    service.forget_sync(ANA, [earlier["id"]])
    assert "bees" not in everything(service, ANA)
    service.remember_sync("I keep bees", user=ANA)
    assert sorted(texts(service.list_items(ANA))) == ["I keep bees", "I keep goats"]
    assert pinned(service) == ["I keep goats"]


def test_it_survives_export_purge_and_reopening(make_service, tmp_path):
    with make_service(path=tmp_path / "store") as service:
        fact = service.remember_sync("Be brief", user=ANA, memory_type="instruction", pinned=True)
        service.forget_sync(ANA, [service.remember_sync("I keep xylophones", user=ANA)["id"]])
        service.purge()
        service.export(tmp_path / "backup", ANA)
    assert not any(b"xylophones" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())
    restored = make_service()
    restored.restore(tmp_path / "backup")
    for service in (restored, make_service(path=tmp_path / "store")):
        assert service.remember_sync("Be brief", user=ANA, memory_type="instruction") == fact
        assert [r["remembered"] for r in records(service) if r["kind"] == "item"] == [True]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"text": " "}, InputError, "not blank"),
        ({"text": ["a"]}, InputError, "use memorize"),
        ({"text": "a" * 1_000_001}, InputError, "characters"),
        ({"memory_type": "message"}, InputError, "one of profile"),
        ({"memory_type": None}, InputError, "one of profile"),
        ({"pinned": "false"}, InputError, "True or False"),
        ({"at": "soon"}, InputError, "at"),
        ({"user": None}, ScopeError, "user_id"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(service, arguments, error, message):
    with pytest.raises(error, match=message):
        service.remember_sync(**{"text": "I row", "user": ANA} | arguments)
    assert records(service) == []


def test_pinning_changes_nothing_else_and_calls_no_model(make):
    service = make(llm := fact_model(), embeddings=(embeddings := Counting()))
    items = service.memorize_sync("[home is Porto]", user=ANA)["items"]
    before, calls = records(service), (len(llm.calls), embeddings.calls)
    for pin, expected in ((True, ["[home is Porto]", "home is Porto"]), (False, [])):
        for item in items:
            assert service.update_item(item["id"], ANA, pinned=pin) == item | {"pinned": pin}
        assert pinned(service) == expected
    assert (len(llm.calls), embeddings.calls) == calls
    assert sorted(records(service), key=str) == sorted(before, key=str)
    assert texts(service.retrieve_sync("Porto", ANA)) == ["home is Porto"]


def test_a_pin_outlasts_resending_redating_and_editing_a_message(make):
    service = make()
    message = {"role": "user", "id": "m", "content": "[home is Porto]"}
    in_thread = service.memorize_sync(message, user=ANA, conversation_id="c")["items"][0]
    alone = service.memorize_sync("I row", user=ANA, at="2024-01-01")["items"][0]
    for item in (in_thread, alone):
        service.update_item(item["id"], ANA, pinned=True)
    for content in ("[home is Porto]", "[home is Oslo]"):
        service.memorize_sync(message | {"content": content}, user=ANA, conversation_id="c")
    service.memorize_sync("I row", user=ANA, at="2024-02-01")
    assert pinned(service) == ["I row", "[home is Oslo]"]
    service.update_item(alone["id"], ANA, summary="I sail")
    assert not service.update_item(in_thread["id"], ANA, summary="Gone", pinned=False)["pinned"]
    assert pinned(service) == ["I sail"]


def test_a_pin_set_while_the_model_reads_is_kept(make):
    def pin_then_extract(call):
        service.update_item(service.list_items(ANA)[0]["id"], ANA, pinned=True)
        return extract(call)

    service = make(fact_model(extract=pin_then_extract))
    assert len(service.memorize_sync("[home is Porto]", user=ANA)["items"]) == 2
    assert pinned(service) == ["[home is Porto]"]


def test_every_mention_in_scope_is_pinned_and_so_is_one_that_arrives_later(make):
    service = make()
    service.memorize_sync("[home is Porto]", user=ONE, at="2024-02-01")
    second = service.memorize_sync("[home is Porto still]", user=TWO, at="2024-03-01")["items"][-1]
    service.update_item(second["id"], TWO, pinned=True)
    assert pinned(service) == ["home is Porto still"]
    service.update_item(second["id"], ANA, pinned=True)
    service.memorize_sync("[home is Porto now]", user=ONE, at="2024-01-01")
    service.memorize_sync("[home is Oslo]", user=ONE)
    assert pinned(service) == ["home is Porto", "home is Porto now", "home is Porto still"]


@pytest.mark.parametrize(
    ("where", "changes", "message"),
    [
        (ANA, {}, "Pass summary, pinned or both"),
        (ANA, {"summary": "New", "pinned": 1}, "True or False"),
        (ANA, {"summary": "", "pinned": True}, "not blank"),
        (BEN, {"pinned": True}, "no item"),
    ],
)
def test_a_bad_update_changes_nothing(service, where, changes, message):
    fact = service.remember_sync("I row", user=ANA)
    before = records(service)
    with pytest.raises(InputError, match=message):
        service.update_item(fact["id"], where, **changes)
    assert records(service) == before
