"""Draw a view's blocks."""

from collections.abc import Callable, Mapping
from html import escape
from itertools import count
from typing import Any

import streamlit as st

from lodviz.figure import Figure
from lodviz.ui import fields, visitor
from lodviz.ui.stage import show_figure
from lodviz.views.blocks import Buttons, Code, Prose, SequenceTable, Stats, Table, View

_LONG_CODE = 3_000  # characters; more than that scrolls in a box
_EAGER_ROWS = 5_000  # a longer table stays on the server, which sorts it and sends the rows in sight


def draw(view: View, key: str) -> None:
    """Draw every block. `key` must differ from that of any other view on the page."""
    now, figures = visitor.current(), count()

    def show(figure: Figure) -> None:
        index = next(figures)
        if now.shown and view is now.shown.view:
            show_figure(index, f"{key}-stage-{index}")
        else:
            show_figure(figure.replace(large=now.presenter and not now.lesson), f"{key}-stage-{index}")

    for index, block in enumerate(view.blocks):
        _block(block, f"{key}-{index}", show)


def _block(block: Any, key: str, show: Callable[[Figure], None]) -> None:
    match block:
        case list():
            for index, (column, each) in enumerate(zip(st.columns(len(block)), block)):
                with column:
                    _block(each, f"{key}-{index}", show)
        case Figure():
            show(block)
        case str():
            st.text(block)
        case Prose():
            st.markdown(block.markdown)
        case Code():
            height: Any = 300 if len(block.text) > _LONG_CODE else "content"
            st.code(block.text, "python", wrap_lines=True, height=height)
        case Buttons():
            with st.container(horizontal=True, gap="xsmall"):
                for place, (label, changes) in enumerate(block.choices.items()):
                    st.button(label, f"{key}-{place}", on_click=_change, args=[changes], size="small")
        case Table():
            st.dataframe(dict(block.columns), hide_index=True)
        case SequenceTable():
            _sequence_table(block, key)
        case Stats():
            items = (f"<div><dt>{escape(k)}</dt><dd>{escape(v)}</dd></div>" for k, v in block.figures.items())
            st.html(f'<dl class="lodviz-stats">{"".join(items)}</dl>')
        case _:
            st.plotly_chart(block, key=key, config={"displaylogo": False})


def _sequence_table(table: SequenceTable, key: str) -> None:
    """A click on a heading sorts it, and one on a row chooses that sequence."""
    import pyarrow as pa  # here, so that a page with no table need not wait for it

    columns = table.columns
    config: dict[str, Any] = {
        name: st.column_config.NumberColumn(format=style, help=meaning)
        for name in columns
        for start, style, meaning in table.KINDS
        if name.startswith(start)
    }

    def choose() -> None:
        for row, _ in st.session_state[key]["selection"]["cells"]:
            visitor.current().seq = int(columns["Sequence"][row])

    options: dict[str, Any] = {"key": key, "on_select": choose, "selection_mode": "single-cell"}
    to_see = "a sequence"
    if len(columns["Sequence"]) > _EAGER_ROWS:  # Streamlit's table then reports no clicks
        options, to_see = {"lazy": True}, "type a sequence's number above"
    st.caption(f"Every sequence. Click a heading to sort by it, and {to_see} to see it.")
    st.dataframe(pa.table(dict(columns)), hide_index=True, column_config=config, placeholder="–", **options)


def _change(changes: Mapping[str, Any]) -> None:
    now, entries = visitor.current(), dict(changes)
    now.seq = entries.pop("seq", now.seq)
    fields.store().update({f"{now.page}.{name}": entry for name, entry in entries.items()})
