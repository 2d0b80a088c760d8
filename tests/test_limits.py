import io
import itertools
import math

import pytest

from langchain_memu import ConfigError, InputError, MemuStore, ModelError
from langchain_memu.domain import limits
from langchain_memu.testing import HashingEmbeddings
from tests.support import ANA, ROOT, texts


def nested(depth):
    value = "deep"
    for _ in range(depth):
        value = {"in": value}
    return value


def huge_file(folder):
    with (folder / "huge.txt").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    return folder / "huge.txt"


def deep_file(folder):
    (folder / "deep.json").write_text("[" * 101 + "]" * 101)
    return folder / "deep.json"


PAST_THE_LIMIT = {
    "MESSAGE_CHARS": lambda s, _: s.memorize_sync(["Hi", "x" * 1_000_001], user=ANA),
    "MESSAGES_PER_CALL": lambda s, _: s.memorize_sync(itertools.repeat("Hi"), user=ANA),
    "NAME_CHARS": lambda s, _: s.memorize_sync("Hi", user=ANA, conversation_id="c" * 513),
    "FILE_BYTES": lambda s, folder: s.memorize_sync(resource_url=huge_file(folder), user=ANA),
    "JSON_DEPTH": lambda s, folder: s.memorize_sync(resource_url=deep_file(folder), user=ANA),
    "QUERY_CHARS": lambda s, _: s.retrieve_sync("x" * 100_001, ANA),
    "TOP_K": lambda s, _: s.retrieve_sync("bees", ANA, item={"top_k": 1001}),
    "ROUNDS": lambda s, _: s.retrieve_sync("bees", ANA, max_rounds=11),
}


@pytest.mark.parametrize("name", PAST_THE_LIMIT)
def test_past_a_limit_comes_a_refusal_that_names_it_and_nothing_is_stored(service, tmp_path, name):
    limit = getattr(limits, name)
    with pytest.raises((InputError, ConfigError), match=f"{limit:,}|{limit}"):
        PAST_THE_LIMIT[name](service, tmp_path)
    assert service.export(io.StringIO(), ANA) == 0
    assert f"| {limit:,} " in (ROOT / "docs/operations.md").read_text()


def test_what_is_exactly_at_a_limit_is_accepted(service, make_service):
    longest = "I keep bees" + " " * (limits.MESSAGE_CHARS - 12) + "!"
    service.memorize_sync(longest, user=ANA, conversation_id="c" * limits.NAME_CHARS)
    options = {"item": {"top_k": limits.TOP_K}, "max_rounds": limits.ROUNDS}
    query = "bees " * (limits.QUERY_CHARS // 5)
    assert texts(service.retrieve_sync(query, ANA, **options)) == [longest]


def test_the_deepest_value_survives_an_export(service, make_service):
    file, copy = io.BytesIO(), make_service()
    MemuStore(service, owner=0).put(("ana",), "key", nested(limits.JSON_DEPTH))
    service.export(file, ANA)
    copy.restore(io.BytesIO(file.getvalue()))
    assert MemuStore(copy).get(("ana",), "key").value == nested(limits.JSON_DEPTH)


def test_odd_characters_survive_a_purge_a_reopening_and_an_export(make_service, tmp_path):
    # The long ones put each character at the seam between two rows of a record.
    given = ["a\0b", "\0", "half \ud83d", "👩‍👩‍👧 🐝", "\ufffe\uffff\x85", '"\\\0🐝' * 900]
    kept = [text.replace("\ud83d", "\ufffd") for text in given]
    with make_service(path=tmp_path) as service:
        messages = [{"role": "user", "content": t, "name": t[:9], "id": t[:9]} for t in given]
        service.memorize_sync(messages, user=ANA, conversation_id="\0\ud83d")
        service.purge()
    reopened, copy, file = make_service(path=tmp_path), make_service(), io.BytesIO()
    reopened.export(file, ANA)
    copy.restore(io.BytesIO(file.getvalue()))
    assert texts(reopened.list_items(ANA)) == texts(copy.list_items(ANA)) == kept
    assert texts(copy.retrieve_sync("half \ud83d \0", ANA))[0] == kept[2]


@pytest.mark.parametrize(
    "vector", [[math.nan] * 16, [math.inf] * 16, [1.0] * 15, [], None, ["x"] * 16], ids=str
)
@pytest.mark.parametrize("reopened", [False, True])
def test_a_bad_vector_is_an_error_that_stores_nothing(make_service, tmp_path, vector, reopened):
    class Faulty(HashingEmbeddings):
        def embed_query(self, text):
            return vector if "wasp" in text else super().embed_query(text)

    place = {"path": tmp_path if reopened else None, "embeddings": Faulty(16)}
    service = make_service(**place)
    service.memorize_sync("I keep bees", user=ANA)
    if reopened:
        service.close()
        service = make_service(**place)
    for said in ("wasp", ["I swim", "wasp"]):
        with pytest.raises(ModelError):
            service.memorize_sync(said, user=ANA)
    service.memorize_sync("I row", user=ANA)
    assert texts(service.retrieve_sync("bees", ANA)) == ["I keep bees", "I row"]
