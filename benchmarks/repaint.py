"""How long one visitor waits for a picture, in Chromium: `python -m benchmarks.repaint --against 9af0083`.

A repaint is timed inside the browser, from the key or click to the frame after Python's answer is drawn.
With `--against`, that commit is served too, and the two take turns. It gets the same change through its
typed field, and a change of sequence there lasts until its chart has changed too.
The next recording's picture is sent ahead during a pause. That of a recording chosen by number is not.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from playwright.sync_api import Page, sync_playwright

from benchmarks.serving import ROOT, chromium, serving

Change = Callable[[Page, int], float]  # makes its nth change, and returns the milliseconds that it took
RECORDINGS = "x=recordings&seq=199&v=1"

# The stage lives in a shadow root and Plotly draws by itself, so their text is compared at each frame.
_STOPWATCH = """(withCharts) => {
  const all = (selector) => [...document.querySelectorAll(`.st-key-picture ${selector}`)];
  const grids = () => all("div").flatMap((each) => each.shadowRoot?.querySelector(".stage") ?? []);
  const charts = () => all(".js-plotly-plot").filter((each) => each.querySelector(".main-svg"));
  const text = (found) => found.map((each) => each.textContent).join();
  const pictures = () => [grids(), withCharts ? charts() : []].map(text);
  const before = pictures();
  window.repaint = new Promise((done, fail) => {
    const started = ({ timeStamp }) => {
      const look = () => {
        const changed = pictures().every((now, kind) => !before[kind] || (now && now !== before[kind]));
        if (changed) requestAnimationFrame(() => done(performance.now() - timeStamp));
        else if (performance.now() - timeStamp > 60_000) fail(new Error("The picture did not change."));
        else requestAnimationFrame(look);
      };
      setTimeout(look);
    };
    const next = (kind) => new Promise((at) => addEventListener(kind, at, { capture: true, once: true }));
    Promise.any([next("keydown"), next("pointerup")]).then(started);
  });
}"""


def timed(page: Page, action: Callable[[], None], with_charts: bool = False) -> float:
    page.wait_for_timeout(200)
    page.evaluate(_STOPWATCH, with_charts)
    action()
    return page.evaluate("window.repaint")


def in_cell(key: str) -> Change:
    def change(page: Page, turn: int) -> float:
        page.locator(f'[data-cell="{key}"]').first.focus()
        page.keyboard.type(str(turn % 3 + 3))
        return timed(page, lambda: page.keyboard.press("Enter"))

    return change


def at_boundary(page: Page, turn: int) -> float:
    page.locator('[data-boundary="reset 0 1"]').focus()
    return timed(page, lambda: page.keyboard.press("ArrowDown" if turn % 2 else "ArrowUp"))


def in_field(setting: str, text: Callable[[int], str]) -> Change:
    def change(page: Page, turn: int) -> float:
        field = page.locator(f".st-key-field-{setting} :is(input, textarea)")
        field.fill(text(turn))
        if field.evaluate("field => field.tagName") == "TEXTAREA":
            page.keyboard.down("Control")
        milliseconds = timed(page, lambda: page.keyboard.press("Enter"))
        page.keyboard.up("Control")
        return milliseconds

    return change


def next_sequence(page: Page, turn: int) -> float:
    page.get_by_role("button", name="Next sequence").hover()
    page.mouse.down()
    return timed(page, page.mouse.up, with_charts=True)


def by_number(page: Page, turn: int) -> float:
    page.get_by_role("textbox", name="Sequence number").fill(str(100 + 7 * turn))
    return timed(page, lambda: page.keyboard.press("Enter"), with_charts=True)


# Each row of the table: an address, the change on the picture, and the same change in the earlier commit.
CASES: dict[str, tuple[str, Change, Change]] = {
    "Row convolution, an edit": (
        "Row_convolution",
        in_cell("filter[1,0]"),
        in_field("Row_convolution-filter", lambda turn: f"1\n{turn % 3 + 3}"),
    ),
    "LoD reset, a boundary moved": (
        "LoD_reset",
        at_boundary,
        in_field("LoD_reset-target_lod", lambda turn: f"0 {3 + turn % 2} 6"),
    ),
    "Recurrent unrolling, an edit": (
        "Recurrent_unrolling",
        in_cell("w[0]"),
        in_field("Recurrent_unrolling-w", lambda turn: str(turn % 3 + 3)),
    ),
    **{
        f"{name.replace('_', ' ')}, {words}": (f"{name}?{RECORDINGS}", change, change)
        for words, change in [("the next recording", next_sequence), ("a recording by number", by_number)]
        for name in ("Row_convolution", "LoD_reset", "Recurrent_unrolling")
    },
}


@contextmanager
def checked_out(commit: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        yield folder


def visit(page: Page, url: str) -> None:
    page.goto(url)
    page.locator("[data-test-script-state=notRunning] [data-cell]").first.wait_for()
    page.get_by_role("button", name="Share", exact=True).wait_for()
    time.sleep(2)


def compare(tabs: list[Page], changes: list[Change], turns: int) -> str:
    """The last columns of a row. The first change is not counted, because it may load a kernel."""
    times: list[list[float]] = [[] for _ in tabs]
    for turn in range(turns + 1):
        for tab, change, found in zip(tabs, changes, times):
            found.append(change(tab, turn))
            time.sleep(0.8)  # the rest of the page follows the picture
            tab.locator("[data-test-script-state=notRunning]").wait_for()
    now, *earlier = (statistics.median(each[1:]) for each in times)
    before = f"{earlier[0]:.0f} | {now / earlier[0]:.2f}" if earlier else "– | –"
    return f"{now:.0f} | {max(times[0][1:]):.0f} | {before} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="COMMIT", help="an earlier commit to time in the same run")
    parser.add_argument("--only", default="", help="time the rows whose label has this text")
    parser.add_argument("--turns", type=int, default=9, help="changes timed for each row")
    parser.add_argument("--warm-up", type=float, default=60, help="seconds for the servers to compile")
    options = parser.parse_args()
    with sync_playwright() as playwright, ExitStack() as stack:
        browser = playwright.chromium.launch(executable_path=chromium())
        folders = [
            str(ROOT),
            *([stack.enter_context(checked_out(options.against))] if options.against else []),
        ]
        urls, tabs = [], []
        for folder in folders:
            command = [sys.executable, "-m", "streamlit", "run", f"{folder}/app.py"]
            urls.append(stack.enter_context(serving(command, PYTHONPATH=folder)).url)
            tabs.append(browser.new_page(viewport={"width": 1280, "height": 720}))
            tabs[-1].set_default_timeout(180_000)
            visit(tabs[-1], urls[-1])
        time.sleep(options.warm_up)
        print(f"\n| Change | Median, ms | Slowest, ms | {options.against or 'Earlier'}, ms | Ratio |")
        print("| --- | ---: | ---: | ---: | ---: |")
        for label, (address, *changes) in CASES.items():
            if options.only not in label:
                continue
            for tab, url in zip(tabs, urls):
                visit(tab, f"{url}/{address}")
            print(f"| {label} | {compare(tabs, changes, options.turns)}", flush=True)


if __name__ == "__main__":
    main()
