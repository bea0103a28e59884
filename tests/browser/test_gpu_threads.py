"""Pointing at a thread, in the app."""

import pytest

from lodviz.state.links import Link

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser


def lit(page, state):
    return page.locator(f"[data-cell].{state}").evaluate_all("cells => cells.map(cell => cell.dataset.cell)")


def test_a_thread_lights_what_it_reads_and_writes_without_asking_the_server(page, app_url):
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    page.goto(Link("GPU_threads").url(app_url))
    line = page.locator("[data-test-script-state=notRunning] .lodviz .line")
    expect(line).to_contain_text("Each circle is a thread", timeout=60_000)
    # Streamlit loads the controls last, and that moves the picture under the pointer.
    expect(page.get_by_test_id("stSkeleton")).to_have_count(0, timeout=60_000)
    expect(line).to_be_in_viewport(ratio=1)
    assert sent
    sent.clear()

    page.locator('[data-cell="padded[0,1]"]').hover()
    assert (lit(page, "read"), lit(page, "fed")) == (["padded_x[1,0]", "padded_x[2,0]"], ["padded_out[1,0]"])
    page.locator('[data-cell="ragged_x[3,0]"]').hover()
    assert lit(page, "fed") == ["ragged[0,2]", "ragged[0,3]"]
    page.mouse.move(0, 0)

    page.locator('[data-cell="ragged[0,0]"]').focus()
    page.keyboard.press("ArrowRight")
    assert (lit(page, "read"), lit(page, "fed")) == (["ragged_x[1,0]"], ["ragged_out[1,0]"])
    page.keyboard.press("ArrowDown")
    expect(line).to_contain_text("Thread 17 of block 0 is idle")
    assert lit(page, "read") == lit(page, "fed") == []
    page.keyboard.press("Tab")  # each drawing has one stop: first the rows that the ragged launch writes
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    expect(line).to_contain_text("Thread 2 of block 0 is wasted on A's padding")
    assert not sent
