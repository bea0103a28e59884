"""Links, page switches and downloads, in a real browser."""

import re
import runpy

import pytest

from lodviz.inputs.sources import Source
from lodviz.state.links import Link

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser
SLOW = 60_000  # milliseconds; the machine may be busy


def shows(page, summary):
    """Wait until the tensor's line says this."""
    expect(page.get_by_role("button", name=summary)).to_be_visible(timeout=SLOW)


def retype(page, text):
    field = page.get_by_role("textbox", name="Sequences")
    field.fill(text, timeout=SLOW)
    field.press("Control+Enter")


def switch_to(page, label):
    page.get_by_test_id("stSidebar").get_by_role("link", name=label, exact=True).click()
    expect(page.get_by_role("heading", name=label, exact=True)).to_be_visible(timeout=SLOW)


def test_the_tensor_follows_the_visitor_and_the_address_gives_it_to_another(page, browser, app_url):
    page.goto(f"{app_url}/Build")
    retype(page, "41 42\n43 44 45 46 47")
    shows(page, "2 sequences, 7 × 1")
    switch_to(page, "Row convolution")
    page.wait_for_url(re.compile("lists=41"))
    switch_to(page, "Build a tensor")
    expect(page.get_by_role("textbox", name="Sequences").first).to_have_value("41 42\n43 44 45 46 47")
    page.wait_for_url(re.compile("Build.*41"))
    with browser.new_context() as context:
        other = context.new_page()
        other.goto(page.url)
        expect(other.locator("[data-cell]", has_text="47").first).to_be_visible(timeout=SLOW)
        other.goto(app_url)
        shows(other, "3 sequences, 6 × 1")


def test_an_example_chosen_where_the_fields_are_hidden_fills_them(page, app_url):
    page.goto(f"{app_url}/Build")
    retype(page, "41 42")
    shows(page, "1 sequence, 2 × 1")
    switch_to(page, "Row convolution")
    page.get_by_role("button", name="1 sequence, 2 × 1").click()
    page.get_by_role("button", name="Two numbers a row").click()
    shows(page, "3 sequences, 6 × 2")
    page.keyboard.press("Escape")
    switch_to(page, "Build a tensor")
    expect(page.get_by_role("radio", name="One row")).to_be_checked(timeout=SLOW)
    shows(page, "3 sequences, 6 × 2")


def test_back_undoes_an_edit(page, app_url):
    page.goto(f"{app_url}/Build")
    retype(page, "41 42")
    page.wait_for_url(re.compile("lists=41"))
    retype(page, "51 52 53")
    page.wait_for_url(re.compile("lists=51"))
    shows(page, "1 sequence, 3 × 1")
    page.go_back()
    expect(page.get_by_role("textbox", name="Sequences").first).to_have_value("41 42", timeout=SLOW)


def test_bad_text_is_quoted_literally_and_the_picture_stays(page, app_url):
    page.goto(f"{app_url}/Build")
    retype(page, "1 *<b>x</b>*")
    expect(page.locator(".lodviz-problem")).to_contain_text("'*<b>x</b>*' is not a number", timeout=SLOW)
    expect(page.locator("[data-cell]").first).to_be_visible(timeout=SLOW)


def test_a_value_with_no_text_to_edit_reaches_the_picture_and_the_link(page, app_url):
    page.goto(Link("Build", Source.of("text")).url(app_url))
    page.locator("[data-cell='x[0,0]']").first.dblclick(timeout=SLOW)
    page.keyboard.type("99\n")
    expect(page.locator("[data-cell='x[0,0]']").first).to_contain_text("99", timeout=SLOW)
    page.wait_for_url(re.compile("edits=0%3A0%3A99"))


def test_share_gives_the_address_and_a_script_that_runs(page, app_url, tmp_path):
    page.goto(Link("Build", Source.of("lists", lists="1 2 3\n4")).url(app_url))
    page.get_by_role("button", name="Share", exact=True).click(timeout=SLOW)
    expect(page.get_by_test_id("stPopoverBody").locator("code")).to_contain_text(
        f"{app_url}/Build?x=lists", timeout=SLOW
    )
    with page.expect_download() as download:
        page.get_by_role("button", name="Python script").click()
    download.value.save_as(tmp_path / "view.py")
    assert runpy.run_path(str(tmp_path / "view.py"))["results"]["padding_rows"] == 2


def test_the_first_picture_fits_the_screen(page, app_url):
    page.goto(app_url)
    expect(page.locator("[data-cell]").first).to_be_visible(timeout=SLOW)
    for cell in page.locator("[data-cell]").all():
        expect(cell).to_be_in_viewport(ratio=1)
