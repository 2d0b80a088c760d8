"""Trying a request, and reviewing and ranking the smart filter's answers."""

from langchain.agents import create_agent
from playwright.sync_api import expect

from langchain_memu import MemuMiddleware, MemuStore
from langchain_memu.testing import ScriptedChatModel
from tests.inspector.support import HOSTILE, confirm, expect_rows, follow, go, part, press, row
from tests.support import ANA, BEN


def test_a_request_shows_the_block_that_an_agent_gets_and_why(page, service):
    service.remember_sync(HOSTILE, user=ANA, pinned=True)
    before = service.list_items(ANA)
    go(page, "request", user="ana")
    page.get_by_label("What the user says").fill("Which city is my home?")
    press(page, "Recall")
    block = part(page, "The block that the agent gets").locator("pre").text_content()
    for name, words in (("Path through the graph", "item_recall"), ("Scores", "home is Porto")):
        image = part(page, name).get_by_role("img")
        assert image.evaluate("i => i.decode().then(() => i.naturalWidth)") > 0
        expect(part(page, name).locator("pre")).to_contain_text(words)
    recalled = row(part(page, "Recalled items"), "Nice city")
    recalled.get_by_text("Score").click()
    expect(recalled.get_by_role("term").first).to_be_visible()
    assert service.list_items(ANA) == before

    model = ScriptedChatModel(["Porto."])
    agent = create_agent(model, middleware=[MemuMiddleware(service)])
    agent.invoke({"messages": "Which city is my home?"}, {"configurable": ANA})
    assert "Porto" in block
    assert model.calls[0].messages[0].text == block


def test_narrowed_to_a_session_the_block_is_still_the_agents(page, service):
    service.memorize_sync("I like jazz", user=ANA | {"session_id": "s2"})
    go(page, "request", user="ana", query="Where is my home?", **{"scope.session_id": "s2"})
    block = part(page, "The block that the agent gets").locator("pre").text_content()
    model = ScriptedChatModel(["Porto."])
    agent = create_agent(model, middleware=[MemuMiddleware(service)])
    agent.invoke({"messages": "Where is my home?"}, {"configurable": ANA | {"session_id": "s2"}})
    assert "Porto" in block
    assert model.calls[0].messages[0].text == block
    follow(page, "home is Porto")
    expect(part(page, "Item")).to_contain_text("home is Porto")


def test_a_recalled_store_entry_can_only_be_forgotten(page, service):
    store = MemuStore(service, owner=1)
    store.put(("notes", "ben"), "diet", {"text": "Eats no meat"})
    go(page, "request", user="ben", query="Who eats no meat?")
    page.get_by_text("More options").click()
    page.get_by_label("Also search store entries").check()
    entry = row(page, "Eats no meat")
    expect(entry).to_contain_text("store entry")
    expect(entry.locator("a, button")).to_have_text(["Forget"])
    press(entry, "Forget")
    expect(page.get_by_role("dialog")).to_contain_text("Store entries: 1")
    confirm(page, "Forget")
    assert store.get(("notes", "ben"), "diet") is None
    assert len(service.list_items(BEN)) == 1


def test_a_correction_shows_in_the_block_at_once(page):
    go(page, "request", user="ben", query="Do I keep bees?")
    press(row(page, "I keep bees"), "Edit")
    page.get_by_role("dialog").get_by_label("Text").fill("I keep no bees")
    confirm(page, "Save")
    expect(part(page, "The block that the agent gets")).to_contain_text("I keep no bees")


def test_a_shared_item_opens_under_its_owner(page):
    go(page, "request", user="ana", query="Who keeps bees?", shared="ben")
    expect(row(page, "I keep bees").get_by_role("button")).to_have_count(0)
    follow(page, "I keep bees")
    expect(page.get_by_role("heading", level=1)).to_have_text("ben")


def test_answers_are_scored_corrected_and_shared_by_keyboard(page, manager):
    manager.add_conversation_sync("Refunds?", "Never", "ana", "support", "2025-06-01")
    manager.add_conversation_sync(HOSTILE, HOSTILE, "ben", scope={"session_id": "s"})
    follow(page, "Smart filter")
    expect_rows(page, ["Refunds?", HOSTILE])
    press(page, "Review")
    page.get_by_role("textbox", name="Answer").fill("Within 14 days")
    page.get_by_label("Share with every user").check()
    page.get_by_label("Quality").fill("0.9")
    page.keyboard.press("Enter")
    expect_rows(page, [HOSTILE])
    expect(page.get_by_role("button", name="Review")).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.type("0\n")
    expect(page.get_by_text("Nothing awaits review.")).to_be_visible()

    [offered] = manager.get_smart_filtered_memories_sync("Refunds?", "cy", "support")
    assert (offered["response"], offered["quality_score"]) == ("Within 14 days", 0.9)
    [bens] = manager.list_conversations("ben")
    assert (bens["expert_verified"], bens["expert_corrected"], bens["shared"]) == (1, 0, 0)

    follow(page, "Reviewed")
    press(row(page, "Refunds?"), "Review")
    expect(page.get_by_label("Share with every user")).to_be_checked()
    expect(page.get_by_label("Quality")).to_have_value("0.9")
    confirm(page, "Cancel")
    press(row(page, "Refunds?"), "Forget")
    expect_rows(page.get_by_role("dialog"), ["Refunds?"])
    confirm(page, "Forget")
    assert manager.list_conversations("ana") == []


def test_the_weights_change_the_ranking(page, manager):
    for answer, day, score in (("Old", "2024-01-01", 1), ("New", "2025-06-15", 0.7)):
        pair = manager.add_conversation_sync(f"Refunds? {answer}", answer, "ana", "support", day)
        manager.review_sync(pair, "ana", score)
    go(page, "reviewed")
    follow(page, "Try this question")
    page.get_by_label("Question").fill("Refunds?")
    press(page, "Rank")
    expect_rows(page, ["Refunds? New", "Refunds? Old"])
    page.get_by_label("Recency weight").press("Home")
    expect_rows(page, ["Refunds? Old", "Refunds? New"])
    expect(page.get_by_label("Recency weight")).to_be_focused()
    [best, _] = manager.get_smart_filtered_memories_sync("Refunds?", "ana", time_weight=0)
    expect(row(page, "Old")).to_contain_text(f"Score {best['composite_score']:.3f}")
    page.get_by_label("Lowest quality").press("End")
    expect_rows(page, ["Refunds? Old"])
    page.go_back()
    expect(page.get_by_label("Recency weight")).not_to_have_value("0")


def test_an_id_with_a_line_break_does_not_become_another_users(page, manager):
    for user, answer in (("a\nb", "Mine"), ("ab", "Theirs")):
        manager.review_sync(manager.add_conversation_sync("Refunds?", answer, user), user, 1)
    go(page, "ranking", user="a\nb")
    page.get_by_label("Question").fill("Refunds?")
    press(page, "Rank")
    expect(page.get_by_role("listitem")).to_contain_text(["Mine"])
