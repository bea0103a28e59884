"""The Lessons page: a card for each lesson, how far the visitor has come, and the file to hand in."""

import re
from collections.abc import Mapping
from contextlib import suppress

import streamlit as st

from lodviz import kernels as K
from lodviz.figure.style.text import count
from lodviz.lessons import LESSONS, Place, library, places
from lodviz.lessons.place import mistakes_in
from lodviz.state.scenario import Scenario
from lodviz.ui import progress
from lodviz.ui.lesson import dots
from lodviz.ui.messages import problem

_ACROSS = 3
_FOR_TEACHERS = "Teachers: a lesson is a text file. Open yours with `lodviz --lessons FOLDER`."


def lesson_list(scenario: Scenario) -> None:
    ours, own = {str(number): places(name) for number, name in enumerate(LESSONS, start=1)}, {}
    for file in library.own_files():
        with suppress(K.Refusal):  # it is reported below
            own[file.stem] = [Place(file.stem, step.number) for step in library.load_own(file).steps]
    with st.container(key="lessons", gap="small"):
        _summary([*own.values(), *ours.values()])
        if files := library.own_files():
            st.subheader("From your teacher", anchor=False)
            for mistake in (each for file in files for each in mistakes_in(file)):
                problem(mistake)
            _cards(own)
            st.subheader("From lodviz", anchor=False)
        _cards(ours)
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.caption(_FOR_TEACHERS, width="content")
            example = library.EXAMPLE.read_bytes()
            st.download_button("Example lesson", example, "mine.md", on_click="ignore", size="small")


def _summary(lessons: list[list[Place]]) -> None:
    now = progress.current()
    steps = [[now.is_done(place) for place in lesson] for lesson in lessons]
    done, total, finished = sum(map(sum, steps)), sum(map(len, steps)), sum(map(all, steps))
    tried = len({each.step for each in now.attempts})
    if not done and not tried:
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="small"):
        words = f"{finished} of {len(steps)} lessons finished, {done} of {total} steps done"
        st.progress(done / total, words)
        name = st.text_input(
            "Your name",
            key="lessons.name",
            placeholder="Your name",
            label_visibility="collapsed",
            max_chars=100,
            live=True,
            width=200,
        ).strip()
        st.download_button(
            "Download hand-in",
            now.hand_in(name),
            "_".join(["lodviz", *re.findall(r"\w+", name)]) + ".json",
            "application/json",
            help=f"Type your name first. The file holds your answers to {count(tried, 'exercise')}.",
            disabled=not name,
            on_click="ignore",
            icon=":material/download:",
            size="medium",
        )
        with st.popover("Clear progress", size="medium"):
            st.markdown("This browser will forget your answers, and which steps you have done.")
            st.button("Clear it", "lessons.clear", on_click=progress.clear, type="primary", size="medium")


def _cards(lessons: Mapping[str, list[Place]]) -> None:
    labels = list(lessons)
    for first in range(0, len(labels), _ACROSS):
        for column, label in zip(st.columns(_ACROSS), labels[first:]):
            with column.container(border=True, height="stretch", gap="xsmall"):
                _card(label, lessons[label])


def _card(label: str, steps: list[Place]) -> None:
    name, lesson = steps[0].name, steps[0].lesson
    to_do = [place for place in steps if not progress.current().is_done(place)]
    done, exercises = len(steps) - len(to_do), sum(place.is_task for place in steps)
    number = f"{label}. " * (name in LESSONS)
    st.markdown(f"**{number}{lesson.title}**{' ✓' * (not to_do)}  \n{lesson.summary}")
    st.space("stretch")
    if done:
        st.html(dots(name))
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.button(
            f"{'Start' if not done else 'Continue' if to_do else 'Repeat'} lesson {label}",
            f"lessons.open.{name}",
            on_click=progress.open_step,
            args=[(to_do or steps)[0]],
            type="primary" if to_do and (done or label == "1") else "secondary",
            size="small",
        )
        contents = f"{count(len(steps), 'step')}, {count(exercises, 'exercise')}"
        st.caption(f"{done} of {len(steps)} steps done" if done else contents, width="content")
