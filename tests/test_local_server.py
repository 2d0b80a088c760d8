"""The whole path against a real model server. docs/evaluation.md says how to start one.

A tiny model answers badly, so these tests check the protocol and never the answers.
"""

import os
import re

import pytest

from langchain_memu.evaluation import (
    BaseAgent,
    ServiceMemory,
    batch_judge,
    compute_metrics,
    get_client,
    load_dataset,
    run_eval,
)
from tests.evaluation.data import locomo, saved
from tests.support import ANA, texts

URL = os.environ.get("MEMU_TEST_LLM_URL")
ENDPOINT = {"base_url": URL, "max_tokens": 64, "timeout": 180}
# A poor reply is the model's fault. A failed call is ours.
REJECTED = re.compile("the call failed")

pytestmark = pytest.mark.skipif(not URL, reason="MEMU_TEST_LLM_URL names no model server")


@pytest.fixture(params=[True, False], ids=["structured", "free text"])
def endpoint(request):
    return ENDPOINT | {"structured_output": request.param}


@pytest.fixture
def service(make_service, local_model, endpoint):
    return make_service(llm="local", llm_profiles={"default": endpoint}, embeddings=local_model)


@pytest.mark.parametrize("method", ["rag", "llm"])
def test_questions_are_memorized_retrieved_answered_and_judged(
    service, endpoint, method, tmp_path, caplog
):
    record = locomo()
    record["qa"] = record["qa"][::2]
    llm = get_client("local", **endpoint)
    # The other test covers these two stages, which a tiny model decides at random.
    memory = ServiceMemory(service, method=method, route_intention=False, sufficiency_check=False)
    agent = BaseAgent(memory, llm)
    results = run_eval(load_dataset("locomo", saved(tmp_path, record)), agent, concurrency=3)
    verdicts = batch_judge(results, llm, concurrency=3)
    overall = compute_metrics(results, verdicts)["overall"]

    assert (overall["count"], overall["failed"]) == (3, 0)
    assert all(result["prediction"] for result in results)
    assert overall["context_tokens"] > 0
    assert not REJECTED.search(caplog.text)
    for verdict in verdicts:
        if verdict["error"]:
            is_poor = "not a verdict" in verdict["error"] and not endpoint["structured_output"]
            assert is_poor or "cut off" in verdict["error"]


@pytest.mark.parametrize("method", ["rag", "llm"])
async def test_the_server_accepts_every_prompt_and_poor_replies_lose_nothing(service, method):
    said = ["I keep bees on the roof.", "I bought a cello."]
    stored = await service.memorize(said, user=ANA)
    context = await service.retrieve("What do I keep on the roof?", ANA, method=method)

    assert set(said) <= set(texts(service.list_items(ANA)))
    assert set(texts(context)) <= set(texts(service.list_items(ANA)))
    assert context["trace"][0]["tokens"] > 0
    assert not REJECTED.search(" ".join(stored["warnings"] + context["warnings"]))
