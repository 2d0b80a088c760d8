import io
import re

import pytest
from langchain_core.documents import Document

from langchain_memu import ConfigError, InputError
from langchain_memu.testing import HashingEmbeddings
from tests.support import ANA, texts
from tests.support.facts import fact_model

CARD = "4111 1111 1111 1111"
PNG = b"\x89PNG\r\n\x1a\n"


def hide_cards(text):
    return None if "off the record" in text else re.sub(r"(?:\d{4} ?){4}", "<card> ", text)


class Watched(HashingEmbeddings):
    def __init__(self):
        super().__init__()
        self.seen = []

    def embed_documents(self, texts):
        self.seen += texts
        return super().embed_documents(texts)

    def embed_query(self, text):
        self.seen.append(text)
        return super().embed_query(text)


def test_redacted_text_is_never_embedded_stored_or_sent(make_service, tmp_path):
    route = {"needs_retrieval": True}
    llm = fact_model(route=route, describe={"description": f"A card, {CARD}"})
    store, embeddings = tmp_path / "store", Watched()
    service = make_service(path=store, llm=llm, embeddings=embeddings, redact=hide_cards)
    (tmp_path / "chat.txt").write_text(f"Ana: pay with {CARD}\nBen: done\nAna: ok\nBen: bye")
    (tmp_path / f"{CARD}.png").write_bytes(PNG)
    message = {
        "role": "user",
        "name": CARD,
        "content": f"[card is {CARD}]",
        "metadata": {"n": CARD},
    }
    (item, _) = service.memorize_sync(message, user=ANA, metadata={"card": CARD})["items"]
    # The splitter would cut this text in the middle of the number.
    service.memorize_sync(Document("word " * 98 + CARD + " word" * 50), user=ANA)
    for name in ("chat.txt", f"{CARD}.png"):
        service.memorize_sync(resource_url=tmp_path / name, user=ANA)
    service.remember_sync(f"Pays with {CARD}", user=ANA, metadata={"card": CARD})
    service.update_item(item["id"], ANA, summary=f"Now {CARD}")
    context = service.retrieve_sync([f"Charge {CARD}", ("ai", CARD), f"And {CARD}?"], ANA)
    service.export(file := io.StringIO(), ANA)
    seen = str([embeddings.seen, [call.messages for call in llm.calls], context, texts_of(file)])
    assert "<card>" in seen
    assert "1111" not in seen
    assert not any(b"1111 1111" in f.read_bytes() for f in store.rglob("*") if f.is_file())


def texts_of(export):
    return re.sub(r'"(vectors|probe|check|features)": "[^"]*"|[0-9a-f]{32}', "", export.getvalue())


def test_none_stores_nothing_of_that_text(make_service):
    service = make_service(redact=hide_cards)
    (item,) = service.memorize_sync(["Bees", "This is off the record"], user=ANA)["items"]
    assert service.memorize_sync("off the record", user=ANA, modality="document")["items"] == []
    assert service.remember_sync("off the record", user=ANA) is None
    with pytest.raises(InputError, match="redact"):
        service.update_item(item["id"], ANA, summary="off the record")
    assert not service.retrieve_sync("Bees, off the record", ANA)["needs_retrieval"]
    assert texts(service.list_items(ANA)) == ["Bees"]


def test_a_thread_that_is_sent_again_is_still_recognised(make_service):
    service, thread = make_service(redact=hide_cards), []
    for text in [f"Use {CARD}", "off the record", "Thanks"]:
        service.memorize_sync(thread := [*thread, text], user=ANA, conversation_id="c")
    assert texts(service.list_items(ANA)) == ["Use <card> ", "Thanks"]


@pytest.mark.parametrize(("outcome", "error"), [(KeyError("down"), KeyError), (7, ConfigError)])
async def test_if_the_hook_fails_nothing_is_stored(make_service, outcome, error):
    def redact(text):
        if text == "Second" and isinstance(outcome, Exception):
            raise outcome
        return outcome if text == "Second" else text

    service = make_service(redact=redact)
    with pytest.raises(error):
        await service.memorize(["First", "Second"], user=ANA)
    with pytest.raises(error):
        await service.retrieve("Second", ANA)
    assert service.list_items(ANA) == []


def test_the_hook_must_be_a_plain_function(make_service):
    with pytest.raises(ConfigError, match="redact must be a plain function"):
        make_service(redact="cards")
