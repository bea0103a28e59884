"""The controls that make the visitor's tensor."""

from collections.abc import Callable

import streamlit as st

from lodviz.inputs.settings import SettingError
from lodviz.inputs.sources import FILE, KINDS, Source
from lodviz.ui import fields, visitor
from lodviz.ui.messages import problem, wording
from lodviz.ui.upload import upload_controls


def _from_settings(kind: str) -> None:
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


def source_controls() -> Callable[[], None] | None:
    """For a file, return what draws its table above the picture."""
    labels = {kind: each.label for kind, each in KINDS.items()} | {FILE: "A file of your own"}
    kind = fields.store().get(visitor.SOURCE_KIND, visitor.current().source.kind)
    state = fields.bound(visitor.SOURCE_KIND, kind)
    st.selectbox("Build from", labels, format_func=labels.__getitem__, **state)
    if kind == FILE:
        return upload_controls()
    _from_settings(kind)
    return None
