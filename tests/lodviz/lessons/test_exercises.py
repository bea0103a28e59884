"""Every step of every lesson, without the app."""

import gzip
import json
import re
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest

import kernels as K
from lodviz.figure.panels.cells import cell_key
from lodviz.lessons import LESSONS, Place, places
from lodviz.state import catalog, links
from tests import FIXTURES

STEPS = [place for name in LESSONS for place in places(name)]
EXERCISES = [place for place in STEPS if place.step.is_exercise]
SEEDS = (0, 1, 17)
# Made by the release: each step's link, and for four seeds each exercise's right and wrong answers.
RELEASED = json.loads(gzip.decompress((FIXTURES / "lessons_9af0083.json.gz").read_bytes()))


def as_typed(values):
    return " ".join(f"{value:.2f}" for value in np.ravel(values))


def opened(link):
    """The view that a link gives, on the default backend, after a trip through its URL."""
    link, page = links.read(link.page, link.parameters()), catalog.load(link.page)
    return page.render(page.scenario(link.source, **link.settings))


@pytest.mark.parametrize("place", STEPS, ids=str)
def test_a_step_opens_its_page_and_points_at_a_cell_that_is_drawn(place):
    link = place.link(answered=True)
    assert Place.read(link.lesson) == place
    view = opened(link)
    assert view.blocks
    if link.point:
        assert f'data-cell="{cell_key(*link.point)}"' in view.figures[0].payload["markup"]
    assert len(re.sub(r"\$.*?\$", "formula", place.text)) <= 260, "the banner has room for two lines"
    assert place.text.count("$") % 2 == 0 and "{{" not in place.text


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_step_keeps_its_view_and_a_seed_its_numbers(name):
    place, before = Place.read(name), RELEASED[name]
    url = urlsplit(before["link"])
    assert place.link(answered=True) == links.read(url.path.strip("/") or "Start", url.query)
    if "answer" in before:
        assert place.question.answer.tolist() == pytest.approx(before["answer"])
        wrong = [as_typed(each) for each in place.question.mistakes.values()]
        assert sorted(wrong) == sorted(map(as_typed, before["mistakes"]))


def test_the_lesson_on_threads_states_the_real_size_of_a_block():
    assert all(f" {K.BLOCK}" in Place("gpu-threads", number).text for number in (2, 3, 7))


@pytest.mark.parametrize("place", EXERCISES, ids=str)
def test_the_kernels_answer_is_right_and_each_mistake_gets_its_own_hint(place):
    for seed in SEEDS:
        question = Place(place.name, place.number, seed).question
        assert question.mark(as_typed(question.answer)).right
        assert question.mark(question.solution).right
        assert question.mistakes and "{{" not in question.why
        for hint, wrong in question.mistakes.items():
            assert question.mark(as_typed(wrong))[:2] == (False, hint)
        assert not question.mark(as_typed(np.add(question.answer, 0.05))).right


@pytest.mark.parametrize("place", EXERCISES, ids=str)
def test_the_answer_is_hidden_first_and_then_is_what_the_page_shows(place):
    question = place.question
    payload = question.picture.payload
    assert not payload["steps"] and not payload["frames"] and place.link().point is None
    if not place.step.ask:  # the answer is a count or some offsets, and no cell
        return
    name = question.link.point[0]
    assert set(re.findall(rf'aria-label="{name}\[[0-9,]+\] = ([^ "]+)', payload["markup"])) == {"?"}
    if not question.picture.panels:  # lanes, which test_unrolling_lesson.py checks
        return
    veiled = question.picture.panels[-1]
    assert not np.asarray(veiled.tensor).any()
    shown = np.asarray(opened(place.link(answered=True)).figures[0].tensors[name])
    np.testing.assert_allclose([shown[cell] for cell in veiled.marked], question.answer)


@pytest.mark.parametrize("place", EXERCISES, ids=str)
def test_new_numbers_have_a_new_answer(place):
    assert place.with_new_numbers().question.solution != place.question.solution


def test_an_exercise_worked_by_hand():
    question = Place("row-conv", 4).question
    assert question.link.source.batch.tensor.tolist()[0] == [[2], [5]]
    assert question.link.settings["filter"] == "3\n10"
    assert question.mark("56, 15").right  # 3·2 + 10·5, then 3·5 alone
    assert "crosses a boundary" in question.mark("56 105").message
    assert "number 2" in question.mark("56 16").message
    assert "asks for 2 numbers, and you typed 1" in question.mark("56").message
    assert not question.mark("nan nan").right
    assert all(question.mark(text).unreadable for text in ("", "56 x", "[[1, 2], [3, 4]]", "1/0", "1/2/3"))
    assert question.mark("112/2 45 / 3").right


def test_a_fraction_or_two_decimals_are_right_and_one_decimal_is_not():
    question = replace(Place("row-conv", 4).question, answer=np.array([16 / 3]))
    assert [question.mark(text).right for text in ("16/3", "5.33", "5.3", "-16/3")] == [
        True,
        True,
        False,
        False,
    ]
    assert question.solution == "5.33" and "Write 2.5" in question.mark("5,33").message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nope.1", "no lesson 'nope'"),
        ("lod-reset.0", "1 to 5"),
        ("lod-reset.6", "1 to 5"),
        ("a b", "like row-conv.4"),
    ],
)
def test_a_step_that_does_not_exist_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        Place.read(text)
