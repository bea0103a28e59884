"""Choosing the sequence that a page shows: by number, by id, by previous and next, or by a click."""

from importlib.resources import files
from typing import Any

import streamlit as st

from lodviz.figure import fits, sequence_colour, sequence_label
from lodviz.figure.style.look import ink_on
from lodviz.figure.style.text import count, escape, shorten
from lodviz.inputs.settings import quoted
from lodviz.inputs.sources import Batch
from lodviz.state import catalog
from lodviz.state.links import Link
from lodviz.ui import fields, visitor
from lodviz.ui.messages import problem
from lodviz.ui.visitor import VisitorState
from lodviz.views.blocks import SequenceTable

NUMBER, ID = "sequence-number", "sequence-id"  # the keys of the two fields
_CLICKS, _REFUSAL = "sequence-clicks", "sequence-refusal"
_EAGER_ROWS = 5_000  # a longer table stays on the server, which sorts it and sends the rows in sight
_STYLE = """<style>
.st-key-chooser { font-size: 0.875rem; }
.st-key-chooser [data-testid="stTextInputRootElement"] { height: 1.75rem; }
.st-key-chooser .chip { padding: 0.1em 0.4em; margin: 0 0.2em; border-radius: 0.4em; }
</style>"""

_clicks = st.components.v2.component(
    "lodviz_clicks", js=(files(__package__) / "clicks.js").read_text(encoding="utf-8")
)


def chooser(now: VisitorState) -> None:
    """Draw the controls that set `now.seq`."""
    page, batch = catalog.load(now.page), now.source.batch
    if isinstance(page.uses_tensor, tuple):
        name, *choices = page.uses_tensor
        if fields.entries(page.name, page.settings)[name] not in choices:
            return
    lod, refusal = batch.tensor.lod, st.session_state.pop(_REFUSAL, "")
    if now.seq is not None and now.seq >= lod.sequences:
        refusal, now.seq = _no_such(now.seq, lod.sequences), None
    seq = now.seq if now.seq is not None or fits(lod) else 0
    # A lesson's banner needs the room, and its tensors are drawn whole.
    if lod.sequences and not (now.lesson and seq is None):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="chooser"):
            _controls(batch, seq)
    if refusal:
        problem(refusal)


def _controls(batch: Batch, seq: int | None) -> None:
    lod = batch.tensor.lod
    _neighbour("Previous", "chevron_left", lod.sequences - 1 if seq is None else seq - 1, lod.sequences)
    by_number = fields.bound(NUMBER, "" if seq is None else str(seq), lambda _, text: _by_number(batch, text))
    st.text_input("Sequence number", placeholder="all", width=76, label_visibility="collapsed", **by_number)
    _neighbour("Next", "chevron_right", 0 if seq is None else seq + 1, lod.sequences)
    if batch.seq_labels:
        by_id = fields.bound(ID, "", lambda _, text: _by_id(batch, text))
        st.text_input(
            "Sequence id", placeholder="Find an id", width=130, label_visibility="collapsed", **by_id
        )
    st.html(f"{_STYLE}<span>{_described(batch, seq)}</span>", width="content")
    if seq is not None and fits(lod):
        st.button("Show all", "sequence-all", on_click=_choose, args=[None], type="tertiary", size="small")
    _clicks(key=_CLICKS, height=0, width=1, on_clicked_change=_by_click)


def _neighbour(label: str, icon: str, seq: int, sequences: int) -> None:
    """The ends join, so that neither button is ever dead."""
    st.button(
        f"{label} sequence",
        f"sequence-{label.lower()}",
        on_click=_choose,
        args=[seq % sequences],
        icon=f":material/{icon}:",
        size="small",
    )


def _described(batch: Batch, seq: int | None) -> str:
    lod = batch.tensor.lod
    if seq is None:
        return f"of 0 to {lod.sequences - 1:,}, or click a letter"
    colour, (start, end) = sequence_colour(seq), lod.offsets[seq : seq + 2].tolist()
    label = sequence_label(seq, lod.sequences)
    chip = f'<b class="chip" style="background:{colour};color:{ink_on(colour)}">{label}</b>'
    known_as = f"<b>{escape(shorten(batch.seq_labels[seq], 40))}</b> · " if batch.seq_labels else ""
    rows = f"{count(end - start, 'step')} from row {start:,}" if end > start else "empty"
    return f"of 0 to {lod.sequences - 1:,} {chip} {known_as}{rows}"


def _no_such(seq: int, sequences: int) -> str:
    have = f"they are numbered from 0 to {sequences - 1:,}" if sequences else "this tensor has none"
    return f"There is no sequence {seq:,}: {have}."


def _choose(seq: int | None) -> None:
    visitor.current().seq = seq


def _by_number(batch: Batch, text: str) -> None:
    text, sequences = text.strip().replace(",", ""), batch.tensor.lod.sequences
    if not text:
        _choose(None)
    elif not (text.isdecimal() and len(text) < 19):
        st.session_state[_REFUSAL] = f"{quoted(text)} is no sequence's number. Type 0 to {sequences - 1:,}."
    elif int(text) >= sequences:
        st.session_state[_REFUSAL] = _no_such(int(text), sequences)
    else:
        _choose(int(text))


def _by_id(batch: Batch, text: str) -> None:
    if text := text.strip():
        if (seq := _find(batch, text, visitor.current().seq)) is None:
            example = quoted(batch.seq_labels[0])
            st.session_state[_REFUSAL] = f"No sequence has the id {quoted(text)}. The first has {example}."
        else:
            _choose(seq)


def _find(batch: Batch, text: str, after: int | None) -> int | None:
    """The next sequence with this id or, if there is none, the next whose id has this in it."""
    first, folded = 0 if after is None else after + 1, text.casefold()
    ids = [*batch.seq_labels[first:], *batch.seq_labels[:first]]
    found = ids.index(text) if text in ids else None
    if found is None:
        found = next((place for place, id in enumerate(ids) if folded in id.casefold()), None)
    return None if found is None else (first + found) % len(ids)


def _by_click() -> None:
    now = visitor.current()
    match st.session_state[_CLICKS].get("clicked"):
        case {"seq": int(seq)} if seq >= 0:
            now.seq = seq
        case {"name": str(name), "cell": [*cell]} if all(type(at) is int for at in cell):
            now.point = Link(now.page, point=(name, tuple(cell))).point  # which checks it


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
        _choose(int(table.columns["Sequence"][row]))
