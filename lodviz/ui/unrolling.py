"""What the unrolling page adds to its view."""

import inspect

import streamlit as st

from lodviz import kernels as K
from lodviz.state.scenario import Scenario


def loop_source(scenario: Scenario) -> None:
    """dynamic_rnn is no kernel, so "Source" does not list it."""
    with st.expander("The loop that the picture follows: `K.dynamic_rnn`"):
        st.code(inspect.getsource(K.dynamic_rnn), "python")
