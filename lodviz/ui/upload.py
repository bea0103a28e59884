"""Build's file upload, and the table in which a visitor gives each column its role.

Streamlit's uploader forgets its files on a page switch, so they are moved into the visitor's store at once.
"""

from __future__ import annotations

import html
import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from lodviz.inputs import limits
from lodviz.inputs.readers.request import ReadChoices, as_call, is_recording
from lodviz.inputs.sources import FILE
from lodviz.inputs.uploads import Upload
from lodviz.ui import fields, saved, visitor
from lodviz.ui.messages import problem

if TYPE_CHECKING:
    from lodviz.inputs.outcomes import Outcome

_UPLOAD, _CHOICES, _COUNT = "upload", "upload.choices", "uploads"
_COLUMNS_SHOWN = 12
_ROLES = {
    "columns": "Value",
    "by": "Id",
    "order": "Order",
    "mask": "Mask: 1 is real",
    "padding": "Mask: 1 is padding",
    "boundaries": "Boundaries",
    "": "Unused",
}
_HELP = (
    "A table (CSV, Excel, Parquet, Arrow) with one row a step, or with lists in its cells; JSON or JSON "
    "Lines; .npz; Kaldi text; sktime's .ts; or WAV files, one sequence each. "
    f"Up to {limits.UPLOAD_MEGABYTES} MB."
)


def upload_controls() -> Callable[[], None] | None:
    """Draw the uploader and make the tensor. Return what draws the file's table, above the picture.

    A refusal keeps the files, and leaves the tensor as it was.
    """
    key = f"uploader.{st.session_state.get(_COUNT, 0)}"
    label = "A table, JSON, .npz or WAV files"
    st.file_uploader(label, key=key, help=_HELP, accept_multiple_files=True, on_change=_take, args=[key])
    if (upload := fields.store().get(_UPLOAD)) is None:
        return None
    st.text(f"Uploaded {upload.name}")
    if all(is_recording(name) for name, _ in upload.files):
        _offer_removal(upload)
    choices, now, lost = _choices(), visitor.current(), 0
    with st.spinner("Reading"):
        outcome = upload.read(choices)
    if outcome.batch and now.source.entries != upload.source(choices).entries:
        source, lost = upload.with_edits_of(fields.store().get(f"latest.{FILE}", now.source), choices)
        visitor.build(source)
    _switches(outcome)
    if choices:
        st.code(as_call(upload.name, choices), wrap_lines=True)
        st.button("Choose again", on_click=_choose, args=[{}])
    return partial(_table, outcome, lost)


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


def _switches(outcome: Outcome) -> None:
    # Another sheet or header has other names, so the roles are given up. With a header, ids stay by position.
    def set_header(_: str, header: bool) -> None:
        ids = [i for i, column in enumerate(outcome.columns) if column.role == "by"]
        kept = {name: each for name, each in _choices().items() if not isinstance(each, list)}
        _choose(kept | {"header": header} | ({"by": ids} if ids else {}))

    if len(outcome.sheets) > 1:
        sheet = fields.bound("upload.sheet", outcome.sheets[0], lambda _, name: _choose({"sheet": name}))
        st.selectbox("Sheet", sorted(outcome.sheets), **sheet)
    if outcome.header is not None:
        st.toggle("The first row is the header", **fields.bound("upload.header", outcome.header, set_header))
    if len(outcome.columns) > 2 and not outcome.one_value:
        wide = fields.bound("upload.wide", bool(_choices().get("wide")), lambda _, on: _answer({"wide": on}))
        st.toggle("Each row is a sequence", **wide)


def _table(outcome: Outcome, lost: int) -> None:
    with st.container(gap="xsmall", key="field-upload"):
        if outcome.refusal:
            problem(f"{outcome.refusal} The picture still shows the tensor you had before.")
            with st.container(horizontal=True, gap="xsmall"):
                for i, (way, answer) in enumerate(outcome.answers.items()):
                    label = _plain(way[0].upper() + way[1:])
                    st.button(label, f"upload.answer{i}", on_click=_answer, args=[answer])
        if lost:
            problem(f"{lost:,} of your edits have no place in this tensor. The Back button brings them back.")
        first = (outcome.marked or 0) // _COLUMNS_SHOWN * _COLUMNS_SHOWN
        if len(outcome.columns) > _COLUMNS_SHOWN:
            label = f"From column (of {len(outcome.columns):,})"
            first = st.number_input(label, 0, len(outcome.columns) - 1, first, _COLUMNS_SHOWN, width=200)
        with st.container(horizontal=True, wrap=False, gap="xsmall"):
            for i in range(first, min(first + _COLUMNS_SHOWN, len(outcome.columns))):
                with st.container(width=140, gap="xsmall"):
                    _column(outcome, i)


def _column(outcome: Outcome, i: int) -> None:
    """The menu of a column's roles, above its first cells."""
    column = outcome.columns[i]
    label = f"Role of {_plain(column.name) or f'column {i}'}"
    state = fields.bound(
        f"upload.role{i}", column.role, lambda _, role: _choose(outcome.with_role(_choices(), i, role))
    )
    st.selectbox(label, _ROLES, format_func=_ROLES.__getitem__, label_visibility="collapsed", **state)
    cells = "".join(f"<div>{html.escape(text)}</div>" for text in (column.name, *column.cells))
    marks = " marked" * (i == outcome.marked) + " unused" * (not column.role)
    st.html(f'<div class="lodviz-column{marks}">{cells}</div>')


def _plain(text: str) -> str:
    """Streamlit reads a label as Markdown, so a file's own words keep only their harmless characters."""
    return " ".join(re.sub(r"[^\w.,'()]|(?<![^\W_])_|(?<=www)\.", " ", text).split())


def _choices() -> ReadChoices:
    return fields.store().get(_CHOICES) or {}


def _choose(choices: ReadChoices) -> None:
    fields.store()[_CHOICES] = dict(choices)


def _answer(answer: ReadChoices) -> None:
    _choose({**_choices(), **answer})


def _take(key: str) -> None:
    if files := st.session_state[key]:
        arrived, before = [(file.name, file.getvalue()) for file in files], fields.store().get(_UPLOAD)
        _replace(upload := before.followed_by(arrived) if before else Upload(arrived))
        saved.keep_upload(upload)
        now = visitor.current()
        if now.waiting and now.waiting.file and now.waiting.file.digest == upload.digest:
            visitor.go(now.waiting)
            now.waiting = None


def _replace(upload: Upload | None) -> None:
    """A corrected file keeps the roles that were given in the faulty one."""
    before, roles = fields.store().get(_UPLOAD), {k: v for k, v in _choices().items() if isinstance(v, list)}
    if roles and before and upload:
        old, new = ([column.name for column in each.read(roles).columns] for each in (before, upload))
        roles = roles if old == new else {}
    with visitor.undoable("upload"):
        fields.store().update({_UPLOAD: upload, _CHOICES: roles if upload and before else {}})
    st.session_state[_COUNT] = st.session_state.get(_COUNT, 0) + 1  # a new key gives an empty uploader
