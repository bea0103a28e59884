"""Moving through a lesson: which answers are showing, and the work that the visitor put aside."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import streamlit as st

from lodviz import kernels as K
from lodviz.lessons import Place
from lodviz.lessons.progress import StudentProgress
from lodviz.lessons.questions import Feedback
from lodviz.state import links
from lodviz.state.links import Link
from lodviz.ui import browser, visitor
from lodviz.views.blocks import View

_LAST_TENSOR = "lesson.tensor"  # in `st.session_state`: the tensor last seen during the lesson


def current() -> StudentProgress:
    return StudentProgress(browser.storage("progress"))


def feedback() -> dict[Place, Feedback | None]:
    """The reply to the latest answer to each exercise since this page was loaded. None stands for Show me."""
    return st.session_state.setdefault("lesson.feedback", {})


def is_asking(place: Place) -> bool:
    """Whether the answer is hidden. A presenter's link hides it again, for the next class."""
    if not place.step.is_exercise:
        return False
    if visitor.current().presenter:
        shown = place in feedback() and feedback()[place] is None
        return not (shown or is_solved(place))
    return not current().is_over(place)


def is_solved(place: Place) -> bool:
    if visitor.current().presenter:
        return bool((reply := feedback().get(place)) and reply.right)
    return current().attempt(place).is_right(place)


def step_link(page: str, query: Mapping[str, str]) -> Link | None:
    """The step's full link, if the address names a lesson step but not its page or its numbers."""
    if "lesson" in query and (page == "Lessons" or query.keys() <= {"lesson", "present", "v"}):
        with suppress(Exception):  # the banner says what is wrong with the step
            name, presenting = query["lesson"], query.get("present") == "1"
            if name.count(".") < 2:  # it has no seed
                name = str(Place.read(name) if presenting else current().own_numbers(Place.read(name)))
            place = Place.read(name)
            own = place.link(answered=not presenting and not is_asking(place)).parameters()
            own = {key: text for key, text in own.items() if not ("x" in query and key.startswith("x."))}
            return links.read(place.page, {**own, "v": "", **query, "lesson": name})
    return None


@contextmanager
def moving_to(step: str | None) -> Iterator[None]:
    """Follow a link inside this block. The visitor's work is set aside from a lesson's start to its end."""
    now = visitor.current()
    if step and not now.lesson:
        now.set_aside, now.undo = visitor.work(), None
    elif now.lesson and not step:
        leave()
    now.lesson = step
    yield
    st.session_state[_LAST_TENSOR] = now.source


def note_visit(place: Place, here: bool) -> None:
    """Note a visit to a step's page, or to another one in the middle of a lesson."""
    now, tab, step = visitor.current(), browser.storage("tab"), place.step
    written = [step.link.text, step.numbers and step.numbers.text]
    before, tab["step"] = tab.get("step"), [str(place), *written]
    if isinstance(before, list) and before[:1] == [str(place)] and before[1:] != written:
        open_step(place)  # the file was edited, so the address is out of date
        st.rerun()
    if here and not place.is_task:
        current().finish(place)
    if not here and now.source != st.session_state.get(_LAST_TENSOR, now.source):
        now.set_aside = visitor.work()  # a tensor built meanwhile is the visitor's own too
    st.session_state[_LAST_TENSOR] = now.source


def question(page: str) -> View | None:
    """What to show in place of the page's own view and controls, while those would give an answer away."""
    if lesson := visitor.current().lesson:
        with suppress(Exception):  # the banner says what is wrong with it
            place = Place.read(lesson)
            if place.question and place.page == page and is_asking(place):
                return View(place.question.picture)
    return None


@contextmanager
def _in_callback(place: Place) -> Iterator[None]:
    """If the lesson's file broke after the button was drawn, go to the step, whose banner shows the error."""
    try:
        yield
    except Exception:
        visitor.go(Link(visitor.current().page, lesson=str(place)))


def show(place: Place) -> None:
    """Go to a step, with exactly this seed. This and the functions after it are callbacks."""
    with _in_callback(place):
        visitor.go(place.link(answered=not is_asking(place)))


def open_step(place: Place) -> None:
    """Go to a step, with the numbers that are this visitor's."""
    with _in_callback(place):
        show(place if visitor.current().presenter else current().resume(place))


def check(place: Place, key: str) -> None:
    """Mark what is typed in the widget with this key."""
    with _in_callback(place):
        assert place.question
        reply = feedback()[place] = place.question.mark(typed := st.session_state[key])
        if not reply.unreadable:
            current().note(place, typed)
        if reply.right:
            show(place)


def kernel_is_right(exercise: str) -> None:
    """The visitor's WGSL passed an exercise. That finishes the lesson step that sets it."""
    if lesson := visitor.current().lesson:
        with suppress(K.Refusal):  # the banner says what is wrong with it
            if (place := Place.read(lesson)).kernel == exercise:
                current().finish(place)


def show_answer(place: Place) -> None:
    with _in_callback(place):
        feedback()[place] = None
        current().note(place, None)
        show(place)


def try_again(place: Place) -> None:
    with _in_callback(place):
        show(current().with_new_numbers(place))


def leave(to: str | None = None) -> None:
    """End the lesson and give the visitor's work back. Stay here, or go `to` another page."""
    now = visitor.current()
    now.lesson, now.point, now.shown, now.undo = None, None, None, None
    if now.set_aside:
        visitor.restore(now.set_aside)
    now.set_aside = None
    if to:
        visitor.go(Link(to))


def clear() -> None:
    current().saved.clear()
    feedback().clear()
