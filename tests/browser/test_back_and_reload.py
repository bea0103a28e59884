"""Nothing that a visitor did is lost to Back, Forward or a reload, in Chromium and in Firefox."""

import shutil

import pytest

from lodviz.inputs.sources import Source
from lodviz.state.links import Link
from tests.browser.people import InChromium, InFirefox

pytestmark = pytest.mark.browser
MINE = Link("Build", Source.of("lists", lists="[[41], [42, 43]]"))
MY_SHAPE, DEFAULT_SHAPE = "2 sequences, 3 × 1", "3 sequences, 6 × 1"


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    marionette = pytest.importorskip("marionette_driver.marionette")
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not on the PATH")
    folder = tmp_path_factory.mktemp("firefox")
    driver = marionette.Marionette(
        bin=program, port=0, headless=True, workspace=str(folder), gecko_log=str(folder / "firefox.log")
    )
    driver.start_session()
    driver.set_window_rect(width=1280, height=900)
    yield driver
    driver.quit()
    driver.cleanup()


@pytest.fixture(params=["chromium", "firefox"])
def person(request):
    """A new visitor, in a tab with no history."""
    if request.param == "chromium":
        yield InChromium(request.getfixturevalue("page"))
        return
    driver = request.getfixturevalue("firefox")
    first = driver.current_window_handle
    driver.switch_to_window(driver.open("tab", focus=True)["handle"])
    yield InFirefox(driver)
    driver.execute_script("localStorage.clear()")
    driver.close()
    driver.switch_to_window(first)


def test_a_page_switch_is_one_entry_of_the_history_with_its_own_query(person, app_url):
    person.open(app_url)
    start, entries = person.sees(DEFAULT_SHAPE, at="v=1").url, person.entries
    person.click("LoD reset")
    person.sees(at="/LoD_reset?").click("Build a tensor")
    person.sees("Build from", at="/Build?")
    person.enter("Sequences", "[[41], [42, 43]]")
    build = person.sees(MY_SHAPE, at="%5B41").url
    person.click("Row convolution")
    convolution = person.sees(MY_SHAPE, at="s.filter").url
    assert person.entries == entries + 4

    person.back()
    assert person.sees("Build from", "[[41], [42, 43]]").url == build and not person.problems
    person.reload()
    assert person.sees("Build from", MY_SHAPE).url == build
    person.back()
    person.sees("Build from", "[[1, 2], [3, 4, 5], [6]]").back()
    person.until(lambda: person.value("document.title").startswith("LoD reset"))
    person.sees().back()
    assert person.sees("Build from", DEFAULT_SHAPE).url == start
    person.value("history.go(4)")
    assert person.sees(MY_SHAPE, "Filter").url == convolution
    assert person.entries == entries + 4 and not person.problems


@pytest.mark.parametrize(
    ("where", "label", "name"), [("Timings", "Taps", "taps"), ("Train_a_model", "Seed", "seed")]
)
def test_a_page_with_no_tensor_keeps_its_settings_and_the_tensor(person, app_url, where, label, name):
    person.open(MINE.url(app_url))
    person.sees(MY_SHAPE).go_to(where.replace("_", " "))
    person.sees(at=f"/{where}?").enter(label, "7")
    person.sees(at=f"s.{name}=7").click("Guided lessons")
    person.sees("Start lesson 1", at="/Lessons?v=1").back()
    person.sees(label, at=f"s.{name}=7").reload()
    person.sees(label, at=f"s.{name}=7").click("Build a tensor")
    assert not person.sees("Build from", MY_SHAPE).problems


def test_each_upload_comes_back_with_its_entry_of_the_history_and_after_a_reload(person, app_url, tmp_path):
    person.open(f"{app_url}/Build")
    person.sees(DEFAULT_SHAPE).choose("Build from", "A file of your own")
    for name, text, shape in (
        ("a.json", "[[41], [42, 43]]", MY_SHAPE),
        ("b.json", "[[7, 8]]", "1 sequence,"),
    ):
        (tmp_path / name).write_text(text)
        before = person.sees("WAV files").url
        person.upload(tmp_path / name)
        person.until(lambda before=before: person.url != before)
        person.sees(name, shape)
    person.back()
    person.sees("a.json", MY_SHAPE).back()
    person.sees(DEFAULT_SHAPE).forward()
    person.sees("a.json", MY_SHAPE).reload()
    person.sees("a.json", MY_SHAPE).forward()
    assert not person.sees("b.json", "1 sequence,").problems


def test_a_typo_outlives_a_page_switch_back_and_a_reload(person, app_url):
    person.open(f"{app_url}/Pipeline")
    person.sees(at="v=1").enter("One stage a line", "gruu 2")
    person.sees("Reset the settings").click("Build a tensor")
    person.sees("Build from", at="/Build?").back()
    person.sees("gruu 2", "Reset the settings").reload()
    person.sees("gruu 2", "Reset the settings")


def test_a_lesson_reloaded_still_gives_the_tensor_back_and_stays_done(person, app_url):
    person.open(MINE.url(app_url))
    person.sees(MY_SHAPE).click("Guided lessons")
    person.sees(at="/Lessons?").click("Start lesson 2")
    person.sees("1 of 7", DEFAULT_SHAPE, at="lesson=row-conv.1").reload()
    person.sees("1 of 7").click("Leave")
    person.sees(MY_SHAPE, at="%5B41").back()
    person.sees("1 of 7", DEFAULT_SHAPE).click("Guided lessons")
    person.sees("Continue lesson 2", at="/Lessons?v=1").reload()
    person.sees("Continue lesson 2", "1 of 7 steps done", at="/Lessons?v=1").click("Build a tensor")
    person.sees("Build from", MY_SHAPE)


def test_back_leads_out_of_a_link_that_names_only_a_step(person, app_url):
    person.open(MINE.url(app_url))
    entries = person.sees(MY_SHAPE, at="innermost").entries
    person.open(f"{app_url}/Lessons?lesson=row-conv.2&v=1")
    assert person.sees("2 of 7", at="/Row_convolution?x=").entries == entries + 1
    person.click("Leave")
    person.sees(MY_SHAPE)


def test_the_chosen_sequence_survives_pages_settings_back_and_a_reload(person, app_url):
    person.open(Link("Row_convolution", Source.of("recordings"), seq=200).url(app_url))
    person.sees("270 sequences", at="seq=200").enter("Filter, one tap a line", "7")
    assert "seq=200" in person.sees(at="s.filter=7").url
    person.click("Build a tensor")
    assert "seq=200" in person.sees("Build from", at="/Build?").url
    person.reload()
    person.sees("Build from").click("LoD reset")
    assert "seq=200" in person.sees(at="/LoD_reset?").url
    person.back()
    person.sees("Build from", at="seq=200").back()
    assert "seq=200" in person.sees("Filter", at="s.filter=7").url


def test_a_running_job_comes_back_after_a_reload_and_can_be_cancelled(person, app_url):
    person.open(Link("Train_a_model", settings={"runs": 10}).url(app_url))
    person.sees("which takes a few seconds").click("Train")
    person.sees("Cancel").reload()
    person.sees("Cancel").click("Cancel")
    person.sees("Cancelled.")
