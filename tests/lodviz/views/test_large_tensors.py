"""Whatever the tensor's size, a page sends the browser a bounded window."""

import numpy as np
import pytest
import streamlit as st

import kernels as K
from lodviz.inputs.sources import Batch, Source
from lodviz.state import catalog
from lodviz.ui.messages import FAULT

MOST_BYTES = 500_000
SHAPES = {  # lengths, then width
    "100,000 sequences, a million rows": (np.arange(100_000) % 21, 1),
    "one sequence of 100,000 steps": ([100_000], 2),
    "100,000 empty sequences": ([0] * 100_000 + [3], 1),
    "20,000 columns": ([3, 2], 20_000),
}


def source(lengths, width):
    values = np.random.default_rng(0).standard_normal((np.sum(lengths), width))
    return Source.of_file("large.npz", Batch(K.LoDTensor.from_lengths(values, [lengths])))


@pytest.fixture(autouse=True)
def lazy_tables(monkeypatch):
    """With no server, Streamlit sends a lazy table whole. A server sends its first 1,000 rows."""
    send = st.dataframe
    monkeypatch.setattr(
        st, "dataframe", lambda data, lazy=False, **rest: send(data[:1000] if lazy else data, **rest)
    )


@pytest.mark.parametrize("name", [name for name in catalog.PAGES if catalog.load(name).uses_tensor])
@pytest.mark.slow
def test_a_large_tensor_is_sent_as_a_window(visit, name):
    tab = visit(name)
    for label, shape in SHAPES.items():
        tab.state.source = source(*shape)
        tab.kept["entries"]["x"] = "file"
        tab.run()
        assert tab.state.source.kind == "file"
        assert not [message for message in tab.problems() if FAULT in message], label
        assert tab.state.shown or "empty" in label, (label, tab.problems())
        sent = sum(node.proto.ByteSize() for node in tab.app.main if getattr(node, "proto", None))
        assert sent < MOST_BYTES, label
