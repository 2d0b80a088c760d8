import pytest

from langchain_memu import ALL_SCOPES, ConfigError, InputError, ScopeError
from tests.support import ANA, BEN, texts
from tests.support.facts import current, everything, extract, facts, one_fact, read_by

LATER = {"extract": False}
HOMES = [("2024-01-10", "Porto"), ("2024-06-10", "Oslo"), ("2024-12-10", "Rome")]


def reworded(call):
    return {"facts": [f | {"text": f["text"] + " anew"} for f in extract(call)["facts"]]}


def by_model(*models):
    """An extraction rule that a test can swap for the next."""
    left = list(models)
    return (lambda call: left[0](call) if callable(left[0]) else left[0]), lambda: left.pop(0)


async def test_it_reads_what_is_unread_in_its_scope_once(with_model):
    service, llm = with_model(LATER)
    for at, town in reversed(HOMES):
        service.memorize_sync([f"[home is {town}]", ("assistant", "[a is b]")], user=ANA, at=at)
    service.memorize_sync("[home is Lima]", user=ANA | {"agent_id": "other"})
    service.memorize_sync("[home is Kyiv]", user=BEN)
    assert await service.consolidate(ANA) == {"read": 4, "unread": 0, "facts": 4, "warnings": []}
    assert read_by(llm) == [[f"[home is {town}]" for _, town in HOMES], ["[home is Lima]"]]
    assert (current(service), current(service, BEN)) == (["home is Rome", "home is Lima"], [])
    assert "Written: home is Rome" in str(service.list_categories(ANA))
    assert "Written: home is Lima" in str(service.list_resources(ANA))
    llm.calls.clear()
    assert (service.consolidate_sync(ANA)["read"], llm.calls) == (0, [])


def test_it_shows_progress_if_asked(with_model, capsys):
    service, _ = with_model(LATER)
    service.memorize_sync("[pet is cat]", user=ANA)
    service.consolidate_sync(ANA)
    assert capsys.readouterr().err == ""
    service.consolidate_sync(ANA, again=True, progress=True)
    assert "Reading: 100%" in capsys.readouterr().err


@pytest.mark.parametrize("padding", ["", " filler" * 600], ids=["one window", "several"])
@pytest.mark.parametrize("second", [extract, reworded])
def test_again_rebuilds_a_chain_of_facts_without_doubling_it(with_model, padding, second):
    rule, swap = by_model(extract, second)
    service, _ = with_model(extract=rule)
    for at, town in HOMES:
        service.memorize_sync(f"[home is {town}]{padding}", user=ANA, at=at)
    swap()
    assert service.consolidate_sync(ANA, again=True)["read"] == 3
    (fact,) = facts(service.list_items(ANA))
    ending = " anew" * (second is reworded)
    assert texts(service.history(fact["id"], ANA)) == [f"home is {t}{ending}" for _, t in HOMES]
    assert fact["reinforcement_count"] == 1
    (goals,) = (c for c in service.list_categories(ANA) if c["name"] == "goals")
    assert goals["summary"] == f"Written: home is Rome{ending} (2024-12-10)"


def test_again_undoes_a_wrong_supersession(with_model):
    wrong = {"decisions": [{"id": "n1", "conflicts_with": ["k1"]}]}
    service, _ = with_model(reconcile=[wrong, {"decisions": []}])
    service.memorize_sync("[pet is cat]", user=ANA, at="2024-01-01")
    service.memorize_sync("[car is red]", user=ANA)
    assert current(service) == ["car is red"]
    service.consolidate_sync(ANA, again=True)
    assert current(service) == ["pet is cat", "car is red"]


def test_again_mends_a_date_and_keeps_the_facts_id_and_pin(with_model):
    text = "User will have a check-up"
    service, _ = with_model(
        extract=[one_fact(text, type="profile"), one_fact(text, when="20 March")]
    )
    said = "I will have a check-up on 20 March"
    old = service.memorize_sync(said, user=ANA, at="2025-03-12")["items"][-1]
    service.update_item(old["id"], ANA, pinned=True)
    service.consolidate_sync(ANA, again=True)
    (new,) = service.profile(ANA)
    assert (old["happened_at"], new["happened_at"]) == (None, "2025-03-20")
    assert (new["id"], new["pinned"]) == (old["id"], True)


def test_again_keeps_edits_pins_and_remembered_facts_and_brings_nothing_back(with_model):
    rule, swap = by_model(extract, reworded)
    service, llm = with_model(extract=rule)
    said = ["[pet is cat]", "[car is red]", "[pin is 4821]", "[tea is green]", "[job is none]"]
    items = service.memorize_sync(said, user=ANA, conversation_id="c")["items"]
    pet, car, pin, *_ = facts(items)
    service.update_item(pet["id"], ANA, summary="pet is lynx")
    service.update_item(car["id"], ANA, pinned=True)
    service.forget_sync(ANA, [pin["id"]])
    service.update_item(items[4]["id"], ANA, summary="[job is nurse]")
    service.remember_sync("home is Oslo", user=ANA)
    swap()
    llm.calls.clear()
    service.consolidate_sync(ANA, again=True)
    assert sorted(current(service)) == [
        "car is red",
        "home is Oslo",
        "job is nurse anew",
        "pet is lynx",
        "tea is green anew",
    ]
    assert [entry["summary"] for entry in service.profile(ANA) if entry["pinned"]] == ["car is red"]
    assert "4821" not in everything(service, ANA) + str(llm.calls)


@pytest.mark.parametrize(
    "poor", [TimeoutError("slow"), "nonsense", {"facts": [{}]}, one_fact("Zebras juggle")]
)
def test_a_poor_reply_to_again_leaves_the_facts_as_they_were(with_model, poor):
    service, _ = with_model(extract=[extract, poor])
    service.memorize_sync("[pet is cat]", user=ANA)
    before = service.list_items(ANA)
    result = service.consolidate_sync(ANA, again=True)
    assert (result["unread"], bool(result["warnings"])) == (1, True)
    assert service.list_items(ANA) == before


def test_again_drops_a_fact_that_the_model_no_longer_finds(with_model):
    service, _ = with_model(extract=[extract, {"facts": []}])
    service.memorize_sync("In my novel, [pet is dragon]", user=ANA)
    service.consolidate_sync(ANA, again=True)
    assert current(service) == []
    assert "Written" not in everything(service, ANA)


@pytest.mark.parametrize("change", ["edit", "forget"])
def test_what_changes_while_the_model_reads_again_is_respected(with_model, change):
    def meddling(call):
        if change == "edit":
            service.update_item(fact["id"], ANA, summary="pet is lynx")
        else:
            service.forget_sync(ANA, [fact["id"]])
        return reworded(call)

    service, _ = with_model(extract=[extract, meddling])
    fact = service.memorize_sync("[pet is cat]", user=ANA)["items"][-1]
    service.consolidate_sync(ANA, again=True)
    assert current(service) == ["pet is lynx"] * (change == "edit")


def test_again_keeps_every_fact_of_a_message_that_takes_several_prompts(with_model):
    service, _ = with_model()
    service.memorize_sync("[pet is cat] " + "Nothing much. " * 1500 + "[car is red]", user=ANA)
    service.consolidate_sync(ANA, again=True)
    assert current(service) == ["pet is cat", "car is red"]


def test_it_needs_a_model_an_owner_and_a_real_flag(with_model, service):
    with pytest.raises(ConfigError, match="needs a chat model"):
        service.consolidate_sync(ANA)
    service, _ = with_model()
    for where in (None, ALL_SCOPES):
        with pytest.raises(ScopeError):
            service.consolidate_sync(where)
    with pytest.raises(InputError, match="again"):
        service.consolidate_sync(ANA, again="no")


def test_again_keeps_the_order_of_messages_that_were_said_at_one_time(with_model):
    service, _ = with_model()
    york = service.memorize_sync(["[home is Leeds]", "[home is York]"], user=ANA)["items"][-1]
    service.update_item(york["id"], ANA, summary="home is York, England")
    service.consolidate_sync(ANA, again=True)
    assert current(service) == ["home is York, England"]


def test_a_message_that_is_read_late_does_not_outrank_its_correction(with_model):
    service, _ = with_model(extract=[TimeoutError("slow"), extract])
    said = ["[home is Leeds]" + " filler" * 600, "[home is York]" + " filler" * 600]
    service.memorize_sync(said, user=ANA)
    assert (service.consolidate_sync(ANA)["read"], current(service)) == (1, ["home is York"])


def test_again_keeps_a_fact_whose_new_wording_is_rejected(with_model):
    second = [{"text": "home is Leeds now", "sources": 1}, {"text": "Vegetarian", "sources": 2}]
    service, _ = with_model(extract=[extract, {"facts": second}])
    service.memorize_sync(["[home is Leeds]", "[meat is out]"], user=ANA)
    service.consolidate_sync(ANA, again=True)
    assert current(service) == ["home is Leeds now", "meat is out"]
