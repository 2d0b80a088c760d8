"""Adding, editing, pinning and forgetting."""

from playwright.sync_api import expect

from langchain_memu import MemuStore
from langchain_memu.server import create_app
from tests.inspector.support import HOSTILE, confirm, expect_rows, follow, go, part, press, row
from tests.support import ANA, BEN, texts
from tests.support.facts import current


def test_a_fact_is_added_edited_pinned_and_unpinned(page, service):
    go(page, "items", user="ben")
    press(page, "Add a fact")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Text").fill(HOSTILE)
    dialog.get_by_label("Type").select_option("skill")
    confirm(page, "Add")
    press(row(page, "onerror"), "Edit")
    expect(dialog.get_by_label("Text")).to_have_value(HOSTILE)
    dialog.get_by_label("Text").fill("会吹\n口琴")
    confirm(page, "Save")
    press(row(page, "口琴"), "Pin")
    expect(row(page, "口琴")).to_contain_text("pinned")
    [fact] = [entry for entry in service.profile(BEN) if entry["pinned"]]
    assert fact["memory_type"] == "skill"
    assert texts(service.history(fact["id"], BEN)) == [HOSTILE, "会吹\n口琴"]
    press(row(page, "口琴"), "Unpin")
    expect(row(page, "口琴")).not_to_contain_text("pinned")
    assert not any(entry["pinned"] for entry in service.profile(BEN))


def test_saving_unchanged_text_changes_nothing(page, service):
    said = service.memorize_sync("Two\r\nlines [pet is cat]", user=BEN)["items"][0]
    go(page, "items", user="ben")
    press(row(page, "Two"), "Edit")
    confirm(page, "Save")
    assert len(service.history(said["id"], BEN)) == 1
    assert current(service, BEN) == ["pet is cat"]


def test_editing_a_message_names_the_facts_that_go(page, service):
    go(page, "items", user="ana")
    press(row(page, "We moved north"), "Edit")
    expect_rows(part(page, "Facts that a change will remove"), ["home is Porto"])
    page.get_by_role("dialog").get_by_role("textbox").fill("We stayed")
    confirm(page, "Save")
    assert current(service) == ["home is Lisbon"]


def test_the_focus_stays_in_place_when_a_row_is_forgotten(page, service):
    service.memorize_sync(["first", "second", "third"], user={"user_id": "cy"})
    go(page, "items", user="cy", order="oldest")
    press(row(page, "second"), "Forget")
    confirm(page, "Forget")
    expect(page.get_by_role("link", name="third")).to_be_focused()


def test_text_that_is_not_stored_stays_in_the_form_with_the_cause(open_page, make_service):
    page = open_page(create_app(make_service(redact=lambda text: None)))
    go(page, "profile", user="ana")
    press(page, "Add a fact")
    for text, cause in (("  ", "text"), ("A secret", "redact hook")):
        page.get_by_label("Text").fill(text)
        press(page, "Add")
        expect(page.get_by_role("alert")).to_contain_text(cause)
        expect(page.get_by_label("Text")).to_have_value(text)


def test_an_item_is_forgotten_after_showing_what_goes_with_it(page, service):
    go(page, "items", user="ana")
    follow(page, "home is Porto")
    press(part(page, "Item"), "Forget")
    dialog = page.get_by_role("dialog")
    expect_rows(dialog, ["We moved north [home is Porto]", "home is Porto"])
    expect(dialog).to_contain_text("This would hold again: home is Lisbon")
    confirm(page, "Cancel")
    assert current(service) == ["home is Porto"]
    press(part(page, "Item"), "Forget")
    confirm(page, "Forget")
    expect_rows(page, ["Nice city", "home is Lisbon", "I rent a flat [home is Lisbon]"])
    assert current(service) == ["home is Lisbon"]


def test_an_earlier_text_is_forgotten_alone(page, service):
    fact = service.remember_sync("PIN 1234", user=BEN)
    service.update_item(fact["id"], BEN, summary="Has a PIN")
    go(page, "item", user="ben", id=fact["id"])
    page.get_by_text("The other versions in full").click()
    press(row(page, "1234"), "Forget")
    expect_rows(page.get_by_role("dialog"), ["PIN 1234"])
    confirm(page, "Forget")
    assert texts(service.history(fact["id"], BEN)) == ["Has a PIN"]


def test_a_conversation_is_forgotten(page, service):
    go(page, "conversations", user="ana")
    press(row(page, "spring"), "Forget")
    expect(page.get_by_role("dialog")).to_contain_text("Items: 3")
    confirm(page, "Forget")
    expect(page.get_by_role("listitem")).to_have_count(1)
    assert [one["conversation_id"] for one in service.list_resources(ANA)] == ["summer"]


def test_a_user_is_forgotten_after_showing_items_pairs_and_entries(page, service, manager):
    service.memorize_sync([f"note {n}" for n in range(25)], user=ANA)
    manager.add_conversation_sync("Refunds?", HOSTILE, "ana")
    MemuStore(service, owner=1).put(("notes", "ana"), "diet", {"text": "No meat"})
    go(page, "profile", user="ana")
    press(page, "Forget this user")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Items: 30Smart filter answers: 1Store entries: 1")
    expect(part(dialog, "Smart filter answers")).to_contain_text(HOSTILE)
    expect(part(dialog, "Store entries")).to_contain_text('{"text":"No meat"}notes / ana / diet')
    press(dialog, "Next")
    expect_rows(part(dialog, "Items"), [f"note {n}" for n in range(20, 25)])
    confirm(page, "Forget")
    expect(page.get_by_role("status")).to_contain_text("32")
    expect_rows(page, ["ben"])
    assert service.list_owners() == ["ben"]


def test_what_arrived_after_the_preview_is_shown_before_it_goes(page, service):
    go(page, "profile", user="ben")
    press(page, "Forget this user")
    dialog = page.get_by_role("dialog")
    expect_rows(dialog, ["I keep bees"])
    service.memorize_sync("And goats", user=BEN, at="2025-06-16")
    press(dialog, "Forget")
    expect(dialog.get_by_role("alert")).to_contain_text("nothing was removed")
    expect_rows(dialog, ["I keep bees", "And goats"])
    assert len(service.list_items(BEN)) == 2
    confirm(page, "Forget")
    assert service.list_items(BEN) == []


def test_what_replaced_a_previewed_item_is_shown_before_it_goes(page, service):
    go(page, "profile", user="ben")
    press(page, "Forget this user")
    dialog = page.get_by_role("dialog")
    expect_rows(dialog, ["I keep bees"])
    service.forget_sync(BEN)
    service.memorize_sync("I keep goats", user=BEN)
    press(dialog, "Forget")
    expect_rows(dialog, ["I keep goats"])
    assert texts(service.list_items(BEN)) == ["I keep goats"]


def test_a_change_that_fails_after_its_form_was_closed_is_reported(page):
    go(page, "profile", user="ben")
    held = []
    page.route("**/remember", lambda route: held.append(route))
    press(page, "Add a fact")
    page.get_by_label("Text").fill("Plays the oboe")
    with page.expect_request("**/remember"):
        press(page, "Add")
    confirm(page, "Cancel")
    held[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    expect(page.get_by_label("Text")).to_have_value("Plays the oboe")
    page.unroute("**/remember")
    confirm(page, "Add")
    expect(page.get_by_role("status")).to_have_text("Added.")
