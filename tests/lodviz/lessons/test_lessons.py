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


def captions(tab):
    return [caption.value for caption in tab.app.caption]


def test_next_walks_through_every_step_of_every_lesson(visit):
    tab = press(visit("Lessons"), "lessons.open.offsets")
    for place in (place for name in LESSONS for place in places(name)):
        assert (tab.query["lesson"], tab.state.shown.page, tab.problems()) == (str(place), place.page, [])
        assert place.text in said(tab)
        press(tab, "lesson.next")
    assert (tab.state.page, tab.state.lesson, tab.state.source) == ("Lessons", None, example())
    assert "4 of 7 steps done" in captions(tab)  # no exercise was answered


def test_the_result_stays_hidden_until_the_prediction_is_right(visit):
    tab, question = visit(EXERCISE.link()), EXERCISE.question
    assert not tab.app.text_area and not drawn(tab)["traced"]
    assert "crosses a boundary" in said(predict(tab, "56 105"))
    assert not drawn(tab)["traced"]
    assert "Right" in said(predict(tab, question.solution))
    assert drawn(tab)["traced"] and drawn(tab)["point"] == "out[1,0]" and tab.app.text_area
    assert not drawn(tab.click("lesson.fresh"))["traced"]
    assert tab.query["lesson"] == str(EXERCISE.with_new_numbers())


def test_after_show_me_other_numbers_come_back_and_the_old_link_asks_nothing(visit):
    tab = visit(EXERCISE.link()).click("lesson.show")
    assert drawn(tab)["traced"] and f"The answer: {EXERCISE.solution}" in said(tab)
    tab.click("lesson.next").click("lesson.back")
    assert tab.query["lesson"] == str(EXERCISE.with_new_numbers()) and not drawn(tab)["traced"]
    assert "The answer:" in said(tab.open(EXERCISE.page, EXERCISE.link().parameters()))
    assert "1 of 7 steps done" not in captions(tab.open("Lessons"))


def test_back_to_a_solved_exercise_shows_it_solved_with_its_numbers(visit):
    fresh = EXERCISE.with_new_numbers()
    tab = predict(visit(EXERCISE.link()).click("lesson.other"), fresh.solution)
    tab.click("lesson.next").click("lesson.back")
    assert f"Right: {fresh.solution}" in said(tab) and drawn(tab)["traced"]


def test_presenting_asks_again_but_an_answer_that_was_shown_still_does_not_count(visit):
    tab = visit(EXERCISE.link()).click("lesson.show")
    del tab.app.session_state["lesson.feedback"]  # as a reload does
    tab.open(EXERCISE.page, {"lesson": str(EXERCISE), "present": "1", "v": "1"})
    assert "Two decimals" in captions(tab)[0] and "Right" in said(predict(tab, EXERCISE.solution))
    assert "1 of 7 steps done" not in captions(tab.open("Lessons"))


@pytest.mark.parametrize("page", ["Lessons", "Row_convolution"])
@pytest.mark.parametrize(
    "numbers", [{"x": "lists", "x.lists": "7 8"}, {"s.filter": "7"}], ids=["x", "filter"]
)
def test_a_link_is_told_that_an_exercise_ignores_its_numbers(visit, page, numbers):
    [problem] = visit(page, {"lesson": str(EXERCISE), **numbers, "v": "1"}).problems()
    assert "has its own numbers" in problem


def test_a_link_is_told_that_a_step_ignores_its_seed(visit):
    [problem] = visit("Lessons", {"lesson": "row-conv.1.17", "v": "1"}).problems()
    assert "ignores the seed" in problem


def test_a_broken_file_is_reported_on_the_list_and_the_others_open(visit, course):
    (course / "bad.md").write_text("# <b>Bad</b>\n## One\n</Build?v=1>\n## Two\n</Nowhere?v=1>")
    (course / "worse.md").write_text("No title")
    tab = visit("Lessons")
    assert [problem.split(":")[0] for problem in tab.problems()] == ["bad.md, line 5", "worse.md, line 1"]
    assert press(tab, "lessons.open.bad").problems() == []
    assert any("&lt;b&gt;Bad" in element.proto.body for element in tab.app.get("html"))
    assert "bad.md, line 5" in tab.click("lesson.next").problems()[0]


def test_a_presenter_has_the_links_own_numbers_and_a_student_others(visit, course):
    assert visit("Lessons", {"lesson": "mine.2", "present": "1", "v": "1"}).query["lesson"] == "mine.2"
    assert Place.read(visit("Lessons", {"lesson": "mine.2", "v": "1"}).query["lesson"]).seed


def test_an_unreadable_prediction_is_kept_and_quoted_as_text(visit):
    tab = predict(visit(EXERCISE.link()), "*x*")
    [problem] = tab.problems()
    assert problem.startswith("'*x*' is not a number. Write numbers like 3, -0.5 or 1e-3.")
    assert tab.app.text_input[0].value == "*x*" and "*x*" not in said(tab)


@pytest.mark.parametrize("mine", [MINE, Source.of_file("mine.csv", MINE.batch)], ids=["typed", "file"])
def test_leaving_gives_back_the_tensor_and_the_settings(visit, mine):
    tab = visit("Row_convolution").set("Row_convolution.filter", "7")
    tab.state.source = mine
    press(press(tab.open("Lessons"), "lessons.open.row-conv"), "lesson.next")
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


@pytest.mark.parametrize("button", ["check", "show", "other", "next"])
def test_a_button_pressed_after_the_file_was_broken_gives_a_message(visit, course, button):
    tab = visit(Place("mine", 2).link())
    (course / "mine.md").write_text("Oops")
    [problem] = tab.click(f"lesson.{button}").problems()
    assert problem.startswith("This lesson step cannot be shown. mine.md, line 1")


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
