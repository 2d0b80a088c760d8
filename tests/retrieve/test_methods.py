import pytest

from langchain_memu.testing import ScriptedChatModel
from tests.support import ANA, tasks, texts

NOTES = ["I keep bees on the roof", "My sister lives in Oslo", "I row every morning"]
ITEMS_ONLY = {
    "route_intention": False,
    "sufficiency_check": False,
    "category": {"enabled": False},
    "resource": {"enabled": False},
}


def choose(word):
    def reply(call):
        chosen = [c["id"] for c in call.data["candidates"] if word in c["text"]]
        ids = ["999", *chosen, *chosen]
        return {"results": [{"id": id, "reason": f"mentions {word}"} for id in ids]}

    return reply


@pytest.fixture
def ranked_by(make_service):
    def make(script, notes=NOTES, config=ITEMS_ONLY):
        llm, writer = ScriptedChatModel(script), make_service()
        service = make_service(llm=llm, retrieve_config=config)
        service.store = writer.store
        writer.memorize_sync(notes, user=ANA)
        return service, llm

    return make


def test_the_model_reads_a_small_layer_whole_and_unknown_ids_are_dropped(ranked_by):
    service, llm = ranked_by({"rank": choose("Oslo")})
    (item,) = service.retrieve_sync("family abroad", ANA, method="llm", explain=True)["items"]
    assert sum(item["signals"].values()) == pytest.approx(item["score"])
    assert (item["summary"], item["reason"]) == (NOTES[1], "mentions Oslo")
    assert len(llm.calls[0].data["candidates"]) == 3


def test_the_model_ranks_every_layer(ranked_by):
    service, llm = ranked_by({"rank": {"results": [1]}}, config={"method": "llm"})
    context = service.retrieve_sync("bees", ANA, route_intention=False, sufficiency_check=False)
    assert [call.data["layer"] for call in llm.calls] == ["categories", "items", "resources"]
    assert [len(context[layer]) for layer in ("categories", "items", "resources")] == [1, 1, 1]


def test_only_invented_ids_fall_back_but_an_empty_choice_stands(ranked_by):
    service, _ = ranked_by({"rank": [choose("nothing"), {"results": []}]})
    context = service.retrieve_sync("bees", ANA, method="llm")
    assert texts(context)[0] == NOTES[0]
    assert "do not exist" in context["warnings"][0]
    assert service.retrieve_sync("bees", ANA, method="llm")["items"] == []


def test_the_rankers_prompt_is_bounded_and_keeps_the_best_candidates(ranked_by):
    filler = [f"Diary entry {n}: " + "an ordinary day. " * (n % 60) for n in range(600)]
    service, llm = ranked_by({"rank": choose("Oslo")}, notes=filler + NOTES)
    context = service.retrieve_sync(
        "sister", ANA, method="llm", llm_budget_tokens=1000, category={"enabled": True}
    )
    assert texts(context) == [NOTES[1]]
    assert all(len(call.messages[-1].text) < 4 * 1000 + 200 for call in llm.calls)


@pytest.mark.parametrize(("query", "calls"), [(NOTES[1], []), ("family abroad", ["rank"])])
def test_hybrid_asks_the_model_only_on_low_confidence(ranked_by, query, calls):
    service, llm = ranked_by({"rank": choose("Oslo")})
    assert texts(service.retrieve_sync(query, ANA, method="hybrid"))[0] == NOTES[1]
    assert tasks(llm) == calls


@pytest.mark.parametrize(("kind", "calls"), [("factual", []), ("reasoning", ["rank"])])
def test_auto_lets_the_router_choose(ranked_by, kind, calls):
    script = {"route": {"needs_retrieval": True, "kind": kind}, "rank": choose("Oslo")}
    service, llm = ranked_by(script)
    service.retrieve_sync("sister", ANA, method="auto", route_intention=True)
    assert tasks(llm) == ["route", *calls]


@pytest.mark.parametrize("method", ["hybrid", "auto"])
def test_without_a_model_hybrid_and_auto_are_rag(service, method):
    service.memorize_sync(NOTES, user=ANA)
    assert texts(service.retrieve_sync("sister", ANA, method=method))[0] == NOTES[1]


def test_similarity_is_the_cosine(service):
    service.memorize_sync(["bees", "bees goats"], user=ANA)
    items = service.retrieve_sync("bees", ANA, item={"ranking": "similarity"})["items"]
    assert [item["score"] for item in items] == pytest.approx([1, 0.5**0.5])


def test_salience_halves_with_each_half_life(service):
    for conversation, at in (("old", "2025-05-26T12:00Z"), ("new", "2025-06-15T12:00Z")):
        service.memorize_sync("I keep bees", user=ANA, conversation_id=conversation, at=at)
    options = {"ranking": "salience", "recency_decay_days": 10}
    new, old = service.retrieve_sync("bees", ANA, item=options)["items"]
    assert old["score"] == pytest.approx(new["score"] / 4)


def test_as_of_hides_what_was_said_later_in_every_layer(service):
    service.memorize_sync("I keep bees", user=ANA, conversation_id="c", at="2024-01-01")
    service.memorize_sync("I keep goats", user=ANA, conversation_id="c", at="2024-06-01")
    context = service.retrieve_sync("keep", ANA, as_of="2024-03-01", sufficiency_check=False)
    assert texts(context) == ["I keep bees"]
    assert "goats" not in str(context)


def test_a_chinese_keyword_finds_its_message_first(make_service, local_model):
    service = make_service(embeddings=local_model)
    notes = ["我住在上海", "我对花生过敏", "周末我喜欢种花", "我的生日在五月", "I like peanuts"]
    service.memorize_sync(notes, user=ANA)
    assert texts(service.retrieve_sync("花生", ANA))[0] == "我对花生过敏"


@pytest.mark.parametrize("ranking", ["relevance", "similarity", "salience"])
def test_an_exact_match_outscores_an_unrelated_item(make_service, local_model, ranking):
    service = make_service(embeddings=local_model)
    service.memorize_sync(["The tax office opens at nine", "I keep bees"], user=ANA)
    first, second = service.retrieve_sync("I keep bees", ANA, item={"ranking": ranking})["items"]
    assert first["summary"] == "I keep bees"
    assert first["score"] > second["score"]
