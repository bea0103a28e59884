"""Share's "Copy as a lesson step"."""

from dataclasses import replace

import streamlit as st

from lodviz import kernels as K
from lodviz.figure.panels.cells import cell_key
from lodviz.lessons import hiding, markdown
from lodviz.lessons.scene import Scene
from lodviz.state import catalog
from lodviz.state.links import Link
from lodviz.ui.messages import problem


def lesson_step(link: Link, base: str) -> None:
    """`base` is where the app is served."""
    if (
        link.tensor_left_out
        or link.page == "Lessons"
        or not st.toggle("Copy as a lesson step", key="share.step")
    ):
        return
    link, cell = replace(link, lesson=None, presenter=False), ""
    if not link.point:
        st.caption("To make an exercise, first click the number that students should predict.")
    elif st.checkbox(f"Make an exercise of `{(pointed := cell_key(*link.point))}`", key="share.exercise"):
        try:
            scene = Scene(link)
            hiding.hide(scene, *hiding.asked_cells(scene, pointed), given=())
            link, cell = replace(link, point=None), pointed
        except K.Refusal as error:
            problem(error.message)
    st.code(markdown.write_step(catalog.PAGES[link.page].label, link.url(base), cell), None, height=130)
