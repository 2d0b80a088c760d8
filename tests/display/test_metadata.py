"""Shared items, metadata, expiry and previews in figures."""

from langchain_memu.display import show_history, show_layers, show_scores
from tests.support import ANA
from tests.support.facts import fact_model


def test_only_shared_items_are_marked(service):
    service.memorize_sync("I keep bees.", user=ANA)
    service.memorize_sync("Bees need a permit.", user={"user_id": "handbook"})
    context = service.retrieve_sync("bees", ANA, shared=[{"user_id": "handbook"}], explain=True)
    for figure in (show_layers(context), show_scores(context)):
        marked = [line for line in str(figure).splitlines() if "shared from handbook" in line]
        assert marked and all("permit" in line for line in marked)
        assert "I keep bees." in str(figure)
    assert "shared from handbook" in context._repr_html_()


def test_metadata_and_expiry_are_noted(service):
    tags = {"ticket": 7, "zip": "7"}
    fact = service.remember_sync("Likes tea", user=ANA, metadata=tags, expires_at="2026-01-02")
    for figure in (show_layers({"items": [fact]}), show_history(service.history(fact["id"], ANA))):
        assert "expires 2026-01-02" in str(figure) and 'ticket=7 · zip="7"' in str(figure)


def test_a_preview_shows_what_would_hold_again(make_service):
    service = make_service(llm=fact_model())
    service.memorize_sync("[home is Porto]", user=ANA, at="2024-01-01")
    service.memorize_sync("[home is Oslo]", user=ANA, at="2025-01-01")
    preview = service.preview_forget(ANA, filter={"said_at": "2025-01-01"})
    assert "forgetting it restores: home is Porto" in str(show_layers({"items": preview}))
