"""The lesson banner. The shell calls `banner` on every page, under the title."""

from collections.abc import Callable
from functools import partial
from html import escape
from importlib import resources
from typing import Any

import streamlit as st

from lodviz.lessons import Place, places
from lodviz.lessons.progress import CHARACTERS
from lodviz.lessons.questions import RULE, Question
from lodviz.state import catalog
from lodviz.state.page import Page
from lodviz.ui import fields, progress, visitor
from lodviz.ui.messages import problem, wording

_STYLE = (resources.files(__package__) / "lesson.css").read_text(encoding="utf-8")
# Large type, a banner and a large picture do not all fit on a low screen.
_PRESENTER_STYLE = """
@media (max-height: 999px) { .st-key-intro { display: none; } }
@media (min-height: 1000px) { .st-key-picture { --lodviz-scale: 1.3; } }
"""


def banner(step: str, page: Page) -> None:
    """Draw the lesson step that the visitor is on."""
    st.html(f"<style>{_STYLE}{_PRESENTER_STYLE * visitor.current().presenter}</style>")
    with st.container(key="lesson", gap="xxsmall"):
        try:
            place = Place.read(step)
            place.link()
        except Exception as error:
            problem(f"This lesson step cannot be shown. {wording(error)}")
            _button("See the lessons", "list", progress.leave, "Lessons")
            return
        here = place.page == page.name
        progress.note_visit(place, here)
        _heading(place, here)
        if not here:
            return
        if place.kernel and place.kernel == fields.entries(page.name, page.settings).get("op"):
            st.html("<style>.st-key-controls { display: none; }</style>")  # the editor needs the room
        other_numbers = _shows_other_numbers(place, page)
        if place.question and progress.is_asking(place):
            _ask(place, place.question)
            if other_numbers:
                problem("This exercise has its own numbers, so it ignores those that you or the link set.")
        elif other_numbers:
            _offer_its_numbers(place)
        elif place.question:
            _answer(place, place.question)
        else:
            st.markdown(place.text)
        if step.count(".") == 2 and not place.step.numbers:
            problem("This step always has the same numbers, so it ignores the seed in the link.")


def _shows_other_numbers(place: Place, page: Page) -> bool:
    """Whether the visitor changed the step's tensor or, in an exercise, one of its settings."""
    link = place.link()
    if link.source and link.source != visitor.current().source:
        return True
    asked = {setting.name: link.settings.get(setting.name, setting.default) for setting in page.settings}
    shown = fields.entries(page.name, page.settings)
    return bool(place.question) and any(
        each.applies(asked) and each.encode(asked[each.name]) != each.encode(shown[each.name])
        for each in page.settings
    )


def _offer_its_numbers(place: Place) -> None:
    if not place.question:
        st.markdown(place.text)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="lesson-answer"):
        about = "The answer was for" if place.question else "This step was written for"
        st.caption(f"{about} other numbers than those below.", width="content")
        _button("Show its numbers", "numbers", progress.show, place)


def _heading(place: Place, here: bool) -> None:
    before, after = place.moved(-1), place.moved(1)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="lesson-heading"):
        st.html(_progress(place), width="content")
        st.markdown(f"**{place.step.title}**", width="stretch")
        if not here:
            label = f"Return to {catalog.PAGES[place.page].label}"
            _button(label, "return", progress.show, place, type="primary")
        else:
            _button("Back", "back", progress.open_step, before, disabled=not before, shortcut="Alt+P")
            look = {"type": "secondary" if progress.is_asking(place) else "primary", "shortcut": "Alt+N"}
            if following := after or place.next_lesson():
                _button("Next" if after else "Next lesson", "next", progress.open_step, following, **look)
            else:
                _button("Finish", "next", progress.leave, "Lessons", **look)
        _button("Leave", "leave", progress.leave, None, type="tertiary")


def _button(label: str, key: str, act: Callable[[Any], None], argument: Any, **options: Any) -> None:
    st.button(label, f"lesson.{key}", on_click=act, args=[argument], size="small", **options)


def dots(name: str, here: int = 0) -> str:
    """HTML with a dot for each step of a lesson: filled once done, ringed where the visitor is."""
    marks = "".join(
        f'<i class="{"done " * progress.current().is_done(step)}{"here" * (step.number == here)}"></i>'
        for step in places(name)
    )
    return f'<span class="lodviz-dots" aria-hidden="true">{marks}</span>'


def _progress(place: Place) -> str:
    words = f"{place.lesson.title}, {place.number} of {len(place.lesson.steps)}"
    return f'<div class="lodviz-progress">{escape(words)}{dots(place.name, place.number)}</div>'


def _answer(place: Place, question: Question) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="lesson-answer"):
        opening = "✓ Right:" if progress.is_solved(place) else "The answer:"
        st.markdown(f"**{opening} {question.solution}.** {question.why}", width="stretch")
        if place.step.numbers:
            _button("New numbers", "fresh", progress.try_again, place)


def _ask(place: Place, question: Question) -> None:
    reply = progress.feedback().get(place)
    st.markdown(question.text)
    key = f"lesson.prediction.{place}"
    with (
        st.form("lesson.form", border=False),
        st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="lesson-form"),
    ):
        st.text_input(
            "Your prediction",
            key=key,
            placeholder="Numbers, with spaces" if question.answer.size > 1 else "Your number",
            label_visibility="collapsed",
            autocomplete="off",
            max_chars=CHARACTERS,
            width=210,
        )
        # Enter presses a form's first button.
        submit = partial(st.form_submit_button, size="small")
        submit("Check", key="lesson.check", on_click=progress.check, args=[place, key], type="primary")
        submit("Show me", key="lesson.show", on_click=progress.show_answer, args=[place])
        if place.step.numbers:
            submit("New numbers", key="lesson.other", on_click=progress.try_again, args=[place])
        with st.container(key="lesson-hint"):
            if reply and reply.unreadable:
                problem(reply.message)
            elif reply and not reply.right:
                st.warning(f"**Not yet.** {reply.message}")
            else:
                st.caption(RULE + " After *Show me*, you cannot try again." * (not place.step.numbers))
