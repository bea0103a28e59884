"""What the pages show on a laptop's first screen, and on a phone: nothing cut off, covered or misleading."""

import re
from urllib.parse import urlencode

import pytest

pytestmark = pytest.mark.browser
expect = pytest.importorskip("playwright.sync_api").expect
WAIT = 120_000
LONG_FORMULA = """\
z = sigmoid(x @ Wz + h @ Uz + bz + 0.5 * tanh(x @ V))
h = (1 - z) * tanh(x @ W + h @ U + b) + z * h - 0.125"""


@pytest.fixture
def visit(shared_page, app_url):
    def opened(name, size=(1280, 720), **query):
        """A keyword that starts with s_ or x_ is a setting of the page or of the tensor."""
        query = {re.sub("^([sx])_", r"\1.", key): value for key, value in query.items()}
        shared_page.set_default_timeout(WAIT)
        shared_page.set_viewport_size(dict(zip(("width", "height"), size)))
        shared_page.emulate_media(reduced_motion="reduce")
        shared_page.goto(f"{app_url}/{name}?{urlencode({'x': 'lists'} | query | {'v': 1})}")
        shared_page.locator("html[data-lodviz=ready] [data-test-script-state=notRunning]").wait_for()
        shared_page.get_by_text("Present", exact=True).wait_for()
        return shared_page

    return opened


def cell(page, key):
    return page.locator(f'[data-cell="{key}"]').first


def assert_in_sight(page, element):
    """On the screen, and not under the line of arithmetic."""
    expect(element).to_be_in_viewport(ratio=0.99, timeout=WAIT)
    box = element.bounding_box()
    assert box["y"] + box["height"] <= page.locator(".inspector").first.bounding_box()["y"] + 1


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("Row_convolution", ["x[3269,0]", "out[3278,2]"]),
        ("LoD_reset", ["x[3282,0]", "reset[3282,0]", "conv_before[3282,0]", "conv_after[3282,0]"]),
        ("Recurrent_unrolling", []),
    ],
)
def test_a_chosen_recordings_numbers_are_on_the_first_screen(visit, name, numbers):
    page = visit(name, x="recordings", seq=199)
    for each in [cell(page, key) for key in numbers] or [page.locator('[data-lane="199"] .state').last]:
        assert_in_sight(page, each)
        expect(each).to_have_text(re.compile(r"\d"))
    expect(page.locator('g[data-seq="199"]').first).to_have_text("199")


def test_a_window_on_the_recordings_opens_on_what_the_page_is_about(visit):
    page = visit("Mistakes", x="recordings")
    assert_in_sight(page, page.locator('[data-cell^="wrong["][aria-label*="marked"]').first)
    page = visit("Gradients", x="recordings", s_operator="leaky")
    assert_in_sight(page, page.locator('[data-cell^="jacobian["][aria-label*="marked"]'))
    expect(page.get_by_text("1: the sequences leak")).to_be_visible()


@pytest.mark.parametrize(
    "settings", [{"s_cell": "lstm"}, {"s_cell": "own", "s_formula": LONG_FORMULA}], ids=["lstm", "own"]
)
def test_a_presenter_sees_every_lane_and_the_open_cells_own_arithmetic(visit, settings):
    page = visit("Recurrent_unrolling", seq=0, present=1, **settings)
    page.get_by_role("slider", name="Step").fill("4")
    expect(page.locator(".inside .title")).to_contain_text("Sequence A, step 0")
    for each in (page.locator(".inside"), *(page.locator(f'[data-lane="{seq}"] .chip') for seq in range(3))):
        assert_in_sight(page, each)
    if "s_formula" in settings:
        drawn = " ".join(page.locator(".inside text").all_text_contents())
        assert all(line in drawn for line in LONG_FORMULA.splitlines())
    else:
        expect(page.locator('.inside [data-slot="c"]')).to_have_text("0.215")
        expect(page.locator(".inspector .line").first).to_contain_text(
            re.compile(r"c\[1,0\] = .* = 0\.21[45]")
        )


def test_the_menus_of_an_open_cell_cover_none_of_its_numbers(visit):
    page = visit("Recurrent_unrolling", s_cell="gru", s_hidden=3, point="z:0,0")
    menu = page.get_by_label("Which unit").bounding_box()
    assert menu["y"] + menu["height"] <= page.locator('.inside [data-slot="h"]').bounding_box()["y"]


def test_every_pack_of_the_recordings_can_be_opened(visit):
    page = visit("Packing", x="recordings", s_capacity=2048)
    expect(page.locator('[data-cell^="pack["][aria-label*="sequence 0,"]').first).to_be_in_viewport()
    for pack in (1, 2):
        page.get_by_role("button", name="Next pack").click()
        expect(page.get_by_role("group", name=re.compile(f"^Pack {pack},"))).to_be_visible(timeout=WAIT)


def test_a_filter_that_no_longer_fits_is_explained_and_mended_by_a_button(visit):
    page = visit("Row_convolution", x_lists="[[100.5, 2]]", s_filter="1 2\n3 4")
    expect(page.get_by_text("The filter has 2 columns, but x has 1.")).to_be_visible()
    page.get_by_role("button", name="Fit the filter to x").click()
    expect(cell(page, "out[0,0]")).to_have_text("106.5", timeout=WAIT)
    expect(cell(page, "x[0,0]")).to_have_text("100.5")


@pytest.mark.parametrize(
    ("name", "settings", "pair"),
    [
        ("Mistakes", {}, ("right", "wrong")),
        ("Attention", {}, ("out", "wrong_out")),
        ("LoD_reset", {}, ("conv_before", "conv_after")),
        ("Function_arguments", {"s_mode": "assign"}, ("right", "grad_U")),
    ],
)
def test_right_and_wrong_stay_side_by_side_on_a_phone(visit, name, settings, pair):
    page = visit(name, (390, 800), **settings)
    right, wrong = (cell(page, f"{each}[0,0]").bounding_box() for each in pair)
    assert right["y"] == pytest.approx(wrong["y"], abs=4)  # a marked cell has a frame
    assert right["x"] < wrong["x"] <= 390 - wrong["width"]
