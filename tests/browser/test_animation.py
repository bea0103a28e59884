"""The player, on exported files opened with the network off."""

import numpy as np
import pytest

import kernels as K
from lodviz.figure import Figure, Run, Sweep
from lodviz.views.recurrent.page import PAGE

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser


@pytest.fixture
def show(page, tmp_path):
    def opened(figure):
        """Under a heading, as in the app."""
        (file := tmp_path / "figure.html").write_text(
            figure.to_html().replace("<main>", '<main style="margin: 160px 0 600px">'), encoding="utf-8"
        )
        page.emulate_media(reduced_motion="reduce")
        page.goto(file.as_uri())

    with K.backend("reference"):
        yield opened


def tall(taps=2):
    x = K.LoDTensor(np.arange(24.0).reshape(24, 1) / 7, [[0, 24]])
    arguments = {"x": x, "filter": np.full((taps, 1), 0.1234)}
    return Figure.of_run(Run(K.row_conv, arguments), [["x", "filter", "out"]], frames=[Sweep("out")])


@pytest.mark.parametrize("scrolled", [0, 100, 400])
def test_next_stays_under_a_still_mouse_while_a_tall_picture_follows_the_frame(page, show, scrolled):
    show(tall())
    page.evaluate("y => scrollTo(0, y)", scrolled)
    button = page.get_by_role("button", name="Next step")
    box = button.bounding_box()
    for _ in range(24):
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        assert button.bounding_box() == pytest.approx(box, abs=1)
    expect(page.locator(".count")).to_have_text("24 / 24")
    expect(page.locator('[data-cell="out[23,0]"]')).to_be_in_viewport(ratio=0.99)


def test_a_clicker_steps_the_animation_wherever_the_focus_is(page, show):
    show(tall())
    for key in ("PageDown", "PageDown", "PageDown", "PageUp"):
        page.keyboard.press(key)
    expect(page.locator(".count")).to_have_text("2 / 24")
    page.get_by_role("slider", name="Step").focus()
    page.keyboard.press("PageDown")
    expect(page.locator(".count")).to_have_text("3 / 24")
    assert page.evaluate("scrollY") == 0


@pytest.mark.parametrize(
    "make", [lambda: tall(24), lambda: PAGE.render(PAGE.scenario(cell="lstm")).figures[0]]
)
def test_every_frames_arithmetic_shows_its_result_and_moves_nothing(page, show, make):
    page.set_viewport_size({"width": 820, "height": 720})
    show(figure := make())
    heights = set()
    for _ in figure.payload["frames"]:
        page.keyboard.press("PageDown")
        result, line = page.locator(".line > b:last-child"), page.locator(".line").bounding_box()
        if result.count():
            box = result.bounding_box()
            assert box["x"] + box["width"] <= line["x"] + line["width"] + 1
            assert box["y"] + box["height"] <= line["y"] + line["height"] + 1
            heights.add(page.locator(".inspector").bounding_box()["height"])
    assert max(heights) - min(heights) < 2
