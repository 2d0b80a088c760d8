import io
import json

import pytest
from pydantic import BaseModel

from langchain_memu import (
    ALL_SCOPES,
    InputError,
    MemoryService,
    MemuStore,
    ScopeError,
    SmartMemoryManager,
    UserConfig,
)
from langchain_memu.testing import HashingEmbeddings
from tests.store.clients import on_server
from tests.support import ANA, BEN, texts
from tests.support.facts import everything, fact_model

LONG = "Nothing much happened today. " * 400 + "\u2028 \0 🐝 I bought an oboe."


def stock(service):
    """Fills a service with every kind of record."""
    for at, city in (("2024-01-01T09:00+08:00", "Porto"), ("2024-06-01", "Oslo")):
        service.memorize_sync(f"[home is {city}]", user=ANA, at=at)
    result = service.memorize_sync(["a secret", LONG], user=ANA, conversation_id="c")
    service.forget_sync(ANA, [result["items"][0]["id"]])
    service.memorize_sync("我养蜜蜂", user=BEN)
    pairs = SmartMemoryManager(service)
    for share, question in enumerate(["How do I tune an oboe?", "How do I reset the router?"]):
        pair = pairs.add_conversation_sync(question, "No idea.", "ana", "help")
        pairs.review_sync(pair, "ana", 0.9, corrected_response="Like this.", share=bool(share))
    entries = MemuStore(service, owner=1, index=["text", "tags[*]"])
    entries.put(("notes", "ana"), "diet", {"text": "Is vegan", "tags": ["tofu", LONG], "n": 0.1})
    entries.put(("settings",), "theme", {"dark": True}, index=False)
    return service


@pytest.fixture
def stocked(make_service):
    return stock(make_service(llm=fact_model()))


@pytest.fixture(scope="module")
def exported():
    """The bytes of a full export, made once for the tests that need no live store behind it."""
    with MemoryService(llm=fact_model(), embeddings=HashingEmbeddings()) as service:
        stock(service).export(file := io.BytesIO(), ALL_SCOPES)
    return file.getvalue()


def pairs_and_entries(service):
    """What the smart filter and the LangGraph store give, best first."""
    pairs = SmartMemoryManager(service)
    found = pairs.get_smart_filtered_memories_sync("reset the router", "ben", "help")
    entries = [
        entry.dict() | {"score": None} for entry in MemuStore(service).search((), query="tofu")
    ]
    return pairs.list_conversations("ana"), [pair["query"] for pair in found], entries


@pytest.fixture
def backup(stocked, tmp_path):
    stocked.export(tmp_path / "all.jsonl", ALL_SCOPES)
    return tmp_path / "all.jsonl"


def test_an_export_round_trips_exactly_however_often_it_is_restored(stocked, backup, make_service):
    class Counting(HashingEmbeddings):
        def embed_documents(self, texts):
            assert not any("home" in text for text in texts)
            return super().embed_documents(texts)

    copy, again = make_service(embeddings=Counting()), io.StringIO()
    assert copy.restore(backup) == copy.restore(backup) == copy.export(again, ALL_SCOPES)
    assert again.getvalue().split("\n")[1:] == backup.read_text().split("\n")[1:]
    for user in (ANA, BEN):
        assert everything(copy, user) == everything(stocked, user)
    assert pairs_and_entries(copy) == pairs_and_entries(stocked)
    assert [len(found) for found in pairs_and_entries(copy)] == [2, 1, 2]
    assert backup.stat().st_mode & 0o777 == 0o600


def test_one_users_export_holds_only_theirs_and_what_they_forgot_stays_forgotten(
    stocked, make_service
):
    file, copy = io.BytesIO(), make_service()
    stocked.export(file, ANA)
    assert not any(word.encode() in file.getvalue() for word in ("蜜蜂", "a secret", "theme"))
    file.seek(0)
    copy.restore(file)
    assert copy.memorize_sync(["a secret", LONG], user=ANA, conversation_id="c")["items"] == []
    assert copy.list_items(ALL_SCOPES) == stocked.list_items(ANA)


def test_another_embedder_re_embeds(stocked, backup, make_service):
    copy = make_service(embeddings=HashingEmbeddings(97))
    copy.restore(backup)
    assert copy.list_items(ANA) == stocked.list_items(ANA)
    assert texts(copy.retrieve_sync("oboe", ANA, item={"ranking": "similarity"}))[0] == LONG
    assert pairs_and_entries(copy) == pairs_and_entries(stocked)
    assert MemuStore(copy).search((), query="tofu")[0].score == pytest.approx(1)


def test_a_store_moves_to_a_server(stocked, backup, make_service, chroma_url):
    copy = make_service(database_config=on_server(url=chroma_url))
    copy.restore(backup)
    assert everything(copy, ANA) == everything(stocked, ANA)
    assert pairs_and_entries(copy) == pairs_and_entries(stocked)


def test_a_restore_brings_back_what_was_forgotten_or_withdrawn_since(stocked, backup):
    before, pairs = pairs_and_entries(stocked), SmartMemoryManager(stocked)
    for pair in pairs.list_conversations("ana"):
        pairs.review_sync(pair["memory_id"], "ana", 0.8, share=False)
    assert pairs_and_entries(stocked)[1] == []
    stocked.forget_sync(BEN)
    stocked.restore(backup)
    assert (pairs_and_entries(stocked), texts(stocked.list_items(BEN))) == (before, ["我养蜜蜂"])


def test_what_is_not_a_file_is_refused(service, tmp_path):
    undecodable = io.TextIOWrapper(io.BytesIO(b"\xff"), "utf-8")
    for file in (None, b"{}", tmp_path, undecodable):
        with pytest.raises(InputError, match="path"):
            service.restore(file)
    with pytest.raises(InputError, match="path"):
        service.export(None, ANA)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_export_survives_windows(stocked, backup, make_service, encoding):
    backup.write_text(backup.read_text() + "\n", encoding, newline="\r\n")
    copy = make_service()
    copy.restore(backup)
    assert copy.list_items(BEN) == stocked.list_items(BEN)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda lines: [*lines[:3], lines[3].replace(b"ana", b"ben"), *lines[4:]],
            "line 4 .*checksum",
        ),
        (
            lambda lines: [*lines[:3], lines[3].replace(b"ana", b"\xff"), *lines[4:]],
            "line 4 is damaged",
        ),
        (lambda lines: [*lines[:3], lines[3][:50]], "line 4 .*not JSON"),
        (lambda lines: [*lines[:3], b"[]", *lines[3:]], "line 4 is damaged"),
        (lambda lines: lines[:5], "cut off after line 5"),
        (lambda lines: [lines[0], *lines[2:]], "counts"),
        (lambda lines: lines * 2, "follows the last line"),
        (lambda lines: lines[1:], "not an export"),
        (lambda lines: [json.dumps(json.loads(lines[0]) | {"version": 9}).encode()], "Upgrade"),
        (lambda lines: [], "cut off"),
    ],
)
def test_a_damaged_file_changes_nothing_and_names_its_line(
    exported, service, tmp_path, damage, message
):
    backup = tmp_path / "damaged.jsonl"
    backup.write_bytes(b"\n".join(damage(exported.splitlines())))
    with pytest.raises(InputError, match=message):
        service.restore(backup)
    assert service.export(io.StringIO(), ALL_SCOPES) == 0


def test_undeclared_scope_fields_are_refused(backup, make_service):
    class Tenant(BaseModel):
        org: str

    with pytest.raises(InputError, match="UserConfig"):
        make_service(user_config=UserConfig(model=Tenant)).restore(backup)


def test_a_failed_export_leaves_the_last_backup(stocked, backup):
    before = backup.read_bytes()
    with pytest.raises(ScopeError):
        stocked.export(backup, {})
    with pytest.raises(InputError, match="directory"):
        stocked.export(backup.parent / "missing" / "x", ANA)
    assert (backup.read_bytes(), list(backup.parent.iterdir())) == (before, [backup])


def test_an_empty_store_round_trips(service, make_service, tmp_path):
    assert service.export(tmp_path / "x", ALL_SCOPES) == make_service().restore(tmp_path / "x") == 0
