import io
from datetime import UTC, datetime, timedelta

import pytest

from langchain_memu import ALL_SCOPES, ConfigError, InputError
from tests.support import ANA, BEN, texts
from tests.support.facts import current, everything, fact_model

START = datetime(2025, 6, 1, tzinfo=UTC)
SOON = START + timedelta(days=10)
RETENTION = {"memorize_config": {"retention_days": 10}}


class Clock:
    now = START

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture(params=[512, 0], ids=["index", "no index"])
def make(request, make_service, clock):
    def make(**settings):
        database = {"index_budget_mb": request.param}
        return make_service(llm=fact_model(), clock=clock, database_config=database, **settings)

    return make


def exported(service, where=ALL_SCOPES):
    service.export(file := io.StringIO(), where)
    return file.getvalue()


def every_read(service):
    options = {"route_intention": False, "sufficiency_check": False}
    return str(
        [
            everything(service, ANA),
            service.retrieve_sync("code", ANA, as_of=START + timedelta(days=1), **options),
            service.retrieve_sync("code", ANA, budget_tokens=500, **options),
            service.profile(ANA),
            service.preview_forget(ANA),
            exported(service),
            exported(service, ANA),
        ]
    )


@pytest.mark.parametrize("how", ["expires_at", "retention", "retention set later"])
def test_what_has_expired_is_in_no_read_and_purge_erases_it(make, clock, tmp_path, how):
    service = make(path=tmp_path, **(RETENTION if how == "retention" else {}))
    deadline = {"expires_at": SOON} if how == "expires_at" else {}
    said = service.memorize_sync("[code is QUOKKA]", user=ANA, conversation_id="c", **deadline)
    service.remember_sync("Likes QUOKKA", user=ANA, pinned=True, **deadline)
    clock.now += timedelta(days=5)
    service.memorize_sync("[home is Porto]", user=ANA, conversation_id="c")
    if how == "retention set later":
        service.close()
        service = make(path=tmp_path, **RETENTION)
    clock.now = SOON - timedelta(seconds=1)
    assert "code is QUOKKA (2025-06-01) home is Porto" in exported(service)
    assert "Likes QUOKKA" in every_read(service)
    clock.now = SOON
    assert "QUOKKA" not in every_read(service)
    assert [service.history(item["id"], ANA) for item in said["items"]] == [[], []]
    assert current(service) == ["home is Porto"]
    before = everything(service, ANA)
    service.purge()
    assert everything(service, ANA) == before
    assert not any(b"QUOKKA" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())


@pytest.mark.parametrize("index_mb", [512, 0])
@pytest.mark.parametrize("deadline", [SOON, None], ids=["expires_at", "retention set later"])
def test_a_write_removes_what_has_expired_before_a_model_can_see_it(
    make_service, clock, index_mb, deadline
):
    settings = {"llm": (llm := fact_model()), "clock": clock}
    first = make_service(database_config={"index_budget_mb": index_mb}, **settings)
    first.memorize_sync("[code is QUOKKA]", user=ANA, conversation_id="c", expires_at=deadline)
    service = make_service(**settings, **({} if deadline else RETENTION))
    service.store = first.store
    clock.now = SOON
    llm.calls.clear()
    service.memorize_sync("It is that one. [code is new]", user=ANA, conversation_id="c")
    service.consolidate_sync(ANA, again=True)
    assert llm.calls
    assert "QUOKKA" not in str([call.messages for call in llm.calls])


def test_a_fact_outlives_its_first_mention_and_an_expired_one_supersedes_nothing(make, clock):
    service = make()
    service.memorize_sync("A [pet is cat]", user=ANA, at="2025-01-01", expires_at=SOON)
    service.memorize_sync("B [pet is cat] [home is Rome]", user=ANA, at="2025-02-01")
    service.memorize_sync("C [home is Paris]", user=ANA, at="2025-03-01", expires_at=SOON)
    assert sorted(current(service)) == ["home is Paris", "pet is cat"]
    clock.now = SOON
    assert sorted(current(service)) == ["home is Rome", "pet is cat"]
    service.purge()
    assert sorted(current(service)) == ["home is Rome", "pet is cat"]


@pytest.mark.parametrize("dated", [False, True])
def test_resending_a_thread_does_not_bring_back_what_expired(make, clock, dated):
    service, thread = make(**RETENTION), []
    for number in range(4):
        clock.now = START + timedelta(days=6 * number)
        thread.append({"role": "user", "content": f"Note {number}"})
        thread[-1] |= {"created_at": clock.now} if dated else {}
        service.memorize_sync(thread, user=ANA, conversation_id="c")
    assert texts(service.list_items(ANA)) == ["Note 2", "Note 3"]


@pytest.mark.parametrize("has_ids", [False, True])
def test_a_later_turn_may_have_the_words_of_an_expired_one(make, clock, has_ids):
    service = make(**RETENTION)
    for number in range(2):
        clock.now = START + timedelta(days=11 * number)
        turn = [("user", "Any news?" if has_ids else f"Note {number}"), ("assistant", "Noted.")]
        said = [{"role": r, "content": t, "id": f"{r}{number}" * has_ids} for r, t in turn]
        assert service.memorize_sync(said, user=ANA, conversation_id="c")["warnings"] == []
    assert texts(service.list_items(ANA)) == [text for _, text in turn]


def test_a_date_in_the_future_does_not_lengthen_the_retention_period(make, clock):
    (service := make(**RETENTION)).memorize_sync("Bees", user=ANA, at="2099-01-01")
    clock.now = SOON
    assert service.list_items(ANA) == []


def test_an_import_leaves_out_what_is_already_too_old_and_says_so(make):
    said = [
        {"role": "user", "content": at, "created_at": at} for at in ("2024-01-01", "2025-05-30")
    ]
    result = (service := make(**RETENTION)).memorize_sync(said, user=ANA)
    assert texts(result["items"]) == ["2025-05-30"]
    assert "1 of the messages or passages had already expired" in result["warnings"][0]
    assert result["items"][0]["expires_at"] == "2025-06-09T00:00:00+00:00"
    service.memorize_sync(said, user=ANA, expires_at="2030-01-01")
    assert len(service.list_items(ANA)) == 2


@pytest.mark.parametrize("method", ["memorize_sync", "remember_sync"])
def test_storing_a_text_again_renews_it_with_its_facts(make, clock, method):
    service = make(**RETENTION)
    for days in (0, 8):
        clock.now = START + timedelta(days=days)
        getattr(service, method)("[home is Porto]", user=ANA)
    clock.now = SOON + timedelta(days=1)
    assert len(current(service)) == 1
    clock.now = SOON + timedelta(days=8)
    assert service.list_items(ANA) == []


def test_expires_at_overrides_retention_and_purge_reaches_every_user(make, clock):
    service = make(**RETENTION)
    service.memorize_sync("Handbook", user=ANA, expires_at="2100-01-01")
    (item,) = service.memorize_sync("Note", user=BEN)["items"]
    clock.now = SOON
    service.purge()
    assert (service.list_owners(), texts(service.list_items(ANA))) == (["ana"], ["Handbook"])
    with pytest.raises(InputError, match="no item"):
        service.update_item(item["id"], BEN, pinned=True)


def test_a_shorter_retention_period_applies_at_once(make, clock):
    first = make(memorize_config={"retention_days": 365})
    first.memorize_sync("[code is QUOKKA]", user=ANA)
    first.memorize_sync("Handbook", user=ANA, expires_at="2100-01-01")
    service, clock.now = make(**RETENTION), SOON
    service.store = first.store
    assert "QUOKKA" not in every_read(service)
    service.purge()
    assert texts(first.list_items(ANA)) == ["Handbook"]


@pytest.mark.parametrize("method", ["memorize_sync", "remember_sync"])
def test_only_expires_at_shortens_the_life_of_a_text_that_is_stored_again(make, method):
    write = getattr(service := make(**RETENTION), method)
    write("Bees", user=ANA, expires_at="2100-01-01")
    for given, year in [
        ({"at": "2020-01-01"}, "2100"),
        ({}, "2100"),
        ({"expires_at": SOON}, "2025"),
    ]:
        write("Bees", user=ANA, **given)
        assert [item["expires_at"][:4] for item in service.list_items(ANA)] == [year]


def test_a_bad_deadline_or_period_is_named(service, make_service):
    with pytest.raises(InputError, match="expires_at is not a time"):
        service.memorize_sync("Bees", user=ANA, expires_at=90)
    for days in (0, -1, "90", True, float("nan"), 10**6):
        with pytest.raises(ConfigError, match="retention_days"):
            make_service(memorize_config={"retention_days": days})
