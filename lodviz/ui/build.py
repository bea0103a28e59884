"""The controls that make the visitor's tensor, on Build and on Start."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from lodviz import kernels as K
from lodviz.inputs.settings import SettingError
from lodviz.inputs.sources import FILE, KINDS, Source
from lodviz.state import catalog
from lodviz.state.scenario import Scenario
from lodviz.ui import fields, visitor
from lodviz.ui.chrome import use_example
from lodviz.ui.messages import problem, wording
from lodviz.ui.upload import upload_controls

_TYPED = ("lists", "lengths", "offsets")  # their values are edited where they were typed
_EDITOR_ROWS, _EDITOR_COLUMNS = 200, 32


def from_settings(kind: str) -> None:
    """Draw the fields of one of `KINDS` and make the tensor. A refusal leaves the tensor as it was."""
    owner, settings, now = f"{visitor.SOURCE_KIND}.{kind}", KINDS[kind].settings, visitor.current()
    places = fields.draw(owner, settings)
    entries = fields.entries(owner, settings)
    try:
        if (now.source.kind, now.source.entries) != (kind, entries):
            visitor.build(Source.of(kind, **entries))
    except Exception as error:
        with places.get(error.name if isinstance(error, SettingError) else "", next(iter(places.values()))):
            problem(wording(error))


# Each way to make a tensor: its label, and what draws its controls and calls `visitor.build`.
SOURCES: dict[str, tuple[str, Callable[[], None]]] = {
    kind: (KINDS[kind].label, partial(from_settings, kind)) for kind in KINDS
} | {FILE: ("A file of your own", upload_controls)}


def source_controls() -> None:
    kind = fields.store().get(visitor.SOURCE_KIND, visitor.current().source.kind)
    labels = {kind: label for kind, (label, _) in SOURCES.items()}
    st.selectbox(
        "Build from", list(labels), format_func=labels.__getitem__, **fields.bound(visitor.SOURCE_KIND, kind)
    )
    SOURCES[kind][1]()


def start_controls() -> None:
    """Start lets a newcomer retype the small example, and leaves the other sources to Build."""
    if visitor.current().source.kind == "lists":
        from_settings("lists")
    else:
        st.page_link(catalog.PAGES["Build"].script, label="Edit your tensor", icon=":material/edit:")
        st.button("Use the small example", on_click=use_example, args=["default"])


def value_editor(scenario: Scenario) -> None:
    """A table for changing values that were generated or read, and so have no text to edit."""
    source = scenario.source
    if source.kind in _TYPED or visitor.current().presenter:
        return
    expander = st.expander("Edit the values", key="editing", on_change="rerun")
    if not expander.open:  # the table needs pandas, which is slow to import
        return
    import pandas as pd

    with expander:
        values, first = scenario.tensor.data, 0
        if len(values) > _EDITOR_ROWS:
            first = st.number_input("From row", 0, len(values) - 1, step=_EDITOR_ROWS, width=200)
        window = values[first : first + _EDITOR_ROWS, :_EDITOR_COLUMNS].astype(float)
        if values.shape[1] > _EDITOR_COLUMNS:
            st.caption(f"The first {_EDITOR_COLUMNS} of {values.shape[1]:,} columns.")
        table = pd.DataFrame(window, index=range(first, first + len(window))).rename(columns=str)
        # An editor replays its edits over whatever it is given, so each edit taken up needs a fresh one.
        key = f"editor.{st.session_state.get('editor', 0)}"
        st.data_editor(table, key=key, on_change=_take_edits, args=[key, first])
        if refusal := st.session_state.pop("editor.refusal", ""):
            problem(refusal)


def _take_edits(key: str, first: int) -> None:
    now = visitor.current()
    changes = [
        (first + int(row), int(col), value)
        for row, cells in st.session_state[key]["edited_rows"].items()
        for col, value in cells.items()
    ]
    st.session_state["editor"] = st.session_state.get("editor", 0) + 1
    try:
        for row, col, value in changes:
            if value is None:
                raise K.InputError(
                    f"Row {row}, column {col} cannot be empty, so it was put back. Type a number."
                )
        visitor.take(now.source.edited([(row, col, float(value)) for row, col, value in changes]))
    except Exception as error:
        st.session_state["editor.refusal"] = wording(error)
