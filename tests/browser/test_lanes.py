"""The unrolled network in the app, at 1280x720."""

import re

import pytest

from lodviz.lessons import places

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

PATIENCE = 120_000


@pytest.fixture
def visit(shared_page, app_url):
    def opened(address):
        shared_page.set_default_timeout(PATIENCE)
        shared_page.emulate_media(reduced_motion="reduce")
        shared_page.goto(f"{app_url}/{address}")
        shared_page.locator("[data-test-script-state=notRunning] [data-cell]").first.wait_for()
        shared_page.get_by_text("Present", exact=True).wait_for()
        shared_page.locator(".st-key-pages a").first.wait_for(state="attached")
        return shared_page

    return opened


def tile(page, key, within=".lanes"):
    return page.locator(f'{within} [data-cell="{key}"]')


def lit(page, state):
    return page.locator(f".lanes [data-cell].{state}").evaluate_all(
        "all => all.map(cell => cell.dataset.cell)"
    )


def in_sight_above_the_arithmetic(page, selector):
    box = strip = None
    while not (box and strip):  # an answer from Python may replace the picture while it is measured
        expect(page.locator(selector)).to_be_visible()
        box, strip = page.locator(selector).bounding_box(), page.locator(".inspector").bounding_box()
    return box["y"] + box["height"] <= strip["y"] + 1 and strip["y"] + strip["height"] <= 721


def test_the_opening_picture_fits_and_is_stepped_through(visit):
    page = visit("Recurrent_unrolling")
    expect(tile(page, "grad_w[0]", ".weights")).to_be_in_viewport(ratio=1)
    address, caption = page.url, page.locator(".player .caption")

    def top_down():
        return sorted("012", key=lambda seq: page.locator(f'[data-lane="{seq}"] .band').bounding_box()["y"])

    page.keyboard.press("PageDown")
    assert top_down() == ["0", "1", "2"]
    page.keyboard.press("PageDown")
    expect(caption).to_contain_text("Sort longest first: B, A, C")
    assert top_down() == ["1", "0", "2"]
    page.get_by_role("slider", name="Step").fill("4")
    expect(caption).to_contain_text("C has ended, so the batch shrinks to B and A")
    assert lit(page, "target") == ["h[3,0]", "h[4,0]"]
    assert {"h[5,0]", "h_n[2,0]", "grad_x[0,0]"} <= set(lit(page, "hidden"))
    expect(page.locator(".inspector .line")).to_have_text("h[3,0] = 2 × 7 + 4 = 18")
    assert page.url == address


def test_an_lstm_cell_opens_into_its_gates_from_the_keyboard_and_all_of_it_fits(visit):
    page = visit("Recurrent_unrolling?s.cell=lstm&v=1")
    expect(page.locator(".inside")).to_be_hidden()
    page.locator('.lanes [tabindex="0"]').focus()
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".inside .title")).to_have_text("Sequence B, step 0: row 2 of x")
    tile(page, "h[3,0]").click()
    expect(tile(page, "f[3,0]", ".inside")).to_have_text("0.315")
    assert in_sight_above_the_arithmetic(page, ".inside")
    expect(page.locator('[data-lane="2"]')).to_be_visible()
    tile(page, "c[3,0]", ".inside").click()
    expect(page.locator(".pinned [data-operand]")).to_have_count(4)
    for _ in range(2):
        page.keyboard.press("Escape")
    expect(page.locator(".inside")).to_be_hidden()
    expect(page.locator(".lanes .state:focus")).to_have_count(1)


def test_a_click_on_a_recordings_lane_chooses_it_and_on_a_cell_traces_it(visit):
    page = visit("Recurrent_unrolling?x=recordings&s.cell=gru&s.hidden=2&seq=199&v=1")
    page.locator('[data-lane="196"] .band').click(position={"x": 300, "y": 2})
    expect(page).to_have_url(re.compile("seq=196"), timeout=PATIENCE)
    page.locator('[data-lane="199"] .state').last.click()
    expect(page.locator(".pinned [data-operand]")).to_have_count(4, timeout=PATIENCE)
    expect(page.locator(".inside .title")).to_have_text("Sequence 199, step 11: row 3,280 of x")
    expect(page).to_have_url(re.compile("seq=199"))
    assert in_sight_above_the_arithmetic(page, ".inside")
    page.get_by_label("Which unit").select_option("1")
    expect(page.locator('.inside [data-slot="z"]')).to_have_attribute("data-cell", re.compile(r",1\]"))
    page.locator('[data-lane="197"] .state').nth(4).click()
    expect(page.locator(".inside .title")).to_contain_text("Sequence 197, step 4", timeout=PATIENCE)
    expect(page.locator(".pinned [data-operand]")).to_have_count(4, timeout=PATIENCE)
    page.get_by_role("button", name="Next sequence").click()
    expect(page.locator('[data-lane="198"] .band')).to_have_attribute("stroke-width", "2.5", timeout=PATIENCE)
    expect(page.locator(".inside")).to_be_hidden()
    page.get_by_role("button", name="weights").click()
    tile(page, "grad_b_hh[5]", ".weights").click()
    expect(page.locator(".pinned")).to_contain_text("the others", timeout=PATIENCE)
    expect(page).to_have_url(re.compile("seq=198"))


@pytest.mark.parametrize("place", [place for place in places("unrolling") if place.question], ids=str)
def test_a_question_of_the_lesson_is_answered_from_what_is_on_the_screen(visit, place):
    page = visit(f"Lessons?lesson={place}&present=1&v=1")
    field = page.get_by_label("Your prediction")
    expect(field).to_be_in_viewport(ratio=1, timeout=PATIENCE)
    expect(page.locator(".stage")).to_be_in_viewport(ratio=0.99)
    rule = page.locator(".st-key-lesson annotation").all_text_contents()
    read = "all => all.map(cell => [cell.dataset.cell, cell.textContent, cell.getBoundingClientRect().x])"
    if not rule:  # the batch sizes: count the numbers in each column
        columns = [round(x) for _, _, x in page.locator("[data-cell]").evaluate_all(read)]
        answer = [columns.count(x) for x in sorted(set(columns))]
    else:
        w, back = int(re.search(r"= (\d)h", rule[0])[1]), "t+1" in rule[0]
        lane = page.locator('[data-lane]:has([data-cell] > [stroke-width="2.5"])')
        tiles = sorted(lane.locator("[data-cell]").evaluate_all(read), key=lambda each: each[2], reverse=back)
        [boot], x, grad_out = (
            [int(words) for key, words, _ in tiles if key.startswith(f"{name}[")]
            for name in ("h0", "x", "grad_out")
        )
        state, answer = 0 if grad_out else boot, []
        for added in grad_out[::-1] or x:
            answer.append(state := w * state + added)
        answer = answer[:: -1 if back or grad_out else 1]
        answer = answer[-lane.locator('[data-cell] > [stroke-width="2.5"]').count() :]
    field.fill(" ".join(map(str, answer)))
    field.press("Enter")
    expect(page.get_by_text("✓ Right")).to_be_visible(timeout=PATIENCE)
