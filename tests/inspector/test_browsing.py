"""Finding a user, and reading their profile, conversations and items."""

from playwright.sync_api import expect
from pydantic import BaseModel

from langchain_memu.server import create_app
from tests.inspector.support import confirm, expect_rows, follow, go, part, press, row
from tests.support import ANA, BEN

LISBON, PORTO = "I rent a flat [home is Lisbon]", "We moved north [home is Porto]"


def test_a_user_is_found_and_only_their_memory_is_shown(page, service):
    service.remember_sync("Always answer briefly", user=ANA, memory_type="instruction", pinned=True)
    expect_rows(page, ["ana", "ben"])
    page.get_by_label("Find a user").fill("AN")
    press(page, "Search")
    expect_rows(page, ["ana"])
    follow(page, "ana")
    expect_rows(page, [entry["summary"] for entry in service.profile(ANA)])
    expect(row(page, "briefly")).to_contain_text("pinned")
    follow(page, "Items")
    expect_rows(page, ["Always answer briefly", "home is Porto", PORTO, "Nice city", LISBON])
    expect(page).to_have_title("ana · Items · langchain-memu")


def test_the_profile_leads_to_pins_that_are_not_the_users_words(page):
    go(page, "items", user="ana")
    press(row(page, "Nice city"), "Pin")
    expect(row(page, "Nice city")).to_contain_text("pinned")
    follow(page, "Profile")
    follow(page, "Show all pinned items")
    expect_rows(page, ["Nice city"])


def test_a_conversation_opens_with_its_facts(page, service):
    service.remember_sync("Is no conversation", user=ANA)
    go(page, "conversations", user="ana")
    expect(page.get_by_role("listitem")).to_contain_text(["summer", "spring"])
    row(page, "summer").get_by_role("link").click()
    expect_rows(page, [PORTO, "home is Porto"])
    page.go_back()
    page.get_by_label("Search the text").fill("city")
    press(page, "Search")
    expect(page.get_by_role("listitem")).to_have_count(1)
    row(page, "spring").get_by_role("link").click()
    expect_rows(page, [LISBON, "Nice city"])
    expect(row(page, "flat")).to_contain_text("outdated")


def test_items_are_searched_and_filtered(page):
    go(page, "items", user="ana")
    page.get_by_label("Search the text").fill("PORTO home")
    press(page, "Search")
    expect_rows(page, ["home is Porto", PORTO])
    page.get_by_label("Order").select_option("Oldest first")
    expect_rows(page, [PORTO, "home is Porto"])
    page.get_by_label("Type").select_option("Any fact")
    expect_rows(page, ["home is Porto"])
    page.get_by_label("Pins").select_option("pinned")
    follow(page, "Show all items")
    expect(page.get_by_role("listitem")).to_have_count(4)
    page.get_by_text("More filters").click()
    page.get_by_label("Said until").fill("2025-03-01")
    press(page, "Search")
    expect_rows(page, ["Nice city", LISBON])
    page.get_by_label("Filter, as JSON").fill('{"speaker": "assistant"}')
    press(page, "Search")
    expect_rows(page, ["Nice city"])


def test_a_category_leads_to_its_items(page, service):
    go(page, "categories", user="ana")
    follow(page, "goals")
    listed = service.list_items(ANA, filter={"category": "goals"})
    expect_rows(page, [item["summary"] for item in reversed(listed)])
    expect(page.get_by_label("Category")).to_have_value("goals")


def test_items_are_paged_and_back_returns_to_the_same_place(page, service):
    service.memorize_sync([f"note {n}" for n in range(60)], user={"user_id": "cy"})
    go(page, "items", user="cy", order="oldest")
    page.get_by_role("button", name="Next").last.click()
    expect_rows(page, [f"note {n}" for n in range(25, 50)])
    expect(page.get_by_role("link", name="note 25")).to_be_in_viewport()
    follow(page, "note 48")
    expect(part(page, "Item")).to_contain_text("note 48")
    page.go_back()
    expect(page.get_by_role("link", name="note 48")).to_be_focused()
    expect(page.get_by_role("link", name="note 48")).to_be_in_viewport()
    page.go_back()
    expect(page.get_by_text("1–25 of 60").first).to_be_visible()
    go(page, "items", user="cy", order="oldest", page=99)
    expect_rows(page, [f"note {n}" for n in range(50, 60)])


def test_a_fact_shows_its_sources_and_history(page):
    go(page, "items", user="ana")
    follow(page, "home is Porto")
    expect_rows(part(page, "Sources"), [PORTO])
    history = part(page, "History")
    assert history.get_by_role("img").evaluate("i => i.decode().then(() => i.naturalWidth)") > 0
    history.get_by_text("As text").click()
    expect(history.locator("pre")).to_contain_text("home is Lisbon (superseded 2025-06-01")
    follow(page, "Open the conversation")
    expect_rows(page, [PORTO, "home is Porto"])


def test_another_users_item_is_not_shown(page, service):
    go(page, "item", user="ana", id=service.list_items(BEN)[0]["id"])
    expect(page.get_by_text("This item is not here.")).to_be_visible()


def test_a_scope_of_custom_fields_is_narrowed_on_every_tab(open_page, make_service):
    class Member(BaseModel):
        org_id: str
        user_id: str | None = None

    service = make_service(user_config={"model": Member})
    for user in ("ana", "ben"):
        service.memorize_sync(f"I am {user}", user={"org_id": "acme", "user_id": user})
    page = open_page(create_app(service))
    follow(page, "acme")
    page.get_by_text("Narrow the scope").click()
    page.get_by_label("user_id").fill("ben")
    press(page, "Narrow")
    expect(page.get_by_role("button", name="Forget this scope")).to_be_visible()
    follow(page, "Items")
    expect_rows(page, ["I am ben"])


def test_a_tenant_is_not_taken_for_one_user(open_page, make_service):
    class Member(BaseModel):
        org_id: str
        user_id: str

    service = make_service(user_config={"model": Member})
    service.remember_sync("Likes tea", user={"org_id": "acme"} | ANA, pinned=True)
    page = open_page(create_app(service))
    follow(page, "acme")
    for tab in ("Try a request", "Profile"):
        follow(page, tab)
        expect(page).to_have_title(f"acme · {tab} · langchain-memu")
        expect(page.get_by_text("Narrow the scope to one user_id.")).to_be_visible()
    expect(page.get_by_role("button", name="Forget this scope")).to_be_visible()
    press(page, "Add a fact")
    page.get_by_role("dialog").get_by_label("user_id").fill("ben")
    page.get_by_label("Text").fill("Likes jazz")
    page.get_by_label("Pin it").check()
    confirm(page, "Add")
    page.get_by_label("user_id").fill("ben")
    press(page, "Narrow")
    expect_rows(page, ["Likes jazz"])


def test_times_and_date_filters_name_their_zone(open_page, make_service):
    service = make_service(timezone="Asia/Shanghai")
    for at in ("2025-03-02T01:00", "2025-03-01T20:00:00+00:00", "2025-03-01T20:00:00-05:00"):
        service.memorize_sync(f"Said at {at}", user=ANA, at=at)
    page = open_page(create_app(service))
    go(page, "items", user="ana", order="oldest", until="2025-03-02")
    shown = ["2025-03-02 01:00 UTC+08:00", "2025-03-01 20:00 UTC", "2025-03-01 20:00 UTC-05:00"]
    expect(page.locator("time")).to_have_text(shown)
    expect(page.get_by_label("Said until (Asia/Shanghai)")).to_be_visible()
