"""The main job from end to end, as a visitor does it."""

import re

import numpy as np
import pytest

import kernels as K
from lodviz.inputs.sources import Source
from lodviz.state.links import Link

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser
SLOW = 90_000  # milliseconds; the machine may be busy


def switch_to(page, label):
    page.get_by_test_id("stSidebar").get_by_role("link", name=label, exact=True).click(timeout=SLOW)
    expect(page.get_by_role("heading", name=label, exact=True)).to_be_visible(timeout=SLOW)


def enter(page, label, text):
    field = page.get_by_role("textbox", name=label)
    field.fill(text, timeout=SLOW)
    field.press("Control+Enter")


def cell(page, key):
    return page.locator(f'[data-cell="{key}"]').first


def shows(page, name, values):
    for row, value in enumerate(values):
        expect(cell(page, f"{name}[{row},0]")).to_have_text(str(value), timeout=SLOW)


def test_typed_sequences_go_through_the_three_operators(page, app_url):
    page.goto(app_url)
    enter(page, "Sequences", "1 2 3\n4 5")
    page.get_by_role("button", name="2 sequences, 5 × 1").wait_for(timeout=SLOW)

    switch_to(page, "Row convolution")
    enter(page, "Filter", "2\n100")
    shows(page, "out", [202, 304, 6, 508, 10])
    shows(page, "grad_x", [2, 102, 102, 2, 102])
    shows(page, "grad_filter", [15, 10])
    cell(page, "out[2,0]").hover()
    expect(page.locator(".inspector")).to_contain_text("2 × 3 + [next sequence] = 6")

    switch_to(page, "LoD reset")
    enter(page, "offsets", "0 4 9")
    expect(page.locator(".lodviz-problem")).to_contain_text("ends at 9, but x has 5 rows", timeout=SLOW)
    expect(page.get_by_role("textbox", name="offsets").first).to_have_value("0 4 9")
    enter(page, "offsets", "0 4 5")
    expect(page.locator(".lodviz-problem")).to_have_count(0, timeout=SLOW)
    expect(page.locator("[data-cell]", has_text="43").first).to_be_visible()  # row 2 now reads row 3

    switch_to(page, "Recurrent unrolling")
    shows(page, "h", [3, 8, 8, 21, 19])  # h = 2h + x, from boot states 1 and 2, a step at a time
    shows(page, "grad_x", [7, 3, 1, 3, 1])


def test_the_main_pages_are_one_click_from_the_first_and_the_sequences_stay_in_their_box(page, app_url):
    page.goto(Link("Start", Source.of("lists", lists="1 2 3\n4 5")).url(app_url))
    main = ["Row convolution", "LoD reset", "Recurrent unrolling", "Timings", "Guided lessons"]
    expect(page.locator(".st-key-pages a:visible")).to_have_text(["Build a tensor", *main], timeout=SLOW)
    switch_to(page, "LoD reset")
    switch_to(page, "Build a tensor")
    expect(page.get_by_role("textbox", name="Sequences").first).to_have_value("1 2 3\n4 5")


@pytest.mark.webgpu
def test_the_recordings_go_through_the_three_operators_and_are_timed_on_cpu_and_webgpu(page, app_url):
    page.goto(f"{app_url}/Build")
    page.get_by_role("combobox", name="Build from").click(timeout=SLOW)
    page.get_by_role("option", name="Vowel recordings").click()
    page.get_by_role("button", name="270 sequences, 4,274 × 12").wait_for(timeout=SLOW)

    switch_to(page, "Row convolution")
    x = Source.of("recordings").batch.tensor
    expected = K.row_conv(x, np.repeat([[1.0], [10.0]], 12, axis=1)).data[5, 0]
    shown = cell(page, "out[5,0]").text_content(timeout=SLOW)
    assert float(shown.replace("−", "-")) == pytest.approx(expected, rel=0.01)

    for label in "LoD reset", "Recurrent unrolling":
        switch_to(page, label)
        expect(page.get_by_role("button", name="270 sequences")).to_be_visible(timeout=SLOW)
        page.locator("[data-cell]").first.wait_for(timeout=SLOW)

    switch_to(page, "Timings")
    page.get_by_text("4,274 rows").wait_for(timeout=SLOW)
    page.get_by_text("Server: allow a software GPU", exact=True).first.click()
    page.wait_for_url("**software_gpu=1**", timeout=SLOW)
    page.get_by_text("Time the server").click()
    page.get_by_role("button", name="Measure", exact=True).click(timeout=SLOW)
    expect(page.get_by_role("progressbar")).to_be_visible(timeout=SLOW)
    page.get_by_text(re.compile(r"Timing row_conv, (?!270)")).wait_for(timeout=4 * SLOW)
    page.get_by_role("button", name="Cancel").click()  # the visitor's own batch is timed by now
    expect(page.get_by_text("for 4,274 rows, kernels take")).to_be_visible(timeout=SLOW)
    page.get_by_text("More charts").click()
    adapter = "CPU (software adapter)" if K.webgpu_status().software else "GPU (wgpu)"
    for device in "CPU", adapter:
        ticks = page.locator(".ytick").get_by_text(re.compile(f"^{re.escape(device)}, (ragged|padded|loop)"))
        expect(ticks.nth(2)).to_be_visible(timeout=SLOW)
    expect(page.locator(".lodviz-problem")).to_have_count(0)


def test_a_presenter_gets_larger_type_with_the_settings_put_away(page, app_url):
    page.goto(Link("Row_convolution").url(app_url))
    cell(page, "out[0,0]").wait_for(timeout=SLOW)
    before = cell(page, "out[0,0]").bounding_box()["height"]
    page.get_by_text("Present", exact=True).click()
    expect(page.get_by_role("textbox", name="Filter")).to_have_count(0, timeout=SLOW)
    expect(page.get_by_test_id("stSidebar")).to_be_hidden()
    page.wait_for_url("**present=1**")
    assert cell(page, "out[0,0]").bounding_box()["height"] > before
