"""The lesson banner. The shell calls `banner` on every page, under the title."""

import streamlit as st

from lodviz.page import View
from lodviz.scenario import Scenario
from lodviz.ui import visit


def banner(step: str, page: str, scenario: Scenario | None, view: View | None) -> None:
    """Draw the lesson step that the visitor is on. `scenario` and `view` are None when there is no picture.

    `go(Link(..., lesson=step))` moves to a step, and `leave` ends the lesson.
    """
    st.button("Leave the lesson", on_click=leave, size="small")


def leave() -> None:
    visit.current().lesson = None
