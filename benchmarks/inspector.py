"""How long the inspector takes to show a page in Chromium, for a large user and a small one.

python -m benchmarks.inspector [--items 20000] [--small 200]
"""

import argparse
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from playwright.sync_api import Page

from benchmarks.bench import print_table
from benchmarks.sharing import row, sentences
from langchain_memu import MemoryService
from langchain_memu.server import create_app
from langchain_memu.testing import HashingEmbeddings
from tests.support.browser import chromium
from tests.support.servers import app_server

_TURNS = 30
_MESSAGES_PER_CALL = 1000
_PAGES: dict[str, dict[str, str | int]] = {
    "The newest items": {},
    "A later page of items": {"page": 7},
    "Items filtered by type and date": {"type": "message", "from": "2020-01-01"},
    "Items searched for text": {"search": "ab"},
}
# From the change of address until the rows are laid out.
_OPEN = """hash => new Promise(resolve => {
  const main = document.querySelector("main"), started = performance.now();
  new MutationObserver((_, observer) => {
    if (main.querySelector("[aria-busy]")) return;
    observer.disconnect();
    main.getBoundingClientRect();
    resolve([(performance.now() - started) / 1000, main.querySelectorAll(".rows > li").length]);
  }).observe(main, { childList: true, subtree: true });
  location.hash = hash;
})"""


def open_items(page: Page, user: str, params: dict[str, str | int]) -> float:
    seconds, rows = page.evaluate(_OPEN, f"#/items?{urlencode({'user': user} | params)}")
    if rows != 25:
        raise RuntimeError(f"{user}'s list with {params} is not a full page: {rows} rows")
    return float(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=20_000, help="of the large user")
    parser.add_argument("--small", type=int, default=200, help="items of the small user")
    arguments = parser.parse_args()
    sizes = {"large": arguments.items, "small": arguments.small}
    with TemporaryDirectory() as folder:
        with MemoryService(folder, embeddings=HashingEmbeddings()) as service:
            for user, size in sizes.items():
                for stored in range(0, size, _MESSAGES_PER_CALL):
                    said = sentences(min(size - stored, _MESSAGES_PER_CALL))
                    service.memorize_sync(said, user={"user_id": user})
        with (
            MemoryService(folder, embeddings=HashingEmbeddings()) as service,
            app_server(create_app(service)) as url,
            chromium() as browser,
        ):
            page = browser.new_page()
            page.goto(f"{url}/inspect")
            page.get_by_role("link", name="small").wait_for()
            first = [open_items(page, user, {}) for user in sizes]
            rows = [row("The first page, which loads the index", *first)]
            for name, params in _PAGES.items():
                times = [[open_items(page, u, params) for u in sizes] for _ in range(_TURNS)]
                rows.append(row(name, *map(median, zip(*times, strict=True))))
    header = ["", *(f"{size:,} items, ms" for size in sizes.values()), "Ratio"]
    print_table("Opening a page of the inspector", header, rows)


if __name__ == "__main__":
    main()
