"""The lesson banner in the app, and the links of docs/teaching.md."""

import re
from urllib.parse import urlsplit

import pytest

from lodviz.inputs.sources import Source, example
from lodviz.lessons import LESSONS, Place, places
from lodviz.state import catalog, links
from lodviz.state.links import Link
from tests import ROOT

pytestmark = pytest.mark.slow
MINE = Source.of("lengths", lengths="1 2", values="41 42 43")
EXERCISE = Place("row-conv", 4)
PLAN = (ROOT / "docs/teaching.md").read_text("utf-8")
PLAN_LINKS = re.findall(r"\[([^\]]+)\]\((http://localhost:8501[^)]*)\)", PLAN)


def press(tab, key):
    """Click, and stay on the page that the click led to, as a browser would."""
    tab.click(key)
    tab.app.switch_page(catalog.PAGES[tab.state.page].script)
    return tab


def drawn(tab):
    return tab.stage


def predict(tab, text):
    tab.app.text_input(key=f"lesson.prediction.{tab.state.lesson}").set_value(text)
    return tab.click("lesson.check")


def said(tab):
    return " ".join(element.value for element in [*tab.app.markdown, *tab.app.warning])


def test_next_walks_through_every_step_of_every_lesson(visit):
    tab = press(visit("Lessons"), "lessons.offsets")
    for place in (place for name in LESSONS for place in places(name)):
        assert (tab.query["lesson"], tab.state.shown.page, tab.problems()) == (str(place), place.page, [])
        assert place.text in said(tab)
        press(tab, "lesson.next")
    assert (tab.state.page, tab.state.lesson, tab.state.source) == ("Lessons", None, example())
    assert "4 of 7 steps done" in [caption.value for caption in tab.app.caption]  # no exercise was answered


def test_the_result_stays_hidden_until_the_prediction_is_right(visit):
    tab, question = visit(EXERCISE.link()), EXERCISE.question
    assert not tab.app.text_area and not drawn(tab)["traced"]
    assert "crosses a boundary" in said(predict(tab, "56 105"))
    assert not drawn(tab)["traced"]
    assert "Right" in said(predict(tab, question.solution))
    assert drawn(tab)["traced"] and drawn(tab)["point"] == "out[1,0]" and tab.app.text_area
    assert not drawn(tab.click("lesson.fresh"))["traced"]
    assert tab.query["lesson"] == str(EXERCISE.afresh())


def test_show_me_reveals_the_answer_but_does_not_count_as_done(visit):
    tab = visit(EXERCISE.link()).click("lesson.show")
    assert drawn(tab)["traced"] and EXERCISE.question.solution in said(tab)
    assert not tab.app.session_state["progress"].is_done(EXERCISE)


def test_an_unreadable_prediction_is_kept_and_quoted_as_text(visit):
    tab = predict(visit(EXERCISE.link()), "*x*")
    assert tab.problems() == ["'*x*' is not a number. Write numbers like 3, -0.5 or 1e-3."]
    assert tab.app.text_input[0].value == "*x*" and "*x*" not in said(tab)


@pytest.mark.parametrize("mine", [MINE, Source.of_file("mine.csv", MINE.batch)], ids=["typed", "file"])
def test_leaving_gives_back_the_tensor_and_the_settings(visit, mine):
    tab = visit("Row_convolution").set("Row_convolution.filter", "7")
    tab.state.source = mine
    press(press(tab.open("Lessons"), "lessons.row-conv"), "lesson.next")
    assert tab.state.source != mine
    tab.click("lesson.leave").run()
    assert tab.state.source == mine and "lesson" not in tab.query
    assert tab.results["out"].data.ravel().tolist() == [287, 294, 301]


def test_a_tensor_built_in_the_middle_of_a_lesson_is_kept_too(visit):
    tab = visit(Place("row-conv").link()).open("Build").set("x.lists.lists", "7 8")
    press(tab, "lesson.return")
    assert (tab.state.page, tab.state.source) == ("Row_convolution", example())
    assert tab.click("lesson.leave").open("Build").results["flat"].data.ravel().tolist() == [7, 8]


def test_a_link_with_no_tensor_that_ends_a_lesson_gives_the_tensor_back(visit):
    tab = visit(Link("Build", MINE)).open("Row_convolution", EXERCISE.link().parameters())
    tab.open("Mistakes", Link("Mistakes", settings={"mistake": "last_column"}).parameters())
    assert (tab.state.lesson, tab.state.source) == (None, MINE)
    assert tab.state.shown.scenario["mistake"] == "last_column"


@pytest.mark.parametrize("page", ["Lessons", "Row_convolution"])
def test_a_link_that_names_only_the_step_sets_everything_up(visit, page):
    place = Place("row-conv", 4, 17)
    tab = visit(page, {"lesson": str(place), "present": "1", "v": "1"})
    assert (tab.state.page, tab.state.source, tab.query["present"]) == (place.page, place.link().source, "1")


def test_a_broken_step_gives_a_message_a_picture_and_a_way_out(visit):
    tab = visit("Row_convolution", {"lesson": "row-conv.99", "v": "1"})
    [problem] = tab.problems()
    assert "no step 99" in problem and drawn(tab)["traced"]
    assert press(tab, "lesson.list").state.page == "Lessons" and tab.problems() == []


def test_next_into_a_step_that_fails_gives_a_message(visit, monkeypatch):
    def fail(exercise, seed):
        Place("no-such-lesson")

    tab = visit(EXERCISE.link())
    monkeypatch.setattr("lodviz.lessons.exercise.question", fail)
    monkeypatch.setattr(Place, "afresh", lambda place: Place(place.name, place.number, 999_999))
    [problem] = tab.click("lesson.other").problems()
    assert problem.startswith("This lesson step cannot be shown. There is no lesson")


def test_the_plan_takes_fifty_minutes():
    spans = [(int(start), int(end)) for start, end in re.findall(r"^### (\d+)–(\d+) min", PLAN, re.MULTILINE)]
    assert [start for start, _ in spans] + [50] == [0] + [end for _, end in spans]


@pytest.mark.parametrize(("words", "url"), PLAN_LINKS, ids=[words for words, _ in PLAN_LINKS])
def test_each_link_of_the_plan_opens_the_step_or_the_page_that_it_names(visit, words, url):
    address = urlsplit(url)
    link = links.read(address.path.strip("/") or "Start", address.query)
    tab = visit(link)
    assert tab.problems() == []
    if link.lesson:
        place = Place.read(link.lesson)
        assert words == (place.step.title if "." in link.lesson else place.lesson.title)
        assert tab.state.page == place.page and place.text in said(tab)
    else:
        assert words.startswith(catalog.PAGES[link.page].label)
        assert tab.state.shown.scenario == catalog.load(link.page).scenario(link.source, **link.settings)
