"""The grid's behaviour, on exported files opened with the network off."""

import numpy as np
import pytest

import kernels as K
import lodviz
from lodviz.figure import Figure, Frame, Panel, Run, Sweep
from lodviz.figure import page as pages

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

X = K.LoDTensor([[1.0], [2.0], [3.0], [4.0], [5.0]], [[0, 3, 5]])


def conv(x=X, **options):
    arguments = {"x": x, "filter": np.array([[1.0], [10.0]])}
    return Figure.of_run(
        Run(K.row_conv, arguments), [["x", "filter", "out"]], frames=[Sweep("out")], **options
    )


@pytest.fixture
def page(browser):
    """A context of its own, because the network and the clock are set for a whole context."""
    with browser.new_context(viewport={"width": 1280, "height": 720}, offline=True) as context:
        tab, errors = context.new_page(), []
        tab.on("pageerror", lambda error: errors.append(str(error)))
        yield tab
    assert not errors


@pytest.fixture
def show(page, tmp_path):
    def opened(figure):
        figure.save(tmp_path / "figure.html")
        page.goto((tmp_path / "figure.html").as_uri())

    with K.backend("reference"):
        yield opened


def cell(page, key):
    return page.locator(f'[data-cell="{key}"]')


def lit(page, state):
    return page.locator(f"[data-cell].{state}").evaluate_all("cells => cells.map(cell => cell.dataset.cell)")


def test_hovering_an_output_lights_what_it_read_and_what_was_blocked(page, show):
    show(conv())
    expect(page.locator(".inspector")).to_contain_text("Point at any number")
    cell(page, "out[2,0]").hover()
    assert lit(page, "read") == ["x[2,0]", "filter[0,0]"]
    assert lit(page, "blocked") == ["x[3,0]", "filter[1,0]"]
    expect(page.locator(".line")).to_have_text("out[2,0] = 1 × 3 + [next sequence] = 3")
    page.mouse.move(0, 0)
    assert lit(page, "read") == lit(page, "blocked") == []


def test_hovering_an_input_lights_what_it_feeds(page, show):
    show(conv())
    cell(page, "x[1,0]").hover()
    assert lit(page, "fed") == ["out[0,0]", "out[1,0]"]
    cell(page, "x[3,0]").hover()
    assert (lit(page, "fed"), lit(page, "blocked")) == (["out[3,0]"], ["out[2,0]"])


def test_an_operand_is_followed_through_an_undrawn_intermediate_and_back(page, show):
    show(lodviz.show(lambda x: 2 * K.tanh(x - 1), X))
    cell(page, "out[1,0]").click()
    page.locator(".operand.undrawn").click()
    expect(page.locator(".sum")).to_contain_text("0.7616")
    assert lit(page, "read") == ["x[1,0]"]
    page.locator('[data-operand="x[1,0]"]').click()
    expect(page.locator(".sum")).to_contain_text("is given, not computed")
    page.get_by_role("button", name="Back").click()
    page.get_by_role("button", name="Back").click()
    expect(page.locator(".subject")).to_have_text("out[1,0] =")
    assert lit(page, "target") == ["out[1,0]"]


def test_the_keyboard_alone_reaches_a_cell_its_arithmetic_and_back(page, show):
    show(conv())
    page.get_by_role("slider").focus()
    for key in ("Tab", "Tab", "Tab", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp"):
        page.keyboard.press(key)
    expect(cell(page, "out[2,0]")).to_be_focused()
    assert lit(page, "read") == ["x[2,0]", "filter[0,0]"]
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".subject")).to_have_text("filter[0,0] = 1")
    page.keyboard.press("Escape")
    expect(page.locator(".sum")).to_have_count(0)
    expect(cell(page, "out[2,0]")).to_be_focused()
    expect(page.locator('[data-cell][tabindex="0"]')).to_have_count(3)


def test_the_animation_opens_complete_and_its_window_stops_at_the_boundary(page, show):
    show(conv())
    assert lit(page, "hidden") == []
    page.get_by_label("Next step").click()
    assert lit(page, "focus") == ["x[0,0]", "x[1,0]", "filter[0,0]", "filter[1,0]"]
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    assert lit(page, "focus") == ["x[2,0]", "filter[0,0]"]
    assert lit(page, "blocked") == ["x[3,0]", "filter[1,0]"]
    assert lit(page, "hidden") == ["out[3,0]", "out[4,0]"]
    expect(cell(page, "out[3,0]").locator("text")).to_be_hidden()
    page.get_by_role("slider").fill("0")
    assert lit(page, "target") == ["out[0,0]"]


def test_play_advances_by_itself_pauses_and_ends_on_the_complete_picture(page, show):
    page.clock.install(time=0)
    show(conv())
    page.clock.pause_at(600)
    page.get_by_label("Play").click()
    page.clock.run_for(3000)
    page.get_by_label("Pause").click()
    page.clock.run_for(60_000)
    expect(page.locator(".count")).to_have_text("2 / 5")
    page.get_by_label("Play").click()
    page.clock.run_for(60_000)
    expect(page.locator(".count")).to_have_text("all")
    expect(page.get_by_label("Play")).to_be_visible()


@pytest.mark.parametrize(("motion", "flying"), [("no-preference", 5), ("reduce", 0)])
def test_copied_rows_fly_unless_motion_is_reduced_and_arrows_show_either_way(page, show, motion, flying):
    page.emulate_media(reduced_motion=motion)
    show(lodviz.show(K.unpack, X).replace(frames=[Frame("Regroup by step.", makes={"out": ...})]))
    step = "button => { button.click(); return document.querySelectorAll('.flying').length }"
    assert page.get_by_label("Next step").evaluate(step) == flying
    expect(page.locator(".link")).to_have_count(5)
    expect(page.locator(".flying")).to_have_count(0)


def test_a_figure_can_open_pointing_at_a_cell(page, show):
    show(conv(point=("out", (2, 0))))
    expect(page.locator(".sum")).to_contain_text("[next sequence]")
    assert lit(page, "target") == ["out[2,0]"]


def test_drawing_again_keeps_one_figure_and_the_pinned_cell(page):
    with K.backend("reference"):
        first, edited = conv().payload, conv(X * 2).payload
    page.set_content(f"<style>{pages.stylesheet()}</style><main></main>")
    page.add_script_tag(
        content=pages.script('import { draw } from "./stage.js";\nwindow.draw = draw;'), type="module"
    )
    page.wait_for_function("window.draw !== undefined")
    draw = "data => draw(document.querySelector('main'), data)"
    page.evaluate(draw, first)
    cell(page, "out[0,0]").click()
    page.evaluate(draw, first)
    expect(cell(page, "out[0,0]")).to_be_focused()
    page.evaluate(draw, edited)
    expect(page.locator(".inspector")).to_have_count(1)
    expect(page.locator(".result")).to_have_text("= 42")


def test_users_words_never_become_markup(page, show):
    word = "</script><img src=x>"
    show(Figure([[Panel("x", X, word, row_labels=[word] * 5)]], frames=[Frame(word)]))
    cell(page, "x[0,0]").click()
    expect(page.locator(".sum")).to_contain_text(word)
    page.get_by_label("Next step").click()
    expect(page.locator(".caption")).to_have_text(word)
    expect(page.locator("img")).to_have_count(0)


def test_a_phone_never_scrolls_sideways(page, show):
    page.set_viewport_size({"width": 390, "height": 720})
    show(lodviz.show(K.tanh, X.with_data(np.full((5, 12), -0.123))).replace(point=("out", (0, 11))))
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_no_serious_violation(page, show, scheme):
    axe = pytest.importorskip("axe_playwright_python.sync_playwright").Axe()
    page.emulate_media(color_scheme=scheme)
    show(conv(point=("out", (2, 0))))
    page.locator(".operand").first.click()
    violations = axe.run(page).response["violations"]
    assert [found["id"] for found in violations if found["impact"] in ("serious", "critical")] == []
