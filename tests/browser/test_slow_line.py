"""A visitor acts again before the last answer has reached them, and both actions count."""

from contextlib import contextmanager, suppress
from functools import partial

import pytest

from lodviz.inputs.sources import example
from lodviz.state.links import Link
from tests.browser.people import InChromium

Error = pytest.importorskip("playwright.sync_api").Error
pytestmark = pytest.mark.browser
FILTER = "Filter, one tap a line"


class OnASlowLine(InChromium):
    """It can hold back the server's answers: those of runs, on the websocket, and those of actions."""

    def __init__(self, page):
        super().__init__(page)
        self._held, self._requests, self._is_answered = None, 0, False
        page.route_web_socket("**/_stcore/stream", self._connect)
        page.route("**/_lodviz/action", self._post)

    def _connect(self, tab):
        server = tab.connect_to_server()

        def up(message):
            self._requests += 1
            server.send(message)

        tab.on_message(up)
        server.on_message(
            lambda message: self._down(partial(tab.send, message), b"browser-address" in message)
        )

    def _post(self, route):
        self._requests += 1
        with suppress(Error):  # the tab has closed
            self._down(partial(route.fulfill, response=route.fetch()), is_last=True)

    def _down(self, deliver, is_last):
        self._is_answered |= is_last
        deliver() if self._held is None else self._held.append(deliver)

    @contextmanager
    def before_the_answer_to(self, action, queued=False, overtaken=False):
        """The server has answered `action`, but the tab hears of it only after the block's request.

        The stage sends one action at a time, so a second one is `queued` and makes no request yet.
        If it is `overtaken`, the first answer arrives after the second.
        """
        self._held, self._is_answered = [], False
        action()
        self.until(lambda: self.value("1") and self._is_answered)
        self.page.wait_for_timeout(100)  # for the messages that end a run
        requests, first, self._held, self._is_answered = self._requests, self._held, [], False
        yield
        self.until(lambda: self.value("1") and (queued or (self._requests > requests and self._is_answered)))
        if overtaken:
            first, self._held = self._held, first
        while first:
            first.pop(0)()
        self.page.wait_for_timeout(500)  # so that this answer is drawn, and not merged with the next
        while self._held:
            self._held.pop(0)()
        self._held = None

    def present(self):
        self.page.get_by_text("Present", exact=True).click()

    def next_sequence(self):
        self.page.get_by_role("button", name="Next sequence").click()

    def enter_on_stage(self, label, text):
        """`enter` finds a field by XPath, which does not look into the stage's shadow root."""
        self.page.get_by_role("textbox", name=label).fill(text)
        self.page.keyboard.press("Enter")

    def shows(self, label, text):
        self.until(lambda: self.page.get_by_role("textbox", name=label).input_value() == text)


@pytest.fixture
def person(page):
    return OnASlowLine(page)


def opened(person, app_url, link):
    person.open(link.url(app_url))
    person.sees(at="v=1").page.get_by_role("textbox", name="Sequence number").wait_for()
    person.page.locator("[data-cell]").first.wait_for()


def test_the_number_box_does_not_take_back_a_choice_and_its_old_number_can_be_typed(person, app_url):
    opened(person, app_url, Link("Row_convolution", example("recordings"), seq=199))
    with person.before_the_answer_to(person.next_sequence):
        person.present()
    assert "seq=200&" in person.sees(at="present=1").url
    person.shows("Sequence number", "200")
    person.enter_on_stage("Sequence number", "199")
    person.sees(at="seq=199&")


def test_a_runs_answer_that_comes_after_a_later_actions_does_not_take_that_back(person, app_url):
    opened(person, app_url, Link("Row_convolution", example("recordings"), seq=199))
    entries = person.entries
    with person.before_the_answer_to(lambda: person.enter(FILTER, "7"), overtaken=True):
        person.next_sequence()
    assert "s.filter=7" in person.sees(at="seq=200&").url and person.entries == entries + 1
    person.shows("Sequence number", "200")


def test_an_id_is_looked_for_once(person, app_url, tmp_path):
    (tmp_path / "ids.csv").write_text("id,value\nann1,1\nann1,2\nann2,3\nann2,4\n")
    person.open(f"{app_url}/Build")
    person.sees("Build from").choose("Build from", "A file of your own")
    person.sees("WAV files").upload(tmp_path / "ids.csv")
    person.sees("tells the sequences apart").choose("Role of id", "Id")
    person.sees("2 sequences, 4 × 1").click("Row convolution")
    person.sees(at="s.filter")
    with person.before_the_answer_to(lambda: person.enter_on_stage("Sequence id", "ann")):
        person.present()
    assert "seq=0&" in person.sees(at="present=1").url
    person.shows("Sequence id", "")


def test_a_field_does_not_take_back_the_back_button(person, app_url):
    opened(person, app_url, Link("Row_convolution", settings={"filter": "5"}))
    person.enter(FILTER, "7")
    person.sees(at="s.filter=7")
    with person.before_the_answer_to(person.back):
        person.next_sequence()
    assert "s.filter=5&" in person.sees(at="seq=0").url
    person.shows(FILTER, "5")
    person.enter(FILTER, "7")
    person.sees(at="s.filter=7")


def test_the_presenters_switch_does_not_take_back_the_back_button(person, app_url):
    opened(person, app_url, Link("Row_convolution"))
    person.present()
    person.sees(at="present=1")
    with person.before_the_answer_to(person.back):
        person.next_sequence()
    assert "present" not in person.sees(at="seq=0").url


def test_what_is_typed_into_a_field_that_is_about_to_change_counts(person, app_url):
    opened(person, app_url, Link("Row_convolution", settings={"filter": "5"}))
    person.enter(FILTER, "7")
    person.sees(at="s.filter=7")
    with person.before_the_answer_to(person.back):
        person.enter(FILTER, "9")
    person.sees(at="s.filter=9").shows(FILTER, "9")


@pytest.mark.parametrize(("lane", "title"), [(197, "Sequence 197, step 4"), (199, "Sequence 199, step 4")])
def test_a_cell_opens_though_another_lane_was_about_to_be_chosen(person, app_url, lane, title):
    settings = {"cell": "gru", "hidden": 2}
    opened(person, app_url, Link("Recurrent_unrolling", example("recordings"), settings, seq=199))
    find = person.page.locator
    band = find('[data-lane="196"] .band')
    with person.before_the_answer_to(lambda: band.click(position={"x": 300, "y": 2}), queued=True):
        find(f'[data-lane="{lane}"] .state').nth(4).click()
    person.sees(title, at=f"seq={lane}").until(lambda: find(".pinned [data-operand]").count() == 4)
