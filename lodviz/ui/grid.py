"""A Figure in Streamlit. Hovering, clicking and playing stay in the browser; only moving the window reruns."""

import streamlit as st

from ..figure import Figure, page

_grid = st.components.v2.component(
    "lodviz_grid",
    css=page.stylesheet(),
    js=page.script() + "\nexport default ({ parentElement, data }) => draw(parentElement, data);\n",
)


@st.fragment
def show_figure(figure: Figure, key: str) -> None:
    """Draw a figure, under sliders that move the window if a tensor is too large to show whole."""
    last_row, last_col = figure.window_range
    axes = [("first_row", "First row shown", last_row), ("first_col", "First column shown", last_col)]
    movable = [axis for axis in axes if axis[2]]
    # Always present, so that the grid keeps its place, and with it its state, when sliders come and go.
    sliders = st.empty()
    if movable:
        window = {
            # The range is in the key because a remembered position means nothing on another tensor.
            name: column.slider(
                label, 0, last, min(max(getattr(figure, name), 0), last), key=f"{key}-{name}-{last}"
            )
            for column, (name, label, last) in zip(sliders.columns(len(movable)), movable)
        }
        figure = figure.replace(**window)
    _grid(key=key, data=figure.payload)
