"""What holds on every screen: the token, the policy, hostile text, states and languages."""

import json
import re
from importlib.resources import files
from typing import get_args

import pytest
from fastapi import FastAPI
from playwright.sync_api import Error, expect

from langchain_memu.domain.records import FactType, Modality
from langchain_memu.domain.results import ProfileKind
from langchain_memu.server import create_app
from tests.inspector.support import HOSTILE, expect_rows, follow, go, press, settle
from tests.support import ANA


def test_the_token_is_asked_for_and_kept_nowhere(open_page, service):
    outer = FastAPI()
    outer.mount("/memu", create_app(service, token="s3cret"))
    page = open_page(outer, "/memu/inspect/")
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.get_by_role("textbox", name="Token").fill("wrong")
    press(page, "Continue")
    expect(page.get_by_text("That token was refused.")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("alert")).to_contain_text("needs its token")
    press(page, "Try again")
    page.get_by_role("textbox", name="Token").fill(" s3cret ")
    press(page, "Continue")
    follow(page, "ana")
    follow(page, "home is Porto")
    expect(page.get_by_role("heading", name="Sources")).to_be_visible()
    kept = page.evaluate("JSON.stringify([sessionStorage, history.state, location.href])")
    assert "s3cret" not in f"{kept} {addresses} {page.content()}"
    assert page.context.storage_state(indexed_db=True) == {"cookies": [], "origins": []}

    page.reload()  # This screen makes two requests, and asks once.
    page.get_by_role("textbox", name="Token").fill("s3cret")
    press(page, "Continue")
    expect(page.get_by_role("heading", name="Sources")).to_be_visible()
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_the_policy_refuses_to_turn_text_into_markup(chromium, page):
    with chromium.new_page() as other:
        policy = other.goto(page.url).headers["content-security-policy"]
        with pytest.raises(Error, match="TrustedHTML"):
            other.evaluate("document.body.innerHTML = '<b>text</b>'")
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize("locale", ["en-GB", "zh-CN"])
def test_stored_text_stays_text_and_fits_a_narrow_window(open_page, service, manager, locale):
    long = HOSTILE + "W" * 100
    scope = {"user_id": HOSTILE, "agent_id": long}
    message = {"role": "user", "name": HOSTILE, "content": f"{long} [name is {long}]"}
    service.memorize_sync(message, user=scope, conversation_id=long, metadata={"note": long})
    said, fact = service.list_items(scope)
    service.remember_sync(long, user=scope, pinned=True)
    manager.add_conversation_sync(long, long, HOSTILE, long)
    manager.review_sync(manager.add_conversation_sync(long, long, HOSTILE, long), HOSTILE, 1)
    page = open_page(create_app(service), locale=locale, viewport={"width": 320, "height": 600})
    page.get_by_role("link", name="onerror").click()
    expect(page.locator("h1")).to_have_text(HOSTILE)
    screens = {name: {} for name in ("profile", "conversations", "items", "categories")}
    screens |= {"conversation": {"id": said["resource_id"]}, "item": {"id": fact["id"]}}
    screens |= {"request": {"query": long}, "ranking": {"query": long}}
    screens |= {"users": {}, "unreviewed": {}, "reviewed": {}}
    for screen, params in screens.items():
        go(page, screen, user=HOSTILE, **params)
        expect(page.get_by_role("listitem").filter(has_text=HOSTILE).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 320, screen
        for image in page.get_by_role("img").all():
            image.evaluate("image => image.decode()")


def test_an_empty_store_says_so_and_takes_a_first_user(open_page, make_service):
    page = open_page(create_app(make_service()))
    expect(page.get_by_text("Nothing is stored yet.")).to_be_visible()
    page.get_by_label("Find a user").fill("cy")
    press(page, "Search")
    follow(page, "Open this id anyway, to add a fact")
    for tab, words in (
        ("Profile", "profile"),
        ("Conversations", "conversations"),
        ("Items", "items"),
    ):
        follow(page, tab)
        expect(page.get_by_text(f"No {words} yet.")).to_be_visible()
    go(page, "constructor")
    expect(page.locator("h1")).to_have_text("Not found")


def test_a_slow_reply_shows_loading_and_never_lands_on_a_later_screen(page):
    held = []
    page.route("**/profile", lambda route: held.append(route))
    follow(page, "ana")
    expect(page.get_by_text("Loading…")).to_be_visible()
    go(page, "items", user="ben")
    with page.expect_response("**/profile"):
        held[0].continue_()
    settle(page)
    expect_rows(page, ["I keep bees"])


def test_errors_name_their_cause_and_can_be_retried(page, service):
    for typed, cause in (("{", "not JSON"), ('{"colour": 1}', "colour")):
        go(page, "items", user="ben", filter=typed)
        expect(page.get_by_role("alert")).to_contain_text(cause)
    page.route("**/list", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"))
    go(page, "items", user="ben")
    expect(page.get_by_role("alert")).to_contain_text("502")
    page.unroute("**/list")
    press(page, "Try again")
    expect_rows(page, ["I keep bees"])
    service.forget_sync({"user_id": "ben"})
    press(page, "Pin")
    expect(page.get_by_role("alert")).to_contain_text("no item")


def test_an_item_is_pinned_and_forgotten_by_keyboard_alone(page, service):
    def tab_to(role, name):
        target = page.get_by_role(role, name=name, exact=True).last
        settle(page)
        for _ in range(30):
            if target.evaluate("element => element === document.activeElement"):
                return page.keyboard.press("Enter")
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {name}")

    tab_to("link", "ana")
    expect(page.get_by_role("heading", name="ana")).to_be_focused()
    tab_to("button", "Pin")
    expect(page.get_by_role("button", name="Unpin")).to_be_focused()
    tab_to("button", "Forget")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    expect(page.get_by_role("dialog").get_by_role("button", name="Forget")).to_be_enabled()
    tab_to("button", "Forget")
    expect(page.get_by_role("status")).to_contain_text("Forgotten")
    assert "Porto" not in str(service.list_items(ANA))


def test_back_closes_a_form(page):
    follow(page, "ana")
    press(page, "Forget this user")
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect_rows(page, ["ana", "ben"])


def test_a_chinese_browser_gets_a_chinese_page(open_page, service):
    service.memorize_sync(["我对花生过敏", "我住在杭州"], user={"user_id": "小雨"})
    page = open_page(create_app(service), locale="zh-CN")
    follow(page, "小雨")
    follow(page, "条目")
    page.get_by_label("搜索文本").fill("花生\u3000过敏")
    press(page, "搜索")
    expect_rows(page, ["我对花生过敏"])
    expect(page.get_by_text("第 1–1 条，共 1 条")).to_be_visible()
    expect(page.locator("html")).to_have_attribute("lang", "zh-Hans")


def test_all_of_the_pages_words_are_translated():
    folder = files("langchain_memu.server") / "static"
    scripts = "".join(file.read_text("utf-8") for file in folder.iterdir())
    table = (folder / "zh.js").read_text("utf-8").partition("export default")[2]
    chinese = json.loads(table.rstrip(";\n"))
    names = ["message", "passage", *get_args(FactType), *get_args(ProfileKind), *get_args(Modality)]
    assert set(chinese) == {*re.findall(r'\bt\(\s*"(.+?)"', scripts), *names}
    for english, translated in chinese.items():
        assert re.findall(r"{\w+}", english) == re.findall(r"{\w+}", translated)
