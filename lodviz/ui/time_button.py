"""The button on an operator's page that opens Timings with the batch on screen."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from lodviz import kernels as K
from lodviz.state.links import Link
from lodviz.ui import visitor

START = "timings.start_in_browser"  # in the session's state, until Timings starts the run


def time_button(entries: Mapping[str, Any]) -> None:
    """`entries` are settings of Timings. With a WGSL kernel, the visitor's GPU starts at once."""
    op = entries["op"]
    has_wgsl = K.declaration_of(getattr(K, op)).timed[op].on_webgpu

    def open_timings() -> None:
        st.session_state[START] = has_wgsl
        visitor.go(Link("Timings", settings={"batch": "tensor", **entries}))

    label = "Time it on my GPU" if has_wgsl else "Time this batch"
    st.button(label, "time", on_click=open_timings, icon=":material/timer:", size="medium")
