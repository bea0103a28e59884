"""One visitor's way through the lessons: what they have done, and the work that they put aside."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import streamlit as st

from lodviz.inputs.sources import Source
from lodviz.lessons import Place
from lodviz.lessons.questions import Verdict
from lodviz.state.links import Link
from lodviz.ui import browser, visitor
from lodviz.views.blocks import View


@dataclass
class Progress:
    # The exercise last tried, its verdict, and whether its answer is showing.
    tried: Place | None = None
    verdict: Verdict | None = None
    revealed: bool = False
    lent: Source | None = None  # the tensor last seen during the lesson

    @property
    def done(self) -> browser.Storage:
        """The steps read and the exercises got right, with keys like "offsets.1"."""
        return browser.storage("progress")

    def is_done(self, place: Place) -> bool:
        return f"{place.name}.{place.number}" in self.done

    def finish(self, place: Place) -> None:
        self.done[f"{place.name}.{place.number}"] = True

    def is_asking(self, place: Place) -> bool:
        return place.question is not None and not (self.tried == place and self.revealed)


def current() -> Progress:
    if "progress" not in st.session_state:
        st.session_state["progress"] = Progress()
    return st.session_state["progress"]


@contextmanager
def moving_to(step: str | None) -> Iterator[None]:
    """Around the following of a link: set the visitor's work aside as a lesson starts, until it ends."""
    now, progress = visitor.current(), current()
    if step and not now.lesson:
        now.set_aside, now.undo = visitor.work(), None
    elif now.lesson and not step:
        leave()
    if step != now.lesson:
        now.lesson, progress.tried = step, None
    yield
    progress.lent = now.source if step else None


def attend(place: Place, here: bool) -> None:
    """Note a visit to a step's page, or to another one in the middle of a lesson."""
    progress, source = current(), visitor.current().source
    if here and not place.question:
        progress.finish(place)
    if not here and source != progress.lent:  # a tensor built meanwhile is the visitor's own too
        visitor.current().set_aside = visitor.work()
    progress.lent = source


def question(page: str) -> View | None:
    """What to show in place of the page's own view and controls, while those would give an answer away."""
    if lesson := visitor.current().lesson:
        with suppress(Exception):  # the banner says what is wrong with it
            place = Place.read(lesson)
            if place.question and place.page == page and current().is_asking(place):
                return View(place.question.picture)
    return None


def open_step(place: Place) -> None:
    """Go to a step, or back to it. This and the functions after it are callbacks."""
    try:
        visitor.go(place.link(answered=not current().is_asking(place)))
    except Exception:  # a callback cannot draw a message; the banner will meet the same error, and can
        visitor.go(Link(visitor.current().page, lesson=str(place)))


def check(place: Place, key: str) -> None:
    """Mark what is typed in the widget with this key."""
    assert place.question
    progress, verdict = current(), place.question.mark(st.session_state[key])
    progress.tried, progress.verdict, progress.revealed = place, verdict, verdict.right
    if verdict.right:
        progress.finish(place)
        open_step(place)


def try_again(place: Place) -> None:
    open_step(place.afresh())


def give_up(place: Place) -> None:
    progress = current()
    progress.tried, progress.verdict, progress.revealed = place, None, True
    open_step(place)


def leave(to: str | None = None) -> None:
    """End the lesson and give the visitor's work back. Stay here, or go `to` another page."""
    now = visitor.current()
    now.lesson, now.point, now.shown, now.undo = None, None, None, None
    if now.set_aside:
        visitor.restore(now.set_aside)
    now.set_aside = None
    if to:
        visitor.go(Link(to))
