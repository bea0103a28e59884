"""From typing `lodviz` to the first picture in Chromium: `python -m benchmarks.cold_start`.

Each start has a new server, an empty Numba cache and an empty browser cache. Chromium itself is already open.
Python's bytecode is kept from one start to the next, as it is after `pip install`.
"""

import statistics
import tempfile
import time

from playwright.sync_api import Browser, sync_playwright

from benchmarks.serving import chromium, serving

STARTS = 7


def start(browser: Browser) -> tuple[float, float]:
    """The seconds until the server answers, and until the picture is on screen."""
    with tempfile.TemporaryDirectory() as cache, browser.new_context() as context:
        page, began = context.new_page(), time.perf_counter()
        with serving(NUMBA_CACHE_DIR=cache, PYTHONDONTWRITEBYTECODE="") as server:
            answering = time.perf_counter() - began
            page.goto(server.url, wait_until="commit")
            # A locator's own wait looks only every half second. This looks at every frame.
            page.wait_for_function(
                """[...document.querySelectorAll(".st-key-picture *")]
                .some((each) => each.shadowRoot?.querySelector("[data-cell]")?.checkVisibility())""",
                timeout=120_000,
            )
            return answering, time.perf_counter() - began


def main() -> None:
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium()) as browser:
        starts = [start(browser) for _ in range(STARTS)]
    for label, seconds in zip(("The server answers", "First picture"), zip(*starts)):
        print(f"{label}: median {statistics.median(seconds):.2f} s of", *(f"{each:.2f}" for each in seconds))


if __name__ == "__main__":
    main()
