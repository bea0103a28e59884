"""What one visitor waits for, in Chromium: `python -m benchmarks.repaint`.

The first picture is timed from starting the server with an empty Numba cache. A repaint is timed inside the
browser, from the key that enters an edit to the frame after the picture has changed.
"""

import statistics
import sys
import tempfile
import time

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.classroom import JOBS, choices_of
from benchmarks.serving import chromium, serving
from lodviz import catalog

# The grid lives in a shadow root and Plotly redraws in place, so their text is compared at each frame.
_STOPWATCH = """() => {
  const pictures = () => [...document.querySelectorAll(".st-key-picture, .st-key-picture *")]
    .filter((each) => each.shadowRoot || each.matches(".js-plotly-plot"))
    .map((each) => (each.shadowRoot?.querySelector(".stage") ?? each).textContent).join();
  const before = pictures();
  window.repaint = new Promise((done) => {
    let start;
    for (const kind of ["keydown", "pointerdown"]) addEventListener(kind, (e) => (start = e.timeStamp), true);
    const look = () => {
      if (pictures() !== before) requestAnimationFrame(() => done(performance.now() - start));
      else if (performance.now() - start > 5000) done(null);
      else requestAnimationFrame(look);
    };
    look();
  });
}"""


def first_picture(browser: Browser) -> float:
    with tempfile.TemporaryDirectory() as cache, browser.new_context() as context:
        page, start = context.new_page(), time.perf_counter()
        with serving(NUMBA_CACHE_DIR=cache) as server:
            page.goto(server.url)
            page.locator("[data-cell]").first.wait_for()
            return time.perf_counter() - start


def edit(page: Page, name: str, turn: int) -> float | None:
    """Retype the tensor, or flip the page's first choice. None if that leaves the picture as it is."""
    if name in ("Start", "Build"):
        page.get_by_role("textbox", name="Sequences").fill(f"1 2\n3 4 5\n{turn + 7}")
        page.evaluate(_STOPWATCH)
        page.keyboard.press("Control+Enter")
    else:
        choice = choices_of(name)[0]
        ids = list(choice.options)
        label = choice.options[ids[(ids.index(choice.default) + turn + 1) % len(ids)]]
        field = page.locator(f".st-key-field-{name}-{choice.name}")
        target = field.get_by_text(label, exact=True)
        if field.get_by_role("combobox").count():
            field.get_by_role("combobox").click()
            target = page.get_by_role("option", name=label, exact=True)
        target.hover()
        page.evaluate(_STOPWATCH)
        page.mouse.down()
        page.mouse.up()
    return page.evaluate("window.repaint")


def main() -> None:
    names = sys.argv[1:] or [
        name
        for name in catalog.present()
        if name in ("Start", "Build") or (name not in JOBS and choices_of(name))
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium())
        print("First picture, s:", *(f"{first_picture(browser):.1f}" for _ in range(5)))
        print("\n| Page | Median, ms | Slowest, ms |\n| --- | --- | --- |")
        with serving() as server:
            for name in names:
                page = browser.new_page(viewport={"width": 1280, "height": 720})
                page.goto(f"{server.url}/{'' if name == 'Start' else name}")
                page.get_by_role("button", name="Share").wait_for()
                time.sleep(20 if name == names[0] else 1)  # the server loads its kernels after its first page
                times = []
                for turn in range(9):
                    times.append(edit(page, name, turn))
                    time.sleep(0.5)
                changed = [each for each in times if each is not None]
                print(
                    f"| {catalog.PAGES[name].label} | {statistics.median(changed):.0f} | {max(changed):.0f} |"
                )
                page.close()


if __name__ == "__main__":
    main()
