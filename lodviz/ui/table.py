"""The table of every sequence."""

from typing import Any

import streamlit as st

from lodviz.ui import visitor
from lodviz.views.blocks import SequenceTable

_EAGER_ROWS = 5_000  # a longer table stays on the server, which sorts it and sends the rows in sight


def show_table(table: SequenceTable, key: str) -> None:
    """A click on a heading sorts it, and one on a row chooses that sequence."""
    import pyarrow as pa  # here, so that a page with no table need not wait for it

    columns, sequences = table.columns, len(table.columns["Sequence"])
    config: dict[str, Any] = {
        name: st.column_config.NumberColumn(format=style, help=meaning)
        for name in columns
        for start, style, meaning in table.KINDS
        if name.startswith(start)
    }
    options: dict[str, Any] = {
        "key": key,
        "on_select": lambda: _by_row(key, table),
        "selection_mode": "single-cell",
    }
    to_see = "a sequence"
    if sequences > _EAGER_ROWS:  # Streamlit's table then reports no clicks
        options, to_see = {"lazy": True}, "type a sequence's number above"
    st.caption(f"Every sequence. Click a heading to sort by it, and {to_see} to see it.")
    st.dataframe(pa.table(dict(columns)), hide_index=True, column_config=config, placeholder="–", **options)


def _by_row(key: str, table: SequenceTable) -> None:
    for row, _ in st.session_state[key]["selection"]["cells"]:
        visitor.current().seq = int(table.columns["Sequence"][row])
