"""The Share popover. A file is made only when its button is clicked."""

from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

import streamlit as st

from lodviz import kernels as K
from lodviz.export import downloads
from lodviz.export.script import script
from lodviz.figure.panels.cells import cell_key
from lodviz.lessons import hiding, markdown
from lodviz.lessons.scene import Scene
from lodviz.state import catalog
from lodviz.state.links import Link
from lodviz.ui.messages import problem
from lodviz.ui.visitor import Shown


def share(shown: Shown | None, link: Link | None, omission: str) -> None:
    with st.popover("Share", icon=":material/share:", size="medium"), st.container(width=420):
        if omission:
            rest = f", with this link for {'the rest' if link.file else 'the settings'}" if link else ""
            st.text(f"{omission} Send the tensor as a file{rest}.")
        if shown:
            with st.container(horizontal=True, gap="xsmall"):
                _downloads(shown)
        if link:  # last, since a long one would push the buttons out of sight
            can_be_a_step = not link.tensor_left_out and link.page != "Lessons"
            if can_be_a_step and st.toggle("Copy as a lesson step", key="share.step"):
                _lesson_step(replace(link, lesson=None, presenter=False))
            st.caption("A link to this view")
            st.container(key="link").code(link.url(_base(link.page)), None, wrap_lines=True)


def _downloads(shown: Shown) -> None:
    offer = partial(st.download_button, on_click="ignore", icon=":material/download:", size="medium")
    stem, figures, batch = shown.page.lower(), shown.view.figures, shown.scenario.batch
    if run := shown.view.run:
        offer("Python script", partial(script, catalog.PAGES[shown.page].label, run), f"lodviz_{stem}.py")
        offer("Results (CSV)", partial(downloads.as_csv, run.results, batch.row_labels), f"{stem}.csv")
        offer("Results (.npz)", partial(downloads.as_npz, run.results), f"{stem}.npz")
    for number, figure in enumerate(figures, start=1):
        label, name = (f"Picture {number}", f"{stem}{number}") if len(figures) > 1 else ("Picture", stem)
        offer(f"{label} (SVG)", figure.to_svg, f"{name}.svg")
        offer(f"{label} (offline HTML)", figure.to_html, f"{name}.html")
    if catalog.load(shown.page).reads_tensor(shown.scenario):
        offer("The tensor (.npz)", partial(downloads.as_tensor_file, batch.tensor), "tensor.npz")


def _lesson_step(link: Link) -> None:
    cell = ""
    if not link.point:
        st.caption("To make an exercise, first click the number that students should predict.")
    elif st.checkbox(f"Make an exercise of `{(pointed := cell_key(*link.point))}`", key="share.exercise"):
        try:
            scene = Scene(link)
            hiding.hide(scene, *hiding.asked_cells(scene, pointed), given=())
            link, cell = replace(link, point=None), pointed
        except K.Refusal as error:
            problem(error.message)
    step = markdown.write_step(catalog.PAGES[link.page].label, link.url(_base(link.page)), cell)
    st.code(step, None, height=130)


def _base(page: str) -> str:
    """Where the visitor reaches the app, a proxy's prefix included."""
    address = urlsplit(st.context.url or "")
    path = address.path.rstrip("/").removesuffix(f"/{page}")
    return address._replace(path=path, query="", fragment="").geturl()
