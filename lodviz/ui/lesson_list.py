"""The Lessons page: a card for each lesson, with how far the visitor has come."""

import csv
import io

import streamlit as st

from lodviz import lessons
from lodviz.figure.style.text import count
from lodviz.state.scenario import Scenario
from lodviz.ui import progress
from lodviz.ui.lesson import dots

_ACROSS = 3


def lesson_list(scenario: Scenario) -> None:
    names = list(lessons.LESSONS)
    with st.container(key="lessons", gap="small"):
        _summary()
        for first in range(0, len(names), _ACROSS):
            for number, (column, name) in enumerate(zip(st.columns(_ACROSS), names[first:]), first + 1):
                with column.container(border=True, height="stretch", gap="xsmall"):
                    _card(number, name)


def _summary() -> None:
    now = progress.current()
    steps = {name: [now.is_done(place) for place in lessons.places(name)] for name in lessons.LESSONS}
    done, total = sum(map(sum, steps.values())), sum(map(len, steps.values()))
    if not done:
        return
    finished = sum(map(all, steps.values()))
    with st.container(horizontal=True, vertical_alignment="center", gap="small"):
        st.progress(
            done / total, f"{finished} of {len(steps)} lessons finished, {done} of {total} steps done"
        )
        st.download_button(
            "Download progress",
            _report(),
            "lodviz_progress.csv",
            "text/csv",
            on_click="ignore",
            icon=":material/download:",
            size="medium",
        )
        with st.popover("Clear progress", size="medium"):
            st.markdown("This browser will forget which steps you have done.")
            st.button("Clear it", "lessons.clear", on_click=now.done.clear, type="primary", size="medium")


def _report() -> str:
    """A row for each step, for a teacher. It does not say whose it is."""
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["lesson", "step", "title", "kind", "done"])
    for name in lessons.LESSONS:
        for place in lessons.places(name):
            kind = "exercise" if place.step.is_exercise else "reading"
            writer.writerow(
                [name, place.number, place.step.title, kind, int(progress.current().is_done(place))]
            )
    return text.getvalue()


def _card(number: int, name: str) -> None:
    lesson, places = lessons.Place(name).lesson, lessons.places(name)
    to_do = [place for place in places if not progress.current().is_done(place)]
    done, exercises = len(places) - len(to_do), sum(step.is_exercise for step in lesson.steps)
    st.markdown(f"**{number}. {lesson.title}**{' ✓' * (not to_do)}  \n{lesson.summary}")
    st.space("stretch")
    if done:
        st.html(dots(name))
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.button(
            f"{'Start' if not done else 'Continue' if to_do else 'Repeat'} lesson {number}",
            f"lessons.{name}",
            on_click=progress.open_step,
            args=[(to_do or places)[0]],
            type="primary" if to_do and (done or number == 1) else "secondary",
            size="small",
        )
        st.caption(
            f"{done} of {len(places)} steps done"
            if done
            else f"{len(places)} steps, {count(exercises, 'exercise')}",
            width="content",
        )
