from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from langchain_memu import SmartMemoryManager
from langchain_memu.server import create_app
from tests.support import ANA, BEN, browser
from tests.support.facts import fact_model
from tests.support.servers import app_server


# Playwright holds the thread's event loop while it runs, so it cannot outlast a module.
@pytest.fixture(scope="module")
def chromium():
    if not browser.EXECUTABLE:
        pytest.skip(browser.MISSING)
    with browser.chromium() as running:
        yield running


@pytest.fixture
def service(make_service):
    """Ana, who has moved, and Ben."""
    service = make_service(llm=fact_model())
    spring = ["I rent a flat [home is Lisbon]", ("assistant", "Nice city")]
    service.memorize_sync(spring, user=ANA, at="2025-03-01", conversation_id="spring")
    summer = "We moved north [home is Porto]"
    service.memorize_sync(summer, user=ANA, at="2025-06-01", conversation_id="summer")
    service.memorize_sync("I keep bees", user=BEN, metadata={"project": "hive"})
    return service


@pytest.fixture
def manager(service):
    return SmartMemoryManager(service)


@pytest.fixture
def open_page(chromium, make_service):
    """Opens an app's inspector. No script may fail, break the policy or come from stored text."""
    problems, pages = [], []

    def note(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            problems.append(message.text)

    def open_(app, path="/inspect", **options):
        url = stack.enter_context(app_server(app))
        page = stack.enter_context(chromium.new_context(**{"locale": "en-GB"} | options)).new_page()
        page.on("console", note)
        page.on("pageerror", problems.append)
        page.on("request", lambda sent: sent.url.startswith(url) or problems.append(sent.url))
        page.goto(url + path)
        pages.append(page)
        return page

    with ExitStack() as stack:
        yield open_
        for page in pages:
            assert page.evaluate("window.ran") is None
            expect(page.locator("body :is(script, svg, [onerror], [href^=java])")).to_have_count(0)
    assert problems == []


@pytest.fixture
def page(open_page, service):
    return open_page(create_app(service))
