"""Choosing a sequence by clicking, as only a browser can."""

import re

import pytest

from lodviz.inputs.sources import Source, example
from lodviz.state.links import Link

pytestmark = pytest.mark.browser
expect = pytest.importorskip("playwright.sync_api").expect
WAIT = 60_000


def opened(page, app_url, link):
    page.set_default_timeout(WAIT)
    page.goto(link.url(app_url))
    page.locator("[data-cell]").first.wait_for()


def chooses(page, seq):
    expect(page).to_have_url(re.compile(f"seq={seq}&"), timeout=WAIT)


def test_a_click_on_a_letter_chooses_its_sequence(page, app_url):
    opened(page, app_url, Link("Row_convolution"))
    page.locator('[data-seq="1"]').first.click()
    chooses(page, 1)
    expect(page.locator('[data-cell="x[0,0]"]')).to_have_attribute("opacity", "0.5", timeout=WAIT)


@pytest.mark.parametrize("sequences", [50, 6000])
def test_the_table_sorts_and_leads_to_a_sequence(page, app_url, sequences):
    source = Source.of("random", sequences=sequences, longest=9, width=1, values="normal")
    opened(page, app_url, Link("Row_convolution", source, {"filter": "1", "show": "forward"}))
    x = source.batch.tensor
    shares = [(rows**2).sum() for rows in x]  # in proportion, since the upstream gradient is the result
    table = page.get_by_test_id("stDataFrame")
    table.scroll_into_view_if_needed()
    first_row = table.locator("tbody tr").first
    headings = table.locator("thead th")
    expect(headings.last).to_have_text("Share of grad_filter", timeout=WAIT)
    table.click(position={"x": table.bounding_box()["width"] - 100, "y": 18})
    smallest = shares.index(min(shares))
    expect(first_row.locator("td").first).to_have_text(str(smallest), timeout=WAIT)
    if sequences > 5000:
        expect(page.get_by_text("type a sequence's number above")).to_be_visible()
    else:
        table.click(position={"x": 45, "y": 53})
        chooses(page, smallest)


def test_a_slider_moves_a_window_that_has_no_overview(page, app_url):
    opened(page, app_url, Link("Gradients", example("recordings")))
    slider = page.get_by_role("slider", name="First column shown")
    slider.fill("11")
    expect(page).to_have_url(re.compile("window=0(,|%2C)11"), timeout=WAIT)
    expect(page.locator('[data-cell$=",11]"][data-cell^="x["]').first).to_be_visible()
    expect(slider).to_have_value("11")
