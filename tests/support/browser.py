"""The machine's own Chromium, driven by Playwright."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

EXECUTABLE = shutil.which(os.environ.get("CHROMIUM", "chromium"))
MISSING = "install Chromium, or set CHROMIUM to its path or Chrome's"
_OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
_OFFLINE += ["--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    assert EXECUTABLE, MISSING
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=EXECUTABLE, args=_OFFLINE)
