"""Open the inspector of an installed `demo --serve` in Chromium, at the address that it prints."""

import runpy
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

# By path, since with the checkout on sys.path this would not test what is installed.
chromium = runpy.run_path(str(Path(__file__).parents[1] / "tests/support/browser.py"))["chromium"]

command = [Path(sys.executable).with_name("langchain-memu"), "demo", "--serve", "--port", "0"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
    try:
        address = server.stdout.readline().removeprefix("Inspector: ").strip()
        with chromium() as browser:
            page = browser.new_page()
            page.goto(address)
            page.get_by_role("link", name="demo").click()
            page.get_by_role("link", name="Lives in Porto.").click()
            expect(page.get_by_role("region", name="Sources")).to_contain_text("we left Lisbon")
            expect(page.get_by_role("region", name="History")).to_contain_text("Lives in Lisbon.")
    finally:
        server.terminate()
