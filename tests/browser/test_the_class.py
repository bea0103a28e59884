"""A student at the back of the room answers docs/teaching.md's questions from a 1280x720 screen alone."""

import re
from itertools import accumulate

import pytest

from lodviz.lessons import LESSONS, Place, places
from tests import ROOT

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser
SLOW = 60_000  # milliseconds; the machine may be busy
PLAN = (ROOT / "docs/teaching.md").read_text("utf-8")
ASKED = re.findall(r"\*\*Ask:\*\* \[.*?\]\(.*?lesson=([a-z.0-9-]+)&", PLAN)
EXERCISES = [str(place) for name in LESSONS for place in places(name) if place.question]
# As Forward does. Loading the app again for each step would take seconds.
FOLLOW = "(url) => { history.pushState({}, '', url); dispatchEvent(new PopStateEvent('popstate')); }"
OUT_OF_SIGHT = """(elements) => elements.filter((element) => {
    const box = element.getBoundingClientRect();
    return !box.width || box.top < 0 || box.left < 0 || box.bottom > innerHeight || box.right > innerWidth;
}).map((element) => element.getAttribute("aria-label") ?? element.textContent)"""


class Screen:
    """The banner's words and the picture's cells, once it is sure that none needs scrolling to."""

    def __init__(self, page, app_url, step):
        url, place = f"{app_url}/Lessons?lesson={step}&present=1&v=1", Place.read(step)
        if page.url.startswith(app_url):
            page.evaluate(FOLLOW, url)
        else:
            page.goto(url)
        self.banner, cells = page.locator(".st-key-lesson"), page.locator("[data-cell]")
        expect(self.banner).to_contain_text(f"{place.lesson.title}, {place.number} of", timeout=SLOW)
        self.field = page.get_by_role("textbox", name="Your prediction")
        expect(self.field).to_be_visible(timeout=SLOW)
        expect(cells.first).to_be_visible(timeout=SLOW)
        expect(page.locator('[data-test-script-state="notRunning"]')).to_be_attached(timeout=SLOW)
        assert cells.or_(self.banner).evaluate_all(OUT_OF_SIGHT) == [], step
        self.words = self.banner.inner_text()
        self.formulas = " ".join(self.banner.locator("annotation").all_text_contents())
        labels = cells.evaluate_all("(all) => all.map((cell) => cell.getAttribute('aria-label'))")
        self.cells = [
            re.match(r"(\w+)\[(\d+).*?\] = (\S+)(?: \(sequence (\w+))?(.*)", each) for each in labels
        ]

    def sequences(self, name):
        found = {}
        for cell in sorted((cell for cell in self.cells if cell[1] == name), key=lambda cell: int(cell[2])):
            found.setdefault(cell[4], []).append(float(cell[3]))
        return found

    def column(self, name):
        return [value for values in self.sequences(name).values() for value in values]

    def marked(self, results):
        return [results[int(cell[2])] for cell in self.cells if "marked" in cell[5]]

    def convolve(self, sequences):
        assert r"\sum_k \text{filter}_k \cdot x_{t+k}" in self.formulas
        taps = self.column("filter")
        return [sum(a * b for a, b in zip(taps, rows[t:])) for rows in sequences for t in range(len(rows))]

    def states(self, rows, h=0):
        weight = int(re.search(r"h_t = (\d)h_\{t-1\} \+ x_t", self.formulas)[1])
        return [h := weight * h + row for row in rows]


def after_the_reset(screen):
    boundary, rows = int(re.search(r"offsets \[0, (\d), 6\]", screen.words)[1]), screen.column("x")
    return screen.marked(screen.convolve([rows[:boundary], rows[boundary:]]))


def batch_sizes(screen):
    lengths = list(map(len, screen.sequences("x").values()))
    return [sum(length > step for length in lengths) for step in range(max(lengths))]


def final_state(screen):
    seq = re.search(r"final state of (\w)", screen.words)[1]
    return screen.states(screen.sequences("x")[seq], *screen.sequences("h0")[seq])[-1:]


def gradient_of_x(screen):
    flipped = screen.convolve([rows[::-1] for rows in reversed(screen.sequences("grad_out").values())])
    return screen.marked(flipped[::-1])


SOLVERS = {
    "offsets.3": lambda screen: [0, *accumulate(map(len, screen.sequences("x").values()))],
    "row-conv.4": lambda screen: screen.marked(screen.convolve(screen.sequences("x").values())),
    "conv-gradients.4": gradient_of_x,
    "lod-reset.3": after_the_reset,
    "unrolling.3": batch_sizes,
    "unrolling.6": final_state,
    "mistakes.3": lambda screen: screen.states([*screen.sequences("x")["B"], 0])[-1:],
    "mistakes.4": lambda screen: screen.marked(screen.states(screen.column("x"))),
}


@pytest.mark.parametrize("step", sorted({*ASKED, *SOLVERS}))
def test_a_question_of_the_class_can_be_answered_from_the_screen(shared_page, app_url, step):
    screen = Screen(shared_page, app_url, step)
    screen.field.fill(" ".join(f"{number:g}" for number in SOLVERS[step](screen)))
    screen.field.press("Enter")
    expect(screen.banner).to_contain_text("Right:", timeout=SLOW)


@pytest.mark.slow
@pytest.mark.parametrize("step", [step for step in EXERCISES if step not in SOLVERS])
def test_every_other_question_fits_the_screen_with_its_picture(shared_page, app_url, step):
    assert Screen(shared_page, app_url, step).cells


def test_every_link_of_the_class_is_in_presenter_mode():
    addresses = re.findall(r"\]\((http://localhost[^)]*)\)", PLAN.split("## A 50-minute class")[1])
    assert len(ASKED) == 7 and all("present=1" in address for address in addresses)
