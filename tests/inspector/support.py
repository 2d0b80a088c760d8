"""Finding things on the page as a person does, by their words."""

from urllib.parse import urlencode

from playwright.sync_api import expect

# No square brackets, which the scripted model reads as a fact.
HOSTILE = (
    "<img src=x onerror='window.ran=1'><script>window.ran=1</script></svg></textarea>"
    '"><a href="javascript:window.ran=1">$& {total} &amp; %41 #?/\\ 你好 \u202eabc'
)


def go(page, screen, /, **params):
    page.evaluate("hash => { location.hash = hash }", f"#/{screen}?{urlencode(params)}")
    settle(page)


def settle(page):
    """Waits for the address to be shown, and then for the screen to load."""
    page.wait_for_function("() => history.state")
    expect(page.locator("main [aria-busy]")).to_have_count(0)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).first.click()


def follow(within, name):
    within.get_by_role("link", name=name, exact=True).first.click()


def part(page, name):
    return page.get_by_role("region", name=name, exact=True)


def row(within, text):
    return within.get_by_role("listitem").filter(has_text=text)


def expect_rows(within, texts):
    """Checks the text with which each row begins."""
    expect(within.locator("li .body > :first-child, li.choice")).to_have_text(texts)


def confirm(page, name):
    press(page.get_by_role("dialog"), name)
    expect(page.get_by_role("dialog")).to_have_count(0)
