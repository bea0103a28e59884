"""How long "Time it on my GPU" takes, on Chromium's software adapter: `python -m benchmarks.first_timing`.

Each operator is timed from the click to the first chart of the new record, and to the end of the run. The
server has planned nothing beforehand. Run it twice if Numba's disk cache is empty.
"""

import sys
import time

from playwright.sync_api import sync_playwright

from benchmarks.serving import chromium, serving
from lodviz.state.links import Link


def main() -> None:
    with serving() as server, sync_playwright() as session:
        browser = session.chromium.launch(executable_path=chromium(), args=["--enable-unsafe-webgpu"])
        print("| Operator | First figure, s | Whole run, s |\n| --- | ---: | ---: |")
        for op in sys.argv[1:] or ("row_conv", "sequence_pool", "rnn", "gru", "lstm"):
            page = browser.new_page()
            page.set_default_timeout(600_000)
            page.goto(Link("Timings", settings={"op": op}).url(server.url))
            page.locator(".js-plotly-plot .subplot").first.wait_for()
            start = time.perf_counter()
            page.get_by_role("button", name="Time it on my GPU").click()
            page.wait_for_function(
                "[...document.querySelectorAll('.ytick')].some((tick) => /Browser/.test(tick.textContent))"
            )
            first = time.perf_counter() - start
            page.get_by_text("Finished.", exact=True).wait_for()
            print(f"| `{op}` | {first:.1f} | {time.perf_counter() - start:.1f} |", flush=True)
            page.close()


if __name__ == "__main__":
    main()
