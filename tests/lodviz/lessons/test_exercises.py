"""Every step of every lesson, without the app."""

import re

import numpy as np
import pytest

from lodviz.figure.panels.cells import cell_key
from lodviz.lessons import LESSONS, Place, places
from lodviz.lessons.steps import Exercise
from lodviz.state import catalog, links

STEPS = [place for name in LESSONS for place in places(name)]
EXERCISES = [place for place in STEPS if isinstance(place.step, Exercise)]
SEEDS = range(6)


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
    assert place.text.count("$") % 2 == 0


@pytest.mark.parametrize("place", EXERCISES, ids=str)
def test_the_kernels_answer_is_right_and_each_mistake_gets_its_own_hint(place):
    for seed in SEEDS:
        question = Place(place.name, place.number, seed).question
        assert question.mark(as_typed(question.answer)).right
        assert question.mark(question.solution).right
        assert question.slips
        for hint, wrong in question.slips.items():
            assert question.mark(as_typed(wrong))[:2] == (False, hint)
        assert not question.mark(as_typed(np.add(question.answer, 0.05))).right


@pytest.mark.parametrize("place", EXERCISES, ids=str)
def test_the_answer_is_hidden_first_and_then_is_what_the_page_shows(place):
    question = place.question
    payload = question.picture.payload
    assert not payload["steps"] and not payload["frames"] and place.link().point is None
    if question.scene.point is None:  # the answer is a count or some offsets, and no cell
        return
    name = question.scene.point[0]
    assert set(re.findall(rf'aria-label="{name}\[[0-9,]+\] = ([^ "]+)', payload["markup"])) == {"?"}
    if not question.picture.panels:  # lanes, which test_unrolling_lesson.py checks
        return
    veiled = question.picture.panels[-1]
    assert not np.asarray(veiled.tensor).any()
    shown = np.asarray(opened(place.link(answered=True)).figures[0].tensors[name])
    np.testing.assert_allclose(shown[veiled.marked], question.answer)


@pytest.mark.parametrize("place", EXERCISES, ids=str)
def test_new_numbers_have_a_new_answer_and_a_seed_always_gives_the_same(place):
    fresh = place.afresh()
    assert fresh.question.solution != place.question.solution
    assert place.step.question(fresh.seed).scene.link() == Place.read(str(fresh)).question.scene.link()


def test_an_exercise_worked_by_hand():
    question = Place("row-conv", 4).question
    assert (question.scene.x.tolist()[0], question.scene.settings["filter"]) == ([[2], [5]], "3\n10")
    assert question.mark("56, 15").right  # 3·2 + 10·5, then 3·5 alone
    assert "crosses a boundary" in question.mark("56 105").message
    assert "number 2" in question.mark("56 16").message
    assert "asks for 2 numbers, and you typed 1" in question.mark("56").message
    assert not question.mark("nan nan").right
    assert all(question.mark(text).unreadable for text in ("", "56 x", "[[1, 2], [3, 4]]"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nope.1", "no lesson 'nope'"),
        ("row-conv.0", "1 to 6"),
        ("row-conv.7", "1 to 6"),
        ("A_1", "like row-conv.4"),
    ],
)
def test_a_step_that_does_not_exist_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        Place.read(text)
