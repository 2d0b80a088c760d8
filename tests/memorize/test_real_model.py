"""Extraction against a real model server. docs/evaluation.md says how to start one."""

import os

import pytest

from langchain_memu.domain.config import DEFAULT_CATEGORIES
from tests.support import ANA, BEN, texts
from tests.support.facts import everything, facts

URL = os.environ.get("MEMU_TEST_LLM_URL")
SAID = [
    "I live in Porto.",
    "I moved to Oslo yesterday.",
    "My dog is called Biscuit.",
    "我对花生过敏",
    "He has been deaf since 2020.",
]


@pytest.mark.skipif(not URL, reason="MEMU_TEST_LLM_URL names no model server")
@pytest.mark.parametrize("structured", [True, False], ids=["structured", "free text"])
def test_a_poor_model_corrupts_nothing(make_service, local_model, structured):
    profile = {"base_url": URL, "max_tokens": 150, "timeout": 180, "structured_output": structured}
    service = make_service(llm="local", llm_profiles={"default": profile}, embeddings=local_model)
    for number, text in enumerate(SAID):
        message = {"role": "user", "id": number, "content": text}
        result = service.memorize_sync(message, user=ANA, conversation_id="c")
        print(text, texts(facts(result["items"])), result["warnings"])
    wish = service.remember_sync("Use metric units", user=ANA, memory_type="instruction")
    print(service.consolidate_sync(ANA, again=True))
    assert service.history(wish["id"], ANA)

    items = service.list_items(ANA)
    assert [item["summary"] for item in items if item["memory_type"] == "message"] == SAID
    known = {category.name for category in DEFAULT_CATEGORIES}
    for fact in facts(items):
        assert set(fact["message_ids"]) <= set("01234")
        assert set(fact["categories"]) <= known
    reader = make_service()
    reader.store = service.store
    reader.forget_sync(
        ANA, [wish["id"], *(i["id"] for i in items if i["memory_type"] == "message")]
    )
    assert everything(reader, ANA) == everything(reader, BEN)
