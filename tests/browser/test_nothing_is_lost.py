"""A button acts on what is on screen, and typed work can be had back."""

import pytest

from lodviz.inputs.sources import Source
from lodviz.lessons import Place, places
from lodviz.state.links import Link
from tests import FIXTURES
from tests.browser.people import InChromium

pytestmark = pytest.mark.browser
DEFAULT_SHAPE = "3 sequences, 6 × 1"
SMALL = {"op": "lod_append", "sequences": 2, "mean_length": 2}


def test_an_uploads_address_gives_it_to_no_one_else(person, browser, app_url, tmp_path):
    (tmp_path / "mine.json").write_text("[[41], [42, 43]]")
    person.open(f"{app_url}/Build")
    person.sees(DEFAULT_SHAPE).choose("Build from", "A file of your own")
    person.sees("WAV files").upload(tmp_path / "mine.json")
    address = person.sees("2 sequences, 3 × 1", at="x=omitted").url
    token = person.value('JSON.parse(localStorage["lodviz/visitor/id"])')
    person.click("Share")
    assert token not in address + person.page.content() + person.download("Python script")
    with browser.new_context() as context:
        other = InChromium(context.new_page())
        other.open(address)
        other.sees(DEFAULT_SHAPE, "came from a file")
    person.open(app_url)  # its owner finds it again in the tensor's menu
    person.sees(DEFAULT_SHAPE).click(DEFAULT_SHAPE)
    person.click("Your upload: 2 sequences, 3 × 1")
    person.sees("mine.json", at="x=omitted")


def test_two_tabs_each_get_their_own_work_back(person, app_url):
    tabs = [person, InChromium(person.page.context.new_page())]
    for number, tab in enumerate(tabs):
        tab.open(f"{app_url}/Row_convolution")
        tab.sees(at="v=1").enter("Filter, one tap a line", f"7{number}")
        tab.sees(at=f"s.filter=7{number}").click("Build a tensor")
        tab.sees("Build from").enter("Sequences", f"4{number}")
        tab.sees(at=f"x.lists=4{number}")
    for number, tab in enumerate(tabs):
        tab.reload()
        tab.sees("Build from").click("Row convolution")
        assert f"x.lists=4{number}" in tab.sees(at=f"s.filter=7{number}").url


def test_a_tensor_typed_and_not_sent_goes_along_with_a_tap_on_a_link(browser, app_url):
    with browser.new_context(has_touch=True) as context:
        person = InChromium(context.new_page())
        person.open(app_url)
        for rows in range(1, 4):
            person.sees().click("Build a tensor")
            person.sees("Build from").type("Sequences", "7 " * rows)
            person.page.get_by_role("link", name="Row convolution").tap()
            person.sees(f"1 sequence, {rows} × 1", at="/Row_convolution?")


def test_train_runs_the_seed_that_was_typed_and_says_when_the_settings_have_moved_on(person, app_url):
    person.open(f"{app_url}/Train_a_model")
    person.sees(at="v=1").type("Seed", "31")
    person.click("Train")
    person.sees("Test accuracy", "wrong, seed 31").enter("Seed", "32")
    person.sees("from other settings than those chosen here: seed 31, with no mistake")


@pytest.mark.parametrize(("label", "text"), [("Sequences", "10000"), ("Width", "9999")])
def test_no_timing_runs_on_a_shape_that_was_refused(person, app_url, label, text):
    person.open(f"{app_url}/Timings")
    person.sees(at="v=1").page.get_by_text("Time the server").click()
    person.type(label, text)
    for button in "Measure", "Time it on my GPU":
        person.page.get_by_role("button", name=button).click(force=True)
        person.until(lambda: person.problems or person.page.locator("input:out-of-range:focus").count())
    person.enter(label, "3")
    assert "found no GPU" not in person.sees(at=f"s.{label.lower()}=3").value("document.body.innerText")
    assert not person.page.get_by_role("button", name="Cancel").count()


def test_every_timing_stays_in_the_list_through_a_cancel_a_page_switch_and_a_reload(person, app_url):
    person.open(Link("Timings", settings=SMALL).url(app_url))
    person.sees(at="v=1").page.get_by_text("Load a record").click()
    person.upload(FIXTURES / "timing_v1.json")
    person.sees("1. Loaded", "another batch: ").page.get_by_text("Time the server").click()
    person.click("Measure")
    person.click("Cancel")
    person.sees("Cancelled.").click("Guided lessons")
    person.sees("Start lesson 1").click("Timings")
    person.sees("1. Loaded", at="/Timings?").reload()
    person.sees("1. Loaded")


def test_an_answer_does_not_stay_above_another_tensor(person, app_url):
    place = Place("row-conv", 4)
    person.open(place.link().url(app_url))
    person.sees("Show me").click("Show me")
    person.sees("The answer:").page.locator(".st-key-tensor button").first.click()
    person.click("Two numbers a row")
    assert "The answer:" not in person.sees("other numbers").value("document.body.innerText")
    person.page.keyboard.press("Escape")
    person.click("Show its numbers")
    person.sees(f"The answer: {place.question.solution}")


def test_a_reset_and_the_tensor_menu_can_be_undone(person, app_url):
    person.open(Link("Pipeline", Source.of("lists", lists="41 42")).url(app_url))
    person.sees(at="s.stages").enter("One stage a line", "gruu 2")
    person.click("Reset the settings")
    person.sees("Undo reset").click("Undo reset")
    person.sees("gruu 2").click("1 sequence, 2 × 1")
    for example, shape in (("Two numbers a row", "6 × 2"), ("With an empty sequence", "5 × 1")):
        person.click(example)
        person.sees(shape)
    person.page.keyboard.press("Escape")
    person.click("Build a tensor")
    person.sees("Build from").click("Undo tensor change")
    person.sees("41 42", "1 sequence, 2 × 1")


def test_edited_values_outlive_a_look_at_another_way_to_build(person, app_url):
    person.open(Link("Build", Source.of("text").edited([(0, 0, 99.0)])).url(app_url))
    person.sees(at="x.value").choose("Build from", "Nested lists")
    person.sees(at="x=lists").choose("Build from", "Sentences of text")
    assert "edits=0%3A0%3A99" in person.sees(at="x=text").url


def test_an_example_on_pipeline_keeps_the_lesson(person, app_url):
    place = next(place for place in places("gradients") if place.page == "Pipeline")
    person.open(place.link().url(app_url))
    person.sees(place.step.title).page.locator("[class*=st-key-example-] button:visible").last.click()
    assert f"lesson={place}" in person.sees(place.step.title, "Undo example").url


def test_a_link_to_a_cell_that_is_not_there_says_so(person, app_url):
    person.open(f"{app_url}/Row_convolution?point=nowhere:1,0&v=1")
    person.sees("points at nowhere[1, 0], but the picture has no such cell")


def test_a_presenter_reaches_the_settings_and_a_lesson_shows_them(person, app_url):
    person.open(f"{app_url}/Row_convolution?present=1&v=1")
    person.sees(at="s.filter").click("Settings")
    person.enter("Filter, one tap a line", "7")
    person.sees(at="s.filter=7").open(f"{app_url}/Lessons?lesson=gradients.6&present=1&v=1")
    person.sees(Place("gradients", 6).step.title, at="present=1")
    assert person.page.locator("[class*=st-key-field-]").first.is_visible()


@pytest.mark.parametrize("name", ["Row_convolution", "Recurrent_unrolling", "Context_projection"])
def test_no_formula_lies_over_a_button(person, app_url, name):
    person.open(f"{app_url}/{name}")
    person.sees(DEFAULT_SHAPE).page.locator(".st-key-intro .katex").wait_for()
    covered = person.value("""[...document.querySelectorAll(".st-key-heading button")].filter((button) => {
      const { left, width, bottom } = button.getBoundingClientRect();
      const hits = [0.2, 0.5, 0.8].map((part) => document.elementFromPoint(left + part * width, bottom - 3));
      return hits.some((hit) => hit?.closest(".st-key-intro"));
    }).length""")
    assert covered == 0
