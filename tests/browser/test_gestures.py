"""Each gesture on the stage, in the app: what it does to the picture, the fields, the link and Back."""

import re
from urllib.parse import urlsplit

import pytest

from lodviz.inputs.sources import example
from lodviz.state import links
from lodviz.state.links import Link
from tests.browser.people import InChromium

pytestmark = pytest.mark.browser
expect = pytest.importorskip("playwright.sync_api").expect
WAIT = 60_000
FORWARD = Link("Row_convolution", example(), {"show": "forward"})  # x is 1 2 | 3 4 5 | 6, the filter 1 10


class Hand:
    def __init__(self, page, url):
        self.page, self.url, self.find = page, url, page.locator
        page.set_default_timeout(WAIT)

    def open(self, link):
        InChromium(self.page).follow(link.url(self.url))
        self.find("[data-test-script-state=notRunning] [data-cell]").first.wait_for()
        self.page.get_by_text("Present", exact=True).wait_for()
        return self

    def cell(self, key):
        return self.find(f'[data-cell="{key}"]').first

    def boundary(self, name):
        return self.find(f'[data-boundary="{name}"]')

    def type(self, key, text):
        self.cell(key).dblclick()
        self.page.keyboard.type(text)
        self.page.keyboard.press("Enter")

    def press(self, words):
        self.page.get_by_role("button", name=words, exact=True).click()

    def drag(self, handle, target):
        handle.hover()
        self.page.mouse.down()
        self.page.mouse.move(*centre(target), steps=6)
        self.page.mouse.up()

    def sees(self, name, numbers):
        cells = self.find(f'.panel:has([data-cell^="{name}["])').first.locator(f'[data-cell^="{name}["]')
        expect(cells).to_have_text(numbers.split(), timeout=WAIT)

    def field(self, label, text):
        field = self.page.get_by_role("textbox", name=label, exact=True).first  # a stale one may follow
        expect(field).to_have_value(text, timeout=WAIT)

    def link(self, holding):
        expect(self.page).to_have_url(re.compile(holding), timeout=WAIT)
        self.find(".lodviz:not([aria-busy])").first.wait_for()
        address = urlsplit(self.page.url)
        return links.read(address.path.strip("/"), address.query)


def centre(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.fixture
def hand(shared_page, app_url):
    return Hand(shared_page, app_url)


def test_a_double_click_edits_a_number_and_back_undoes_each_edit(hand):
    hand.open(FORWARD).type("x[1,0]", "7")
    hand.sees("out", "71 7 43 54 5 6")
    expect(hand.find("[data-cell].changed")).to_have_text(["7", "71", "7"])
    hand.type("filter[1,0]", "-0.5")
    hand.sees("out", "−2.5 7 1 1.5 5 6")
    hand.field("Filter, one tap a line", "1\n-0.5")
    assert hand.link("-0.5").source.entries["lists"] == "[[1, 7], [3, 4, 5], [6]]"
    hand.page.go_back()
    hand.sees("out", "71 7 43 54 5 6")
    hand.field("Filter, one tap a line", "1\n10")
    hand.page.go_back()
    hand.sees("out", "21 2 43 54 5 6")


def test_a_bad_entry_is_refused_beside_its_cell_and_can_be_corrected(hand):
    hand.open(FORWARD).type("x[2,0]", "1o")
    refusal, field = hand.find(".refusal"), hand.find(".editor")
    expect(refusal).to_contain_text("'1o' is not one number", timeout=WAIT)
    expect(field).to_have_value("1o")
    assert 0 < refusal.bounding_box()["y"] - centre(hand.cell("x[2,0]"))[1] < 50
    hand.sees("out", "21 2 43 54 5 6")
    field.fill("10")
    field.press("Enter")
    hand.sees("out", "21 2 50 54 5 6")
    expect(refusal).to_have_count(0)


def test_an_action_that_the_server_will_never_take_does_not_hold_up_the_next(hand):
    hand.open(FORWARD).cell("x[2,0]").dblclick()
    hand.find(".editor").fill("1" * 70_000)
    hand.page.keyboard.press("Enter")
    expect(hand.find(".refusal")).to_contain_text("It is too long", timeout=WAIT)
    hand.find(".editor").fill("10")
    hand.page.keyboard.press("Enter")
    hand.sees("out", "21 2 50 54 5 6")


def test_twenty_quick_edits_by_keyboard_all_count(hand):
    hand.open(Link("Row_convolution", example("wide"), {"show": "forward", "filter": "1"}))
    hand.cell("x[0,0]").focus()
    moves = ["ArrowDown"] * 5 + ["ArrowRight"] + ["ArrowUp"] * 5 + ["ArrowLeft"]
    for turn in range(20):
        hand.page.keyboard.type(str(turn + 10))
        hand.page.keyboard.press("Enter")
        hand.page.keyboard.press(moves[turn % 12])
    hand.sees("out", "22 21 23 20 24 19 25 18 26 29 27 28")
    entries = hand.page.evaluate("history.length")
    hand.link("29")
    hand.page.go_back()
    hand.sees("out", "22 21 23 20 24 19 25 18 26 17 27 28")
    assert entries >= 20


def test_a_drag_moves_the_target_of_a_reset_and_is_one_step_of_back(hand):
    hand.open(Link("LoD_reset", example()))
    hand.sees("conv_after", "21 32 43 4 65 6")
    hand.drag(hand.boundary("reset 0 1"), hand.find('[data-gap="reset 0 1"]'))
    hand.sees("conv_after", "1 32 43 54 65 6")
    hand.sees("reset", "1 2 3 4 5 6")
    hand.field("New offsets (empty: cut in two)", "0 1 6")
    hand.press("Add row")  # the target follows its rows
    hand.field("New offsets (empty: cut in two)", "0 1 7")
    hand.page.go_back()
    hand.sees("x", "1 2 3 4 5 6")
    hand.page.go_back()
    hand.sees("conv_after", "21 32 43 4 65 6")


def test_a_boundary_is_moved_added_and_removed(hand):
    hand.open(FORWARD).boundary("x 0 1").focus()
    for _ in range(5):  # it stops at the next boundary
        hand.page.keyboard.press("ArrowDown")
    hand.sees("out", "21 32 43 54 5 6")
    expect(hand.boundary("x 0 1")).to_be_focused()
    hand.page.keyboard.press("Delete")
    expect(hand.find("[data-boundary]")).to_have_count(1, timeout=WAIT)
    hand.find('[data-gap="x 0 1"]').click()
    hand.sees("out", "1 32 43 54 5 6")
    hand.boundary("x 0 2").click()
    hand.press("Remove boundary")
    hand.sees("out", "1 32 43 54 65 6")


def test_rows_and_sequences_are_added_deleted_and_grouped_on_build(hand):
    hand.open(Link("Build", example())).press("Add sequence")
    hand.field("Sequences", "[[1, 2], [3, 4, 5], [6], [0]]")
    hand.page.keyboard.type("9\n")  # the new row has the focus
    hand.field("Sequences", "[[1, 2], [3, 4, 5], [6], [9]]")
    for key, button, lists in [
        ("x[0,0]", "Add row", "[[1, 0, 2], [3, 4, 5], [6], [9]]"),
        ("x[4,0]", "Delete row", "[[1, 0, 2], [3, 5], [6], [9]]"),
        ("x[5,0]", "Delete sequence", "[[1, 0, 2], [3, 5], [9]]"),
        ("x[0,0]", "Add boundary", "[[1], [0, 2], [3, 5], [9]]"),
        ("x[3,0]", "Group", "[[[1], [0, 2]], [[3, 5], [9]]]"),
    ]:
        hand.cell(key).click()
        hand.press(button)
        hand.field("Sequences", lists)
    hand.drag(hand.boundary("x 1 1"), hand.boundary("x 0 3"))
    hand.field("Sequences", "[[[1], [0, 2], [3, 5]], [[9]]]")
    hand.press("Ungroup")
    hand.field("Sequences", "[[1], [0, 2], [3, 5], [9]]")


def test_a_boot_state_a_weight_a_gradient_and_a_boundary_are_edited_in_the_lanes(hand):
    hand.open(Link("Recurrent_unrolling", example())).type("h0[2,0]", "10")
    expect(hand.cell("h_n[2,0]")).to_have_text("26", timeout=WAIT)
    hand.type("w[0]", "3")
    expect(hand.cell("h_n[2,0]")).to_have_text("36", timeout=WAIT)
    hand.type("grad_out[5,0]", "2")
    expect(hand.cell("grad_h0[2,0]")).to_have_text("6", timeout=WAIT)
    hand.field("Edited numbers", "h0[2,0] = 10\ngrad_out[5,0] = 2")
    hand.drag(hand.boundary("x 0 2"), hand.find('[data-gap="x 0 4"]'))
    expect(hand.cell("h_n[2,0]")).to_have_text("111", timeout=WAIT)
    assert hand.link("5%2C").settings["w"] == 3
    hand.page.reload()
    expect(hand.cell("h_n[2,0]")).to_have_text("111", timeout=WAIT)


def test_a_finger_edits_a_number_and_drags_a_boundary(browser, app_url):
    with browser.new_context(viewport={"width": 800, "height": 900}, has_touch=True) as context:
        hand = Hand(context.new_page(), app_url).open(FORWARD)
        hand.cell("x[5,0]").tap()
        hand.page.get_by_role("button", name="Edit", exact=True).tap()
        hand.page.keyboard.type("8\n")
        hand.sees("out", "21 2 43 54 5 8")
        finger = context.new_cdp_session(hand.page)
        (x, start), (_, end) = centre(hand.boundary("x 0 1")), centre(hand.find('[data-gap="x 0 4"]'))
        for kind, y in [("Start", start), ("Move", (start + end) / 2), ("Move", end), ("End", None)]:
            points = [{"x": x, "y": y}] if y else []
            finger.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
            hand.find(".lodviz:not([aria-busy])").wait_for()  # so the picture changes under the finger
        hand.sees("out", "21 32 43 4 5 8")


def test_the_overviews_choose_a_sequence_and_move_the_window_and_the_link_holds_both(hand):
    hand.open(Link("Row_convolution", example("recordings"), {"show": "forward"}))

    def point(name, across, down):
        box = (overview := hand.find(f'[data-map="{name}"]')).bounding_box()
        overview.click(position={"x": box["width"] * across, "y": box["height"] * down})

    point("seq", 2.5 / 270, 0.5)
    hand.link("seq=2&")
    hand.page.keyboard.press("ArrowLeft")
    hand.link("seq=1&")  # rows 20:46
    point("grad_x", 24.5 / 26, 10.5 / 12)  # the pass shown has no panel of it
    expect(hand.find(".pinned .subject")).to_have_text("grad_x[44,10] =", timeout=WAIT)
    link = hand.link("point=grad_x")
    assert (link.point, link.window) == (("grad_x", (44, 10)), (0, 10, 22))
    expect(hand.find(".lodviz-problem")).to_have_count(0)

    hand.type("x[45,10]", "5")
    hand.boundary("x 0 2").press("ArrowUp")
    assert hand.link("move").source.edits == ((45, 10, 5), ("move", 0, 2, 45))
    hand.page.reload()
    expect(hand.cell("out[44,10]")).to_be_visible(timeout=WAIT)


def test_a_weight_says_that_it_is_given(hand):
    hand.open(Link("Recurrent_unrolling", example("recordings"), {"cell": "gru", "hidden": 2}, seq=199))
    hand.press("weights")
    hand.cell("w_hh[1,1]").click()
    hand.link("point=w_hh.3A1.2C1")
    expect(hand.find(".pinned")).to_contain_text("is given, not computed")


def test_a_second_step_through_the_sequences_is_drawn_before_python_answers(hand):
    hand.open(Link("Row_convolution", example("recordings"), seq=0)).press("Next sequence")
    hand.link("seq=1&")
    step = """button => {
        const stage = button.closest(".lodviz");
        button.click();
        return Boolean(stage.querySelector(`[data-cell="x[${window.firstRow},0]"]`));
    }"""
    offsets = example("recordings").batch.tensor.lod.offsets
    for seq in range(2, 6):  # the picture is sent ahead after a pause, which a busy machine may outlast
        hand.page.wait_for_timeout(250 * 2**seq)
        hand.page.evaluate("row => (window.firstRow = row)", int(offsets[seq]))
        at_once = hand.page.get_by_role("button", name="Next sequence").evaluate(step)
        hand.link(f"seq={seq}&")
        if at_once:
            break
    assert at_once
    expect(hand.cell(f"x[{offsets[seq]},0]")).to_be_visible()


def test_no_chart_outlasts_its_page(hand):
    hand.open(Link("Gradients", example(), {"topic": "check"}))
    hand.find(".js-plotly-plot .main-svg").first.wait_for()
    hand.page.get_by_role("link", name="LoD reset").click()
    hand.find('[data-test-script-state=notRunning] [data-cell^="reset["]').first.wait_for()
    assert hand.find(".main-svg").count() == 0


def test_the_box_of_arithmetic_covers_neither_a_small_picture_nor_the_cell_clicked(hand):
    def gap(element):
        box = element.bounding_box()
        return hand.find(".inspector").bounding_box()["y"] - box["y"] - box["height"]

    hand.open(Link("Row_convolution", example("recordings"), seq=199))
    last = hand.find('[data-cell^="grad_x["]').last
    last.evaluate("cell => { cell.style.scrollMargin = '80px'; cell.scrollIntoView({ block: 'end' }) }")
    hand.page.mouse.click(*centre(last))
    hand.link("point=grad_x")
    assert gap(last) >= 0
    hand.open(Link("Lessons", lesson="mistakes.6")).find(".pinned .subject").wait_for()
    assert gap(hand.cell("x[5,0]")) >= 0
