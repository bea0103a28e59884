"""A student takes a lesson, in a real browser."""

import re

import pytest

from lodviz.inputs.sources import Source
from lodviz.lessons import Place
from lodviz.state.links import Link

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser
SLOW = 60_000  # milliseconds; the machine may be busy


def test_a_lesson_from_the_list_to_a_right_answer_and_out_again_by_keyboard(page, app_url):
    banner = page.locator(".st-key-lesson")

    def settles_on(words):
        expect(banner).to_contain_text(words, timeout=SLOW)
        expect(page.locator('[data-test-script-state="notRunning"]')).to_be_attached(timeout=SLOW)

    def predict(text):
        page.get_by_role("textbox", name="Your prediction").fill(text)
        page.keyboard.press("Enter")

    page.goto(Link("Build", Source.of("lists", lists="[[41], [42, 43]]")).url(app_url))
    mine = page.get_by_role("button", name="2 sequences, 3 × 1")
    expect(mine).to_be_visible(timeout=SLOW)
    page.get_by_test_id("stSidebar").get_by_role("link", name="Guided lessons").click()
    page.get_by_role("button", name="Start lesson 2").press("Enter", timeout=SLOW)
    settles_on("1 of 7")
    expect(banner.locator(".katex")).to_have_count(1)

    page.keyboard.press("Alt+n")
    settles_on("2 of 7")
    expect(page.locator('[data-cell="x[2,0]"]')).to_have_class(re.compile("blocked"), timeout=SLOW)
    expect(page.locator(".inspector")).to_contain_text("[next sequence]")
    last, arithmetic = (
        page.locator(each).bounding_box() for each in ('[data-cell="out[5,0]"]', ".inspector")
    )
    assert last["y"] + last["height"] <= arithmetic["y"] <= 720 - arithmetic["height"]

    for step in (3, 4):
        page.keyboard.press("Alt+n")
        settles_on(f"{step} of 7")
    question, first = Place("row-conv", 4).question, page.locator('[data-cell="out[0,0]"]')
    expect(first).to_have_text("?", timeout=SLOW)
    predict(" ".join(map(str, next(iter(question.mistakes.values())).ravel())))
    settles_on("Your window crosses a boundary")
    expect(first).to_have_text("?")
    predict(question.solution)
    settles_on("Right")
    expect(first).to_have_text(question.solution.split(",")[0], timeout=SLOW)

    page.get_by_role("button", name="Leave").press("Enter")
    expect(mine).to_be_visible(timeout=SLOW)
    expect(banner).to_have_count(0)
