"""Every released format must open, whole. Never rewrite a fixture: add one.

To add the fixture of a new format: python -m tests.test_formats tests/fixtures/format-N
"""

import json
import shutil
import sys
import zlib
from datetime import UTC, datetime
from pathlib import Path

import pytest
from langchain_core.embeddings import Embeddings

from langchain_memu import ALL_SCOPES, MemoryService, MemuStore, SmartMemoryManager
from tests.support import ANA, BEN, ROOT, texts
from tests.support.facts import fact_model, facts

FIXTURES = sorted(ROOT.glob("tests/fixtures/format-*"))
LONG = "Nothing much happened today. " * 150 + "I bought an oboe."
THREAD = [
    {"role": "user", "id": "m1", "name": "Ana", "content": "a secret"},
    {"role": "assistant", "content": "Noted."},
    {"role": "user", "id": "m3", "content": LONG},
]
CY = {"user_id": "cy"}
WISH = {"text": "Use metric units", "user": CY, "memory_type": "instruction"}


class FrozenEmbeddings(Embeddings):
    """Depends on nothing in the package, so that its vectors never change."""

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        slots = [zlib.crc32(word.encode()) % 16 for word in text.split()]
        return [float(slots.count(slot)) for slot in range(16)]


def open_service(path=None, **arguments):
    now = datetime(2025, 6, 15, tzinfo=UTC)
    return MemoryService(path, embeddings=FrozenEmbeddings(), clock=lambda: now, **arguments)


def contents(service):
    items = service.list_items(ALL_SCOPES)
    entries = MemuStore(service).search(("notes",))
    return {
        "items": items,
        "histories": [service.history(fact["id"], ALL_SCOPES) for fact in facts(items)],
        "resources": [
            {key: resource[key] for key in ("id", "modality", "conversation_id", "scope")}
            for resource in service.list_resources(ALL_SCOPES)
        ],
        "written": sorted(
            text
            for layer in (service.list_categories(ANA), service.list_resources(ANA))
            for result in layer
            if (text := result.get("summary") or result["caption"]).startswith("Written:")
        ),
        "pairs": SmartMemoryManager(service).list_conversations(ALL_SCOPES),
        "entries": [entry.dict() for entry in entries],
    }


def like(found, expected):
    """`found` without the keys that later releases added."""
    if isinstance(expected, dict):
        return {key: like(found[key], expected[key]) for key in expected}
    if isinstance(expected, list):
        return [like(one, other) for one, other in zip(found, expected, strict=True)]
    return found


def test_there_is_a_fixture_of_the_current_format(tmp_path):
    open_service(tmp_path).close()
    current = json.loads((tmp_path / "memu.json").read_text())["format"]
    assert [path.name for path in FIXTURES] == [f"format-{n}" for n in range(1, current + 1)]


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
@pytest.mark.parametrize("source", ["store", "export"])
def test_a_released_store_and_export_open_whole(fixture, source, tmp_path):
    if source == "store":
        shutil.copytree(fixture / "store", tmp_path, dirs_exist_ok=True)
    with open_service(tmp_path) as service:
        if source == "export":
            service.restore(fixture / "export.jsonl")
        expected = json.loads((fixture / "contents.json").read_bytes())
        assert like(contents(service), expected) == expected
        assert texts(service.retrieve_sync("oboe", ANA))[0] == LONG
        assert texts(service.retrieve_sync("蜜蜂", BEN)) == ["我养蜜蜂"]
        assert (
            len(SmartMemoryManager(service).get_smart_filtered_memories_sync("?", "ben", "desk"))
            == 1
        )
        # Ids must be derived as before: a resent thread adds nothing, not even what was forgotten.
        assert service.memorize_sync(THREAD, user=ANA, conversation_id="c")["items"] == []
        assert service.memorize_sync("我养蜜蜂", user=BEN | {"session_id": "s"})["items"] == []


@pytest.mark.parametrize("fixture", FIXTURES[1:], ids=lambda path: path.name)
def test_a_remembered_fact_keeps_its_pin_and_is_not_stored_again(fixture, tmp_path):
    shutil.copytree(fixture / "store", tmp_path, dirs_exist_ok=True)
    with open_service(tmp_path) as opened, open_service() as restored:
        restored.restore(fixture / "export.jsonl")
        for service in (opened, restored):
            (stored,) = service.list_items(CY)
            assert service.remember_sync(**WISH) == stored | {"pinned": True}


def write_fixture(folder):
    with open_service(folder / "store", llm=fact_model()) as service:
        for day, said in enumerate(["home is Porto", "home is Oslo", "home is Oslo still"], 1):
            service.memorize_sync(f"[{said}]", user=ANA, at=f"2024-01-0{day}T09:00+08:00")
        items = service.memorize_sync(THREAD, user=ANA, conversation_id="c", at="2024-02-01")[
            "items"
        ]
        service.forget_sync(ANA, [items[0]["id"]])
        service.memorize_sync("我养蜜蜂", user=BEN | {"session_id": "s"})
        service.remember_sync(**WISH, pinned=True, at="2024-02-02")
        tagged = {"role": "user", "content": "[trip is Rome]", "metadata": {"n": 1.5, "ok": True}}
        service.memorize_sync(tagged, user=ANA, metadata={"project": "x"}, expires_at="2030-01-01")
        edited = service.remember_sync("I keep geese", user=ANA, at="2024-02-03")
        service.update_item(edited["id"], ANA, summary="I keep goats")
        manager = SmartMemoryManager(service)
        pair = manager.add_conversation_sync("Refunds?", "No.", "ana", "desk", "2024-03-01")
        manager.review_sync(pair, "ana", 0.9, corrected_response="Yes.", share=True)
        manager.add_conversation_sync("Wifi?", "Free.", "ben", "desk", "2024-03-02")
        MemuStore(service, owner=1).put(("notes", "ana"), "diet", {"text": "No meat", "n": [1.5]})
        MemuStore(service, owner=1).put(("notes", "ana"), "soon", {"text": "Call back"}, ttl=60)
        service.purge()
        service.export(folder / "export.jsonl", ALL_SCOPES)
        text = json.dumps(contents(service), ensure_ascii=False, indent=1)
    (folder / "contents.json").write_text(text + "\n", "utf-8")
    (folder / "store/memu.lock").unlink(missing_ok=True)


if __name__ == "__main__":
    write_fixture(Path(sys.argv[1]))
