"""Build's file upload, and the choices that a file leaves open.

Streamlit's uploader forgets its files on a page switch, so they are moved into the visitor's store at once.
"""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from lodviz.inputs import limits
from lodviz.inputs.readers import is_recording
from lodviz.inputs.uploads import CONTROLS, Outcome, Upload
from lodviz.ui import fields, visitor
from lodviz.ui.messages import problem

_UPLOAD, _COUNT = "upload", "uploads"
_BY, _COLUMNS, _TENSOR = "upload.by", "upload.columns", "upload.tensor"
_DECIMAL, _SHEET = "upload.decimal", "upload.sheet"
_MARKS = {".": "Point: 1,234.5", ",": "Comma: 1.234,5"}
_HELP = (
    "A table (CSV, Excel, Parquet, Arrow) with one row a step, or with lists in its cells; JSON or JSON "
    "Lines; .npz; Kaldi text; sktime's .ts; or WAV files, one sequence each. "
    f"Up to {limits.UPLOAD_MEGABYTES} MB. It stays in this server's memory until an hour after you leave."
)


def upload_controls() -> None:
    """Draw the uploader and make the tensor. A refusal keeps the files, and leaves the tensor as it was."""
    with st.container(gap="xsmall", key="field-upload"):
        key = f"uploader.{st.session_state.get(_COUNT, 0)}"
        st.file_uploader(
            "A table, JSON, .npz or WAV files",
            key=key,
            help=_HELP,
            accept_multiple_files=True,
            on_change=_take,
            args=[key],
        )
        if (upload := fields.store().get(_UPLOAD)) is None:
            return
        st.text(f"Uploaded {upload.name}")
        if all(is_recording(name) for name, _ in upload.files):
            _offer_removal(upload)
        outcome = _choose(upload)
        if outcome.source is None:
            problem(outcome.refusal)
            st.caption("The picture still shows the tensor you had before.")
        elif visitor.current().source.entries != outcome.source.entries:  # an edited file keeps its edits
            visitor.build(outcome.source)
        if outcome.warning:
            st.text(outcome.warning)


def _offer_removal(upload: Upload) -> None:
    st.caption("More recordings join these.")
    if len(upload.files) > 1:
        key = f"remover.{st.session_state.get(_COUNT, 0)}"
        st.selectbox(
            "Remove a file",
            range(len(upload.files)),
            None,
            lambda i: upload.files[i][0],
            placeholder="Remove a file",
            label_visibility="collapsed",
            key=key,
            on_change=lambda: _replace(upload.without(st.session_state[key])),
        )
    st.button("Start afresh", on_click=_replace, args=[None])


def _choose(upload: Upload) -> Outcome:
    """Ask what the file leaves open, and read it."""
    with st.spinner("Reading"):
        first = upload.survey()
    sheet = None
    if len(sheets := first.offers.get("sheet", ())) > 1:
        sheet = _one_of(CONTROLS["sheet"], _SHEET, sheets)
        with st.spinner("Reading"):
            first = upload.survey(sheet)
    by = columns = None
    if names := first.offers.get("by"):
        by = st.multiselect(
            CONTROLS["by"],
            names,
            placeholder="None: one sequence" if first.needs == "by" else "None: as the file has them",
            help="Rows with the same id form a sequence. For nested sequences, choose the outermost first.",
            **_kept(_BY, names),
        ) or ([] if first.needs == "by" else None)
    if names := first.offers.get("columns"):
        columns = st.multiselect(
            CONTROLS["columns"], names, placeholder="All that hold numbers", **_kept(_COLUMNS, names)
        )
    elif first.needs == "columns":
        columns = [_one_of("The file holds several. Read", _TENSOR, first.options)]
    with st.spinner("Reading"):
        outcome = upload.read(by, columns, sheet=sheet)
        if outcome.needs == "by":  # single values were chosen from a table that also has lists
            outcome = upload.read(by := [], columns, sheet=sheet)
    if outcome.needs == "decimal":
        kept = fields.bound(_DECIMAL, fields.store().get(_DECIMAL))
        if decimal := st.radio(CONTROLS["decimal"], list(_MARKS), None, _MARKS.__getitem__, **kept):
            with st.spinner("Reading"):
                return upload.read(by, columns, decimal, sheet)
    return outcome


def _one_of(label: str, key: str, options: Sequence[str]) -> str:
    name = fields.store().get(key, "")
    name = name if name in options else options[0]
    st.selectbox(label, options, **fields.bound(key, name))
    return name


def _kept(key: str, options: Sequence[str]) -> dict[str, Any]:
    """A corrected file keeps the choices that were made for the faulty one."""
    return fields.bound(key, [name for name in fields.store().get(key, []) if name in options])


def _take(key: str) -> None:
    if not (files := st.session_state[key]):
        return
    arrived, before = [(file.name, file.getvalue()) for file in files], fields.store().get(_UPLOAD)
    _replace(before.followed_by(arrived) if before else Upload(arrived))


def _replace(upload: Upload | None) -> None:
    with visitor.undoable("upload"):
        fields.store().update({_UPLOAD: upload, _DECIMAL: None})  # another file may use the other mark
    st.session_state[_COUNT] = st.session_state.get(_COUNT, 0) + 1  # a new key gives an empty uploader
